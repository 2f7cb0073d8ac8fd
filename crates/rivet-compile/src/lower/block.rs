//! Lowering of blocks: variables, outputs, checks, resources and module calls.

use hcl_edit::structure::{Attribute, Block};
use rivet_catalog::{Attributes, schema::Schema};
use rivet_diagnostic::Diagnostic;

use super::{
    Context, Lowerer,
    interface::{EntryKind, META, header, unexpected_block},
};
use crate::{
    eval,
    ir::{Check, Expr, ItemKind, Meta, ModuleCall, Op, Output, Relation, ResourceBlock, Variable},
    types::Type,
};

impl Lowerer<'_> {
    pub(super) fn block(&mut self, block: &Block, kind: EntryKind) -> ItemKind {
        let lowered = match kind {
            EntryKind::Variable { .. } => ItemKind::Variable(Box::new(self.variable(block))),
            EntryKind::Resource(schema) => {
                ItemKind::Resource(Box::new(self.resource(block, schema)))
            }
            EntryKind::Module(callee) => {
                ItemKind::Module(Box::new(self.call_module(block, callee)))
            }
            EntryKind::Output | EntryKind::Local => ItemKind::Output(Box::new(self.output(block))),
        };
        self.context = Context::default();
        lowered
    }

    /// The attributes called `names`. Any other is an error, and so is any block but `blocks`.
    pub(super) fn attributes<'b, const N: usize>(
        &mut self,
        block: &'b Block,
        names: [&str; N],
        blocks: &[&str],
    ) -> [Option<&'b Attribute>; N] {
        for attribute in block.body.attributes().filter(|it| !names.contains(&it.key.as_str())) {
            self.unknown_attribute(block, attribute, &names);
        }
        self.refuse_blocks(block, blocks);
        names.map(|name| block.body.get_attribute(name))
    }

    fn refuse_blocks(&mut self, block: &Block, allowed: &[&str]) {
        for inner in block.body.blocks().filter(|inner| !allowed.contains(&inner.ident.as_str())) {
            let unexpected =
                unexpected_block(self.file.shown, inner, &format!("`{}`", block.ident.as_str()));
            self.error(unexpected.suggest(inner.ident.as_str(), allowed));
        }
    }

    fn unknown_attribute(&mut self, block: &Block, attribute: &Attribute, known: &[&str]) {
        let (kind, name) = (block.ident.as_str(), attribute.key.as_str());
        let mut unknown =
            Diagnostic::error("unknown-attribute", format!("`{kind}` has no attribute `{name}`"))
                .at(self.span(&attribute.key));
        // What Puppet and Terraform call these.
        let theirs = [
            ("require", "depends_on"),
            ("notify", "notifies"),
            ("count", "for_each"),
            ("onlyif", "only_if"),
            ("timeout", "timeout_secs"),
            ("refreshonly", "refresh_only"),
        ];
        let ours = theirs
            .iter()
            .find(|(theirs, ours)| *theirs == name && known.contains(ours))
            .map_or(name, |(_, ours)| ours);
        unknown = match rivet_diagnostic::closest(name, known).filter(|_| ours == name) {
            Some(near) => unknown.help(format!("did you mean `{near}`?")),
            None if ours != name => unknown.help(format!("did you mean `{ours}`?")),
            None => unknown.help(format!(
                "it takes {}",
                known
                    .iter()
                    .filter(|it| !META.contains(it))
                    .map(|it| format!("`{it}`"))
                    .collect::<Vec<_>>()
                    .join(", ")
            )),
        };
        self.error(unknown);
    }

    fn required(&mut self, block: &Block, name: &str, attribute: Option<&Attribute>) -> Expr {
        attribute.map(|it| self.expr(&it.value)).unwrap_or_else(|| {
            let span = header(self.file.shown, block);
            self.error(
                Diagnostic::error(
                    "missing-attribute",
                    format!("`{}` needs `{name}`", block.ident.as_str()),
                )
                .at(span.clone()),
            );
            Expr { op: Op::Invalid, span }
        })
    }

    fn flag(&mut self, attribute: Option<&Attribute>) -> bool {
        let Some(attribute) = attribute else { return false };
        attribute.value.as_bool().unwrap_or_else(|| {
            let message = format!("`{}` must be `true` or `false` here", attribute.key.as_str());
            self.error(Diagnostic::error("invalid-value", message).at(self.span(&attribute.value)));
            true
        })
    }

    fn typed(&mut self, attribute: Option<&Attribute>) -> Type {
        attribute.map_or(Type::Any, |it| self.constraint(&it.value))
    }

    fn variable(&mut self, block: &Block) -> Variable {
        let [constraint, default, sensitive, _] = self.attributes(
            block,
            ["type", "default", "sensitive", "description"],
            &["validation"],
        );
        let (constraint, sensitive) = (self.typed(constraint), self.flag(sensitive));
        let default = default.map(|it| self.expr(&it.value));
        if let Some((value, expr)) =
            default.as_ref().and_then(|expr| Some((expr.constant()?, expr)))
            && let Err(mismatch) =
                constraint.convert(&value.clone().sensitive_if(sensitive), self.budget)
        {
            self.lint(
                eval::mismatched(&format!("var.{}", block.labels[0].as_str()), mismatch)
                    .at(expr.span.clone()),
            );
        }
        let validations =
            block.body.get_blocks("validation").filter_map(|it| self.check(it)).collect();
        Variable { constraint, default, sensitive, validations }
    }

    fn output(&mut self, block: &Block) -> Output {
        let [value, constraint, sensitive, _] =
            self.attributes(block, ["value", "type", "sensitive", "description"], &[]);
        Output {
            constraint: self.typed(constraint),
            value: self.required(block, "value", value),
            sensitive: self.flag(sensitive),
        }
    }

    pub(super) fn check(&mut self, block: &Block) -> Option<Check> {
        let [condition, message] = self.attributes(block, ["condition", "error_message"], &[]);
        let condition = self.required(block, "condition", condition);
        let message = self.guarded(|this| this.required(block, "error_message", message));
        (!matches!(condition.op, Op::Invalid)).then_some(Check { condition, message })
    }

    /// Lowers the meta-arguments, and sets the context for the block's other arguments.
    fn meta(&mut self, block: &Block) -> Meta {
        let lower =
            |this: &mut Self, name| block.body.get_attribute(name).map(|it| this.expr(&it.value));
        let for_each = lower(self, "for_each");
        self.context.each = for_each.is_some();
        let when = lower(self, "when");
        self.context.guarded = when
            .as_ref()
            .and_then(Expr::constant)
            .is_some_and(|value| value.to_bool() == Ok(false));
        let relations = [
            ("depends_on", Relation::DependsOn),
            ("before", Relation::Before),
            ("notifies", Relation::Notifies),
            ("subscribes", Relation::Subscribes),
        ];
        let edges = relations
            .into_iter()
            .filter_map(|(name, relation)| Some((relation, lower(self, name)?)))
            .collect();
        self.refuse_blocks(block, &[]);
        Meta { for_each, when, noop: lower(self, "noop"), tags: lower(self, "tags"), edges }
    }

    fn resource(&mut self, block: &Block, schema: &'static Schema) -> ResourceBlock {
        let meta = self.meta(block);
        let (mut attributes, mut sensitive, mut misspelt) = (Vec::new(), None, false);
        for attribute in block.body.attributes().filter(|it| !META.contains(&it.key.as_str())) {
            let expr = self.expr(&attribute.value);
            match schema.position(attribute.key.as_str()) {
                Some(position) => attributes.push((position, expr)),
                None if attribute.has_key("sensitive") => sensitive = Some(expr),
                None => {
                    let known: Vec<_> = schema
                        .attributes
                        .iter()
                        .map(|it| it.name)
                        .chain(META)
                        .chain(["sensitive"])
                        .collect();
                    self.unknown_attribute(block, attribute, &known);
                    misspelt = true;
                }
            }
        }
        attributes.sort_by_key(|(position, _)| *position);
        let default = |position: usize| {
            Some((position, schema.attributes[position].default()?.trim_matches('"').into()))
        };
        let lowered = ResourceBlock {
            schema,
            attributes,
            sensitive,
            name: schema.position("name"),
            ensure: schema.position("ensure").and_then(default),
            meta,
        };
        self.lint_resource(block, &lowered, misspelt);
        lowered
    }

    /// Judges the constant attributes now, so that `check` finds their mistakes in blocks that only some hosts reach.
    fn lint_resource(&mut self, block: &Block, lowered: &ResourceBlock, misspelt: bool) {
        let (schema, at) = (lowered.schema, header(self.file.shown, block));
        let mut attributes = Attributes::new(schema);
        let mut whole = !misspelt && lowered.meta.for_each.is_none();
        for (position, expr) in &lowered.attributes {
            match expr
                .constant()
                .map(|value| eval::set_attribute(&mut attributes, *position, value.clone()))
            {
                Some(Ok(())) => continue,
                Some(Err(wrong)) => self.lint(wrong.at(expr.span.clone())),
                None => {}
            }
            whole = false;
        }
        let is_missing = |position: &usize| {
            schema.attributes[*position].required
                && Some(*position) != lowered.name
                && lowered.attribute(*position).is_none()
        };
        let violation = match (0..schema.attributes.len()).find(is_missing).filter(|_| !misspelt) {
            Some(position) => Some(schema.missing(position)),
            // Declarations of one thing may complete one another, so only a clash is certain to be a mistake.
            None if whole => {
                schema.check(&attributes).err().filter(|violation| violation.attribute.is_some())
            }
            None => None,
        };
        if let Some(violation) = violation {
            self.lint(eval::violated(violation, lowered, &at));
        }
        let is_guard = |(position, _): &(usize, Expr)| {
            ["creates", "unless", "only_if", "refresh_only"]
                .contains(&schema.attributes[*position].name)
        };
        if schema.name == "exec" && !misspelt && !lowered.attributes.iter().any(is_guard) {
            let warning =
                Diagnostic::warning("unguarded-exec", "this command runs every time").at(at);
            self.lint(
                warning.help("add `creates`, `unless` or `only_if`, or set `refresh_only = true`"),
            );
        }
    }

    fn call_module(&mut self, block: &Block, callee: Option<usize>) -> ModuleCall {
        let meta = self.meta(block);
        let interface = callee.map(|position| &self.interfaces[position]).filter(|it| !it.partial);
        let (mut arguments, mut misspelt) = (Vec::new(), false);
        for attribute in block
            .body
            .attributes()
            .filter(|it| !it.has_key("source") && !META.contains(&it.key.as_str()))
        {
            let (name, expr) = (attribute.key.as_str(), self.expr(&attribute.value));
            let Some(interface) = interface else { continue };
            match interface.position("var", name) {
                Some(position) => arguments.push((position, expr)),
                None => {
                    let unknown = Diagnostic::error(
                        "unknown-variable",
                        format!("the module `{}` has no variable `{name}`", interface.folder),
                    );
                    self.error(
                        unknown
                            .at(self.span(&attribute.key))
                            .suggest(name, interface.names("var").map(|it| &**it).chain(META)),
                    );
                    misspelt = true;
                }
            }
        }
        arguments.sort_by_key(|(position, _)| *position);
        for (position, entry) in
            interface.filter(|_| !misspelt).iter().flat_map(|it| it.entries.iter().enumerate())
        {
            if matches!(entry.kind, EntryKind::Variable { required: true, .. })
                && arguments.binary_search_by_key(&position, |(at, _)| *at).is_err()
            {
                self.error(eval::unset_variable(
                    &entry.name,
                    Some(&header(self.file.shown, block)),
                    &entry.span,
                ));
            }
        }
        ModuleCall { module: callee.unwrap_or_default(), arguments, meta }
    }
}
