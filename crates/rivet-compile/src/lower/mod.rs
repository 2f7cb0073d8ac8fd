//! From syntax to the lowered form of [`crate::ir`], reporting every mistake that needs no evaluation.

mod block;
mod constraint;
mod expr;
mod interface;
mod mask;
mod module;
mod name;
mod parse;
mod plugin;
mod settings;
mod template;
mod whitespace;

use std::sync::Arc;

use hcl_edit::expr::Expression;
pub(crate) use interface::Interface;
pub(crate) use mask::test_secrets;
pub(crate) use module::{module_folders, site};
pub(crate) use parse::parse;
use rivet_diagnostic::{Diagnostic, Diagnostics, Source, Span};

use crate::{
    Limits,
    budget::Budget,
    ir::{Expr, Template},
    site::Site,
    stack,
    value::Value,
};

/// What lowering has to say.
#[derive(Default)]
pub(crate) struct Findings {
    /// Mistakes that stop the site from loading.
    pub(crate) errors: Diagnostics,
    /// Warnings, and expressions that fail if they are ever evaluated. Only `check` reports these.
    pub(crate) lints: Diagnostics,
    /// The calls of `templatefile` whose path is a constant.
    pub(crate) templates: Vec<TemplateUse>,
}

pub(crate) struct TemplateUse {
    pub(crate) file: usize,
    pub(crate) call: Span,
    /// The names that it passes, if they are written out.
    pub(crate) names: Option<Vec<Arc<str>>>,
}

impl Findings {
    /// The errors and lints, with those of every template that is named.
    pub(crate) fn all(&self, site: &Site) -> Diagnostics {
        let mut found = Diagnostics::new();
        let mut seen = std::collections::BTreeSet::new();
        let mut pending = vec![self];
        while let Some(findings) = pending.pop() {
            findings
                .errors
                .iter()
                .chain(findings.lints.iter())
                .for_each(|it| found.push(it.clone()));
            for used in &findings.templates {
                let lowered = site.template(used.file);
                if seen.insert(used.file) {
                    pending.push(&lowered.findings);
                }
                let Some((template, names)) = lowered.template.as_ref().zip(used.names.as_ref())
                else {
                    continue;
                };
                for (name, span) in template
                    .params
                    .iter()
                    .filter(|(name, _)| &**name != "environment" && !names.contains(name))
                {
                    let frame = format!("in the template `{}`", site.path(used.file));
                    found.push(missing_param(name, span, names).frame(frame, used.call.clone()));
                }
            }
        }
        found
    }
}

/// A template uses a name that `templatefile` was not given.
pub(crate) fn missing_param<'a>(
    name: &str,
    span: &Span,
    given: impl IntoIterator<Item = &'a Arc<str>>,
) -> Diagnostic {
    Diagnostic::error("unknown-name", format!("the template is not given `{name}`"))
        .at(span.clone())
        .suggest(name, given)
        .note("a template sees only the map passed to `templatefile`, `facts`, `trusted` and `environment`")
}

/// Lowers the expressions of one module, template or snippet.
pub(crate) struct Lowerer<'a> {
    site: &'a Site,
    findings: &'a mut Findings,
    /// What is left for computing constants. Once it is spent, the rest is left to each compile.
    budget: &'a mut Budget,
    /// The folder that relative paths start at.
    folder: Arc<str>,
    file: File<'a>,
    /// The module's names; a template has none.
    module: Option<&'a Interface>,
    /// The interfaces of all modules, for checking what a call passes and reads.
    interfaces: &'a [Interface],
    /// The items that are locals, as far as they are lowered.
    locals: module::Locals<'a>,
    params: Vec<(Arc<str>, Span)>,
    /// Whether any unknown name is a parameter, as in a template.
    open: bool,
    context: Context,
    trusted: Option<Span>,
    /// How many more loop bodies may be unrolled.
    unrolls: usize,
}

#[derive(Clone, Copy)]
struct File<'a> {
    /// The text as written.
    text: &'a str,
    /// The text that diagnostics show, in which sensitive literals are masked.
    shown: &'a Arc<Source>,
}

/// The state of lowering one expression.
#[derive(Default)]
struct Context {
    /// The `for` variables in scope, outermost first.
    bindings: Vec<(String, Binding)>,
    /// How many values the evaluator's stack holds here.
    depth: usize,
    /// Whether `each` is in scope.
    each: bool,
    /// Whether evaluation may pass this place by, or catch its error.
    guarded: bool,
    uses: Uses,
}

#[derive(Clone)]
enum Binding {
    Slot(usize),
    /// In an unrolled loop.
    Const(Value),
}

/// What an expression needs from outside itself.
#[derive(Clone, Copy)]
struct Uses {
    compile: bool,
    lowest_slot: usize,
}

impl Default for Uses {
    fn default() -> Self {
        Self { compile: false, lowest_slot: usize::MAX }
    }
}

impl<'a> Lowerer<'a> {
    fn new(
        site: &'a Site,
        findings: &'a mut Findings,
        budget: &'a mut Budget,
        folder: &str,
        file: File<'a>,
    ) -> Self {
        Self {
            site,
            findings,
            budget,
            folder: folder.into(),
            file,
            module: None,
            interfaces: &[],
            locals: module::Locals::default(),
            params: Vec::new(),
            open: false,
            context: Context::default(),
            trusted: None,
            unrolls: 1024,
        }
    }

    fn span(&self, node: &impl hcl_edit::Span) -> Span {
        self.file.shown.span_of(node)
    }

    fn error(&mut self, diagnostic: Diagnostic) {
        self.findings.errors.push(diagnostic);
    }

    /// Notes an error that evaluation will meet here, unless it may never get here.
    fn lint(&mut self, diagnostic: Diagnostic) {
        if !self.context.guarded {
            self.findings.lints.push(diagnostic);
        }
    }

    fn into_template(self, body: Expr) -> Template {
        Template { body, params: self.params, trusted: self.trusted }
    }
}

/// What one template or snippet may spend on its constants.
fn small_budget() -> Budget {
    Budget::new(Limits { steps: 200_000, memory: 4 << 20, ..Limits::default() })
}

pub(crate) fn template_file(
    site: &Site,
    source: &Arc<Source>,
    findings: &mut Findings,
) -> Option<Template> {
    stack::with_room(|| {
        let syntax = findings.errors.keep(rivet_diagnostic::parse_template(source))?;
        let mut budget = small_budget();
        let file = File { text: source.text(), shown: source };
        let mut lowerer =
            Lowerer::new(site, findings, &mut budget, site.module_of(source.name()), file);
        lowerer.open = true;
        let body = lowerer.folded(source.span(0..source.text().len()), |this| {
            this.template(&syntax, whitespace::Form::File)
        });
        Some(lowerer.into_template(body))
    })
}

/// Lowers an expression that stands outside the site's modules. It sees the names of `module`, if one is given, and
/// `params`, whose values [`Evaluator::snippet`](crate::eval::Evaluator::snippet) takes in the same order.
pub(crate) fn snippet(
    site: &Site,
    source: &Arc<Source>,
    syntax: &Expression,
    module: Option<&Interface>,
    params: &[&str],
) -> Result<Template, Diagnostics> {
    let (mut findings, mut budget) = (Findings::default(), small_budget());
    let folder = source.name().strip_prefix("tests/").map_or("", |_| "tests");
    let mut lowerer = Lowerer::new(
        site,
        &mut findings,
        &mut budget,
        folder,
        File { text: source.text(), shown: source },
    );
    lowerer.module = module;
    lowerer.params = params.iter().map(|name| ((*name).into(), source.span_of(syntax))).collect();
    let body = stack::with_room(|| lowerer.expr(syntax));
    let template = lowerer.into_template(body);
    findings.errors.into_result(template)
}
