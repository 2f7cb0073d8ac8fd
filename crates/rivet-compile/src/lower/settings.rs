//! The `rivet` block: what a site requires of the compiler.

use hcl_edit::structure::{Attribute, Block};
use rivet_diagnostic::Diagnostic;
use semver::{Version, VersionReq};

use super::{Lowerer, interface::header};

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
        if let Some((attribute, wanted)) =
            required.and_then(|attribute| Some((attribute, self.requirement(attribute)?)))
            && !wanted.matches(&ours)
        {
            let message = format!("the site needs Rivet {wanted}, and this is {ours}");
            self.error(
                Diagnostic::error("required-version", message).at(self.span(&attribute.value)),
            );
        }
        for plugin in block.body.get_blocks("plugin") {
            let name = plugin.labels.first().map_or("", |label| label.as_str());
            let message =
                format!("the site requires the plugin `{name}`, which is not approved here");
            self.error(
                Diagnostic::error("unknown-plugin", message).at(header(self.file.shown, plugin)),
            );
        }
    }

    fn requirement(&mut self, attribute: &Attribute) -> Option<VersionReq> {
        let parsed = attribute.value.as_str().and_then(|text| VersionReq::parse(text).ok());
        if parsed.is_none() {
            let wrong = Diagnostic::error(
                "invalid-value",
                format!("`{}` must be a version requirement", attribute.key.as_str()),
            );
            self.error(
                wrong
                    .at(self.span(&attribute.value))
                    .help("write a literal such as \">= 0.1\", \"^1.2\" or \">= 1.2, < 2\""),
            );
        }
        parsed
    }
}
