//! A site's requirements of plugins, and its calls of their functions.

use std::sync::Arc;

use hcl_edit::{expr::FuncCall, structure::Body};
use rivet_catalog::plugin::Plugins;
use rivet_diagnostic::{Diagnostic, Diagnostics, Source};

use super::{Lowerer, interface::header, settings::requirement};
use crate::{
    eval,
    ir::{Call, Callee, Expr, Op, PluginFunction},
    required::Required,
};

/// Meets the requirements in the root module's `files`, which decide what the rest may declare.
pub(super) fn requirements(
    files: &[(Arc<Source>, Body)],
    approved: &dyn Plugins,
    errors: &mut Diagnostics,
) -> Required {
    let mut required = Required::default();
    for (source, body) in files {
        for block in body.get_blocks("rivet").flat_map(|it| it.body.get_blocks("plugin")) {
            let at = header(source, block);
            let help = "write `plugin \"NAME\" { version = \"^1.2\" }`";
            let [name] = &block.labels[..] else {
                let misnamed = Diagnostic::error("block-labels", "`plugin` takes one name");
                errors.push(misnamed.at(at).help(help));
                continue;
            };
            let version = block.body.get_attribute("version").ok_or_else(|| {
                let missing = Diagnostic::error("missing-attribute", "`plugin` needs `version`");
                missing.at(at.clone()).help(help)
            });
            let version = errors.keep(version.and_then(|it| requirement(source, it)));
            errors.keep(required.add(approved, name.as_str(), version).map_err(|it| it.at(at)));
        }
    }
    required
}

impl Lowerer<'_> {
    /// `PLUGIN::name(…)`, checked against the locked definition.
    pub(super) fn plugin_call(&mut self, call: &FuncCall, arguments: Vec<Expr>) -> Op {
        // A plugin can fail for a while, so it is never asked as a release loads.
        self.context.uses.compile = true;
        let (required, expand) = (self.site.required(), call.args.expand_final());
        let path: Vec<_> = call.name.namespace.iter().map(|it| it.as_str()).collect();
        let (owner, name) = (path.join("::"), call.name.name.as_str());
        let Some(plugin) = required.plugin(&owner) else {
            if required.is_unmet(&owner) {
                return Op::Invalid;
            }
            let unknown = Diagnostic::error(
                "unknown-plugin",
                format!("the site requires no plugin `{owner}`"),
            )
            .at(self.span(&call.name.namespace[0]));
            let names = required.versions().map(|(name, _)| name);
            return self.refuse(match rivet_diagnostic::closest(&owner, names) {
                Some(near) => unknown.help(format!("did you mean `{near}`?")),
                None => unknown.help(format!(
                    "put `plugin \"{owner}\" {{ version = \"…\" }}` in the root module's `rivet` block"
                )),
            });
        };
        let functions = &plugin.definition().functions;
        let Some(definition) = functions.get(name) else {
            let message = format!("the plugin `{owner}` has no function `{name}`");
            let unknown = Diagnostic::error("unknown-function", message);
            return self
                .refuse(unknown.at(self.span(&call.name.name)).suggest(name, functions.keys()));
        };
        let function = PluginFunction {
            plugin: Arc::clone(plugin),
            qualified: format!("{owner}::{name}"),
            name: name.into(),
            definition: definition.clone(),
        };
        let single = &arguments[..arguments.len() - usize::from(expand).min(arguments.len())];
        for (index, argument) in single.iter().enumerate().take(definition.parameters.len()) {
            if let Some(Err(wrong)) =
                argument.constant().map(|value| eval::plugin_argument(&function, index, value))
            {
                self.lint(wrong.at(argument.span.clone()));
            }
        }
        let callee = Callee::Plugin(Box::new(function));
        match callee.miscount(arguments.len()).filter(|_| !expand) {
            Some(message) => {
                self.refuse(Diagnostic::error("argument-count", message).at(self.span(call)))
            }
            None => Op::Call(Box::new(Call { callee, arguments: arguments.into(), expand })),
        }
    }
}
