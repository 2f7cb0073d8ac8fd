//! Catalogs, as a host reads them.

use rivet_catalog::Catalog;
use rivet_catalog::plugin::NoPlugins;
use rivet_catalog::schema::Schema;

use super::{compile, plugin};
use crate::Entry;
use crate::properties::reaches_a_host;

pub(super) fn entries() -> Vec<Entry> {
    let sites = compile::sites();
    let compiled = sites.iter().filter_map(|site| compile::compiled(site, &NoPlugins));
    let catalogs: Vec<_> = compiled.chain(plugin::catalog(plugin::CONVERSATION)).collect();
    let resources = || catalogs.iter().flat_map(Catalog::resources);
    // A compile joins fragments into their file.
    for name in Schema::all().iter().map(|it| it.name).filter(|name| *name != "fragment") {
        assert!(resources().any(|it| it.type_name() == name), "`site/main.hcl` needs a `{name}`");
    }
    let seeds = catalogs.iter().map(Catalog::to_json);
    vec![Entry::new("catalog", seeds, catalog)]
}

fn catalog(json: &[u8]) -> bool {
    // This reads all that `from_json` does, so a mutant gets past the digest.
    let catalog = match Catalog::from_unsigned_json(json) {
        Ok(catalog) => catalog,
        Err(error) => {
            let told = error.to_string();
            assert!(!told.contains(char::is_control), "a terminal would obey {told:?}");
            return false;
        }
    };
    reaches_a_host(&catalog);
    if let Ok(whole) = serde_json::from_slice::<serde_json::Value>(json) {
        let claimed = whole["digest"].as_str().and_then(|digest| digest.parse().ok());
        let is_true = claimed == Some(catalog.digest());
        assert!(!whole.is_object() || Catalog::from_json(json).is_ok() == is_true, "{claimed:?}");
    }
    true
}
