//! The plugins that a site requires, and the resource types that it may therefore declare.

use std::{collections::BTreeMap, sync::Arc};

use rivet_catalog::{
    plugin::{Fault, Plugin, PluginType, Plugins},
    schema::Schema,
};
use rivet_diagnostic::{Code, Diagnostic, harmless};
use semver::VersionReq;

/// What the site asks for, and the plugin that fits it.
type Met = (VersionReq, Arc<dyn Plugin>);

/// A site's plugins, by name.
#[derive(Default)]
pub(crate) struct Required {
    /// `None` for a requirement that is not met, which has been reported.
    plugins: BTreeMap<String, Option<Met>>,
    schemas: Vec<&'static Schema>,
    /// A file that may hold more requirements could not be parsed.
    pub(crate) partial: bool,
}

impl Required {
    /// Records that the site requires `name`; in vain, if it has no valid `version`.
    pub(crate) fn add(
        &mut self,
        approved: &dyn Plugins,
        name: &str,
        version: Option<VersionReq>,
    ) -> Result<(), Diagnostic> {
        if self.plugins.insert(name.into(), None).is_some() {
            let message = format!("the plugin `{}` is required twice", name.escape_debug());
            return Err(Diagnostic::error("duplicate-name", message));
        }
        let Some(version) = version else { return Ok(()) };
        let plugin = approved.find(name).map_err(|fault| told("unknown-plugin", fault, false))?;
        let definition = plugin.definition();
        if !version.matches(&definition.version) {
            let message = format!(
                "the site requires the plugin `{name}` {version}, and {} is approved here",
                definition.version
            );
            return Err(Diagnostic::error("plugin-version", message)
                .help("approve a version that fits, or change the requirement"));
        }
        for (kind, resource) in &definition.resources {
            let (plugin, version) = (name.to_owned(), version.clone());
            let schema =
                PluginType { plugin, version, name: kind.clone(), definition: resource.clone() }
                    .into_schema()
                    .map_err(|why| Diagnostic::error("unknown-plugin", why))?;
            if self.schema(schema.name).is_some() {
                let message = format!("two plugins provide the resource type `{}`", schema.name);
                return Err(Diagnostic::error("duplicate-name", message));
            }
            self.schemas.push(schema);
        }
        self.plugins.insert(name.into(), Some((version, plugin)));
        Ok(())
    }

    pub(crate) fn plugin(&self, name: &str) -> Option<&Arc<dyn Plugin>> {
        self.plugins.get(name)?.as_ref().map(|(_, plugin)| plugin)
    }

    /// The names and version requirements of those that are met.
    pub(crate) fn versions(&self) -> impl Iterator<Item = (&String, &VersionReq)> {
        self.plugins.iter().filter_map(|(name, met)| Some((name, &met.as_ref()?.0)))
    }

    /// Whether the plugin `name` may be missing only as a consequence of a reported mistake.
    pub(crate) fn is_unmet(&self, name: &str) -> bool {
        self.partial || matches!(self.plugins.get(name), Some(None))
    }

    /// As [`is_unmet`](Self::is_unmet), for the plugin that would provide the type `kind`.
    pub(crate) fn is_unmet_type(&self, kind: &str) -> bool {
        kind.match_indices('_').any(|(at, _)| self.is_unmet(&kind[..at]))
    }

    /// Every resource type, the built-in ones first.
    pub(crate) fn schemas(&self) -> impl Iterator<Item = &'static Schema> + Clone {
        Schema::all().iter().chain(&self.schemas).copied()
    }

    pub(crate) fn schema(&self, name: &str) -> Option<&'static Schema> {
        self.schemas().find(|schema| schema.name == name)
    }
}

/// A fault as a mistake. What the plugin printed is left out if it was sent anything `sensitive`.
pub(crate) fn told(code: Code, fault: Fault, sensitive: bool) -> Diagnostic {
    let told =
        fault.help.into_iter().fold(Diagnostic::error(code, fault.message), Diagnostic::help);
    match fault.output {
        Some(_) if sensitive => told.note("it was sent a sensitive value, so its output is hidden"),
        Some(output) => told.note(format!("it printed: {}", harmless(&output))),
        None => told,
    }
}
