//! The lowered form of a site: names resolved to slots, functions to pointers, and constants computed.

use std::sync::Arc;

use hcl_edit::expr::{BinaryOperator, UnaryOperator};
use rivet_catalog::{
    plugin::{self, Plugin},
    schema::Schema,
};
use rivet_diagnostic::Span;

use crate::{eval::SiteFunction, functions::Function, types::Type, value::Value};

pub(crate) struct Expr {
    pub(crate) op: Op,
    pub(crate) span: Span,
}

impl Expr {
    pub(crate) fn constant(&self) -> Option<&Value> {
        match &self.op {
            Op::Const(value) => Some(value),
            _ => None,
        }
    }
}

// A tag of its own is quicker to match on than a niche.
#[repr(u8)]
pub(crate) enum Op {
    Const(Value),
    /// A `for` variable, counted from the outermost in this expression.
    Bound(usize),
    /// One of a [`Template`]'s parameters.
    Param(usize),
    /// One of the module's [`Item`]s.
    Item(usize),
    EachKey,
    EachValue,
    Environment,
    /// `facts` or `trusted`, with the steps into it, so that only what they reach counts as read.
    Input(Root, Arc<[Step]>),
    Traverse(Box<Expr>, Box<[Step]>),
    List(Box<[Expr]>),
    /// An object whose keys are known, distinct and sorted.
    Record(Box<[(Arc<str>, Expr)]>),
    Object(Box<[(Expr, Expr)]>),
    Template(Box<[Part]>),
    Unary(UnaryOperator, Box<Expr>),
    Binary(BinaryOperator, Box<[Expr; 2]>),
    Conditional(Box<[Expr; 3]>),
    For(Box<ForExpr>),
    Call(Box<Call>),
    /// A decoder applied to `file(…)`: each file is decoded once for the release.
    Decode(&'static Function, Box<Expr>, Arc<str>),
    /// `templatefile` of a file that is known, with the members of a [`Record`](Self::Record) as its variables.
    Render(usize, Box<[(Arc<str>, Expr)]>),
    Try(Box<[Expr]>),
    Can(Box<Expr>),
    /// A mistake that lowering has reported.
    Invalid,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Root {
    Facts,
    Trusted,
}

pub(crate) enum Step {
    Attribute(Arc<str>, Span),
    Index(Expr),
    /// Applies its steps to each element.
    Splat(Box<[Step]>),
}

#[repr(u8)]
pub(crate) enum Part {
    Text(String),
    /// A value, after some text.
    Value(String, Expr),
    If(Expr, Box<[Part]>, Box<[Part]>),
    /// The body sees the key and the value as the next two [`Op::Bound`]s.
    For(Expr, Box<[Part]>),
}

/// Its `key`, `value` and `condition` see the element's key and value as the next two [`Op::Bound`]s.
pub(crate) struct ForExpr {
    pub(crate) collection: Expr,
    pub(crate) key: Option<Expr>,
    pub(crate) value: Expr,
    pub(crate) condition: Option<Expr>,
    pub(crate) grouping: bool,
}

pub(crate) struct Call {
    pub(crate) callee: Callee,
    pub(crate) arguments: Box<[Expr]>,
    /// The last argument is a list of further arguments.
    pub(crate) expand: bool,
}

pub(crate) enum Callee {
    Pure(&'static Function),
    /// With the folder of the module in which the call is written.
    Site(&'static SiteFunction, Arc<str>),
    Plugin(Box<PluginFunction>),
}

pub(crate) struct PluginFunction {
    pub(crate) plugin: Arc<dyn Plugin>,
    /// As a site writes it: `PLUGIN::name`.
    pub(crate) qualified: String,
    pub(crate) name: String,
    pub(crate) definition: plugin::Function,
}

impl Callee {
    pub(crate) fn name(&self) -> &str {
        match self {
            Self::Pure(function) => function.name,
            Self::Site(function, _) => function.name,
            Self::Plugin(function) => &function.qualified,
        }
    }

    /// What is wrong with giving it `count` arguments, if anything.
    pub(crate) fn miscount(&self, count: usize) -> Option<String> {
        let (least, most) = match self {
            Self::Pure(function) => function.arity,
            Self::Site(function, _) => function.arity,
            Self::Plugin(function) => {
                let count = function.definition.parameters.len();
                (count, count)
            }
        };
        let wanted = match (least, most) {
            _ if (least..=most).contains(&count) => return None,
            (1, 1) => "1 argument".into(),
            (1, usize::MAX) => "at least 1 argument".into(),
            (_, usize::MAX) => format!("at least {least} arguments"),
            _ if least == most => format!("{least} arguments"),
            _ => format!("{least} to {most} arguments"),
        };
        Some(format!("`{}` takes {wanted}, not {count}", self.name()))
    }
}

/// An expression whose free names are parameters: a template file, or a snippet that a tool evaluates.
pub(crate) struct Template {
    pub(crate) body: Expr,
    /// Each with its first use.
    pub(crate) params: Vec<(Arc<str>, Span)>,
    /// Where it first mentions `trusted`.
    pub(crate) trusted: Option<Span>,
}

pub(crate) struct Module {
    /// In the order of declaration. Each instance of the module has a slot for each.
    pub(crate) items: Vec<Item>,
    pub(crate) asserts: Vec<Check>,
    /// The positions of the outputs in `items`, sorted by name.
    pub(crate) outputs: Vec<(Arc<str>, usize)>,
    /// Where it first mentions `trusted`.
    pub(crate) trusted: Option<Span>,
}

pub(crate) struct Item {
    pub(crate) name: Arc<str>,
    /// The block's header, or the local's name.
    pub(crate) span: Span,
    pub(crate) kind: ItemKind,
}

impl Item {
    /// How an expression would name it, such as `var.port`.
    pub(crate) fn path(&self) -> String {
        let prefix = match &self.kind {
            ItemKind::Variable(_) => "var",
            ItemKind::Local(_) => "local",
            ItemKind::Output(_) => "output",
            ItemKind::Resource(block) => block.schema.name,
            ItemKind::Module(_) => "module",
        };
        format!("{prefix}.{}", self.name)
    }
}

pub(crate) enum ItemKind {
    Variable(Box<Variable>),
    Local(Expr),
    Output(Box<Output>),
    Resource(Box<ResourceBlock>),
    Module(Box<ModuleCall>),
}

pub(crate) struct Variable {
    pub(crate) constraint: Type,
    pub(crate) default: Option<Expr>,
    pub(crate) sensitive: bool,
    pub(crate) validations: Vec<Check>,
}

pub(crate) struct Output {
    pub(crate) constraint: Type,
    pub(crate) value: Expr,
    pub(crate) sensitive: bool,
}

/// An `assert` or a `validation`.
pub(crate) struct Check {
    pub(crate) condition: Expr,
    pub(crate) message: Expr,
}

pub(crate) struct ResourceBlock {
    pub(crate) schema: &'static Schema,
    /// Each with its position in the schema, ascending.
    pub(crate) attributes: Vec<(usize, Expr)>,
    pub(crate) sensitive: Option<Expr>,
    /// The position of `name`, which defaults to the instance's key or the block's label.
    pub(crate) name: Option<usize>,
    /// The position and the default of `ensure`, which counts when declarations merge.
    pub(crate) ensure: Option<(usize, rivet_catalog::Data)>,
    pub(crate) meta: Meta,
}

impl ResourceBlock {
    /// The expression written for the attribute at `position`.
    pub(crate) fn attribute(&self, position: usize) -> Option<&Expr> {
        self.attributes.iter().find(|(at, _)| *at == position).map(|(_, expr)| expr)
    }
}

pub(crate) struct ModuleCall {
    /// A position in the program's modules.
    pub(crate) module: usize,
    /// Each with the position of the callee's variable, ascending.
    pub(crate) arguments: Vec<(usize, Expr)>,
    pub(crate) meta: Meta,
}

/// The arguments that resources and modules share.
#[derive(Default)]
pub(crate) struct Meta {
    pub(crate) for_each: Option<Expr>,
    pub(crate) when: Option<Expr>,
    pub(crate) noop: Option<Expr>,
    pub(crate) tags: Option<Expr>,
    pub(crate) edges: Vec<(Relation, Expr)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Relation {
    DependsOn,
    Before,
    Notifies,
    Subscribes,
}
