//! Keeps the threat model's evidence in step with the tests.

use std::fs;
use std::path::Path;

#[test]
fn every_test_that_the_threat_model_cites_exists() {
    let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs");
    let page = fs::read_to_string(docs.join("threat-model.md")).unwrap();
    let links = page.split("[`").filter_map(|link| link.split_once(')')?.0.split_once("`]("));
    let cited: Vec<_> = links.filter(|(_, file)| file.ends_with(".rs")).collect();
    assert!(!cited.is_empty());
    for (test, file) in cited {
        let source = fs::read_to_string(docs.join(file)).unwrap_or_default();
        assert!(source.contains(&format!("fn {test}(")), "{file} has no test {test}");
    }
}
