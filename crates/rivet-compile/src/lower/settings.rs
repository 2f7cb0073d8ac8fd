//! The `rivet` block: what a site requires of the compiler.

use std::sync::Arc;

use hcl_edit::structure::{Attribute, Block};
use rivet_diagnostic::{Diagnostic, Source};
use semver::{Version, VersionReq};

use super::Lowerer;

impl Lowerer<'_> {
    pub(super) fn settings(&mut self, block: &Block) {
        if !self.folder.is_empty() {
            self.error(
                Diagnostic::error("unknown-block", "a `rivet` block belongs in the root module")
                    .at(self.span(&block.ident)),
            );
        }
        let [required] = self.attributes(block, ["required_version"], &["plugin"]);
        let ours =
            Version::parse(env!("CARGO_PKG_VERSION")).expect("Cargo checks the package's version");
        if let Some((attribute, wanted)) = required.and_then(|attribute| {
            Some((attribute, self.findings.errors.keep(requirement(self.file.shown, attribute))?))
        }) && !wanted.matches(&ours)
        {
            let message = format!("the site needs Rivet {wanted}, and this is {ours}");
            self.error(
                Diagnostic::error("required-version", message).at(self.span(&attribute.value)),
            );
        }
        for plugin in block.body.get_blocks("plugin") {
            self.attributes(plugin, ["version"], &[]);
        }
    }
}

pub(super) fn requirement(
    source: &Arc<Source>,
    attribute: &Attribute,
) -> Result<VersionReq, Diagnostic> {
    attribute.value.as_str().and_then(|text| VersionReq::parse(text).ok()).ok_or_else(|| {
        let message = format!("`{}` must be a version requirement", attribute.key.as_str());
        Diagnostic::error("invalid-value", message)
            .at(source.span_of(&attribute.value))
            .help("write a literal such as \">= 0.1\", \"^1.2\" or \">= 1.2, < 2\"")
    })
}
