//! Lowering of names and of the steps that follow them.

use hcl_edit::{
    Decorated, Ident,
    expr::{Expression, Traversal, TraversalOperator},
};
use rivet_diagnostic::Diagnostic;

use super::{Binding, Interface, Lowerer, interface::EntryKind};
use crate::{
    eval,
    ir::{Expr, Op, Root, Step},
};

type Operators = [Decorated<TraversalOperator>];

impl Lowerer<'_> {
    pub(super) fn traversal(&mut self, traversal: &Traversal) -> Op {
        let is_legacy = |operator: &Decorated<TraversalOperator>| {
            matches!(**operator, TraversalOperator::LegacyIndex(_))
        };
        if let Some(pair) = traversal.operators.windows(2).find(|pair| pair.iter().all(is_legacy)) {
            return self.refuse(
                Diagnostic::error("syntax", "two `.N` indexes cannot follow each other")
                    .at(self.span(&pair[1]))
                    .help("write `[N]`"),
            );
        }
        match &traversal.expr {
            Expression::Variable(name) => self.name(name, &traversal.operators),
            other => {
                let base = self.expr(other);
                Op::Traverse(Box::new(base), self.steps(&traversal.operators, 0))
            }
        }
    }

    /// A name and the operators after it.
    pub(super) fn name(&mut self, ident: &Decorated<Ident>, operators: &Operators) -> Op {
        let (name, span) = (ident.as_str(), self.span(ident));
        let bound = self
            .context
            .bindings
            .iter()
            .rev()
            .find(|(bound, _)| bound == name)
            .map(|(_, binding)| binding.clone());
        let param = self.params.iter().position(|(param, _)| &**param == name);
        let (base, rest) = match (bound, param, name) {
            (Some(Binding::Const(value)), ..) => (Op::Const(value), operators),
            (Some(Binding::Slot(slot)), ..) => {
                self.context.uses.lowest_slot = self.context.uses.lowest_slot.min(slot);
                (Op::Bound(slot), operators)
            }
            (_, Some(param), _) => (Op::Param(param), operators),
            (.., "facts" | "trusted") => {
                self.context.uses.compile = true;
                let root = if name == "facts" { Root::Facts } else { Root::Trusted };
                if root == Root::Trusted {
                    self.trusted.get_or_insert(span);
                }
                return Op::Input(root, self.steps(operators, 0).into());
            }
            _ if self.open => {
                self.params.push((name.into(), span.clone()));
                (Op::Param(self.params.len() - 1), operators)
            }
            (.., "environment") => (Op::Environment, operators),
            _ => (self.qualified(ident, operators), operators.get(1..).unwrap_or_default()),
        };
        self.context.uses.compile |= !matches!(base, Op::Const(_) | Op::Bound(_));
        match rest {
            [] => base,
            _ => Op::Traverse(Box::new(Expr { op: base, span }), self.steps(rest, 0)),
        }
    }

    /// A name of two parts, such as `var.port` or `file.motd`.
    fn qualified(&mut self, ident: &Decorated<Ident>, operators: &Operators) -> Op {
        let prefix = ident.as_str();
        let unknown = |message: String| Diagnostic::error("unknown-name", message);
        let required = self.site.required();
        let prefixes = ["var", "local", "module", "each"]
            .into_iter()
            .chain(required.schemas().map(|schema| schema.name));
        let Some(module) = self.module.filter(|_| prefixes.clone().any(|known| known == prefix))
        else {
            if !operators.is_empty() && required.is_unmet_type(prefix) {
                return Op::Invalid;
            }
            let mut error = unknown(format!("there is no `{prefix}` here")).at(self.span(ident));
            let qualifier = ["var", "local"]
                .into_iter()
                .find(|it| self.module.is_some_and(|module| module.position(it, prefix).is_some()));
            let bound = self
                .context
                .bindings
                .iter()
                .map(|(name, _)| &**name)
                .chain(self.params.iter().map(|(name, _)| &**name));
            let known: Vec<_> = bound
                .chain(["facts", "trusted", "environment"])
                .chain(prefixes.filter(|_| self.module.is_some()))
                .collect();
            error = match qualifier {
                Some(qualifier) => error.help(format!("did you mean `{qualifier}.{prefix}`?")),
                None if operators.is_empty()
                    && rivet_diagnostic::closest(prefix, &known).is_none() =>
                {
                    error.help(format!("for text, write \"{prefix}\" in quotes"))
                }
                None => error.suggest(prefix, known),
            };
            return self.refuse(error);
        };
        let Some(TraversalOperator::GetAttr(member)) =
            operators.first().map(|operator| &**operator)
        else {
            return self.refuse(
                unknown(format!("`{prefix}` must be followed by a name, as in `{prefix}.NAME`"))
                    .at(self.span(ident)),
            );
        };
        let (name, at) = (member.as_str(), self.span(member));
        match (prefix, name, module.position(prefix, name)) {
            ("each", ..) if !self.context.each => self.refuse(
                unknown("`each` exists only in a block with `for_each`".into())
                    .at(self.span(ident)),
            ),
            ("each", "key", _) => Op::EachKey,
            ("each", "value", _) => Op::EachValue,
            ("each", ..) => self.refuse(unknown("`each` has only `key` and `value`".into()).at(at)),
            (.., Some(position)) => {
                self.check_member(module, position, &operators[1..]);
                self.local(position).map_or(Op::Item(position), Op::Const)
            }
            _ if module.partial => Op::Invalid,
            _ => self.refuse(
                unknown(format!("this module declares no `{prefix}.{name}`"))
                    .at(at)
                    .suggest(name, module.names(prefix)),
            ),
        }
    }

    /// Checks the attribute or output that is read straight from a resource or module.
    fn check_member(&mut self, module: &Interface, position: usize, operators: &Operators) {
        let entry = &module.entries[position];
        let Some(TraversalOperator::GetAttr(member)) =
            operators.get(usize::from(entry.has_for_each)).map(|operator| &**operator)
        else {
            return;
        };
        let unknown = match entry.kind {
            EntryKind::Resource(schema) if schema.position(member).is_none() => {
                eval::unknown_attribute(schema, member)
            }
            EntryKind::Module(Some(callee)) => match self
                .interfaces
                .get(callee)
                .filter(|it| !it.partial && it.position("output", member).is_none())
            {
                Some(callee) => eval::unknown_output(&entry.name, member, callee.names("output")),
                None => return,
            },
            _ => return,
        };
        self.error(unknown.at(self.span(member)));
    }

    fn steps(&mut self, mut operators: &Operators, splats: u32) -> Box<[Step]> {
        let mut steps = Vec::new();
        while let [operator, rest @ ..] = operators {
            let is_dotted = |it: &&Decorated<TraversalOperator>| {
                matches!(***it, TraversalOperator::GetAttr(_) | TraversalOperator::LegacyIndex(_))
            };
            // `[*]` takes all that follows it, and `.*` only the dotted steps.
            let taken = match &**operator {
                TraversalOperator::FullSplat(_) => rest.len(),
                TraversalOperator::AttrSplat(_) => rest.iter().take_while(is_dotted).count(),
                _ => 0,
            };
            steps.push(match &**operator {
                TraversalOperator::GetAttr(name) => {
                    Step::Attribute(name.as_str().into(), self.span(name))
                }
                TraversalOperator::Index(index) => Step::Index(self.expr(index)),
                TraversalOperator::LegacyIndex(index) => {
                    Step::Index(Expr { op: Op::Const((**index).into()), span: self.span(operator) })
                }
                _ if splats >= 32 => {
                    let span = self.span(operator);
                    Step::Index(Expr {
                        op: self
                            .refuse(eval::exceeded(crate::budget::Limit::Nesting).at(span.clone())),
                        span,
                    })
                }
                _ => Step::Splat(self.steps(&rest[..taken], splats + 1)),
            });
            operators = &rest[taken..];
        }
        steps.into()
    }
}
