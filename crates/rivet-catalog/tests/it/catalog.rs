//! A host verifies all of a catalog.

use rivet_catalog::{Catalog, CatalogError};
use serde_json::{Value, json};

fn sample() -> Value {
    let written = json!({"format": 1, "groups": [[0, 1]], "outputs": {"b": {"z": 1, "a": 1.5}, "s": "hunter2"}, "sensitive_outputs": ["s"], "resources": [
        {"address": "package.a", "type": "package", "attributes": {"name": "a"}, "tags": ["base"]},
        {"address": "file.f", "type": "file", "attributes": {"path": "/f", "content": "hunter2 \"é\"\n\u{1}"}, "sensitive": ["content"], "after": [0]},
        {"address": "service.s", "type": "service", "attributes": {"name": "s"}, "subscribes": [{"group": 0}], "noop": true},
    ]});
    serde_json::from_slice(
        Catalog::from_unsigned_json(written.to_string().as_bytes()).unwrap().to_json(),
    )
    .unwrap()
}

fn read(json: &Value) -> Result<Catalog, CatalogError> {
    Catalog::from_json(format!("{json:#}").as_bytes())
}

#[test]
fn a_catalog_keeps_its_digest_however_its_json_is_laid_out() {
    let catalog = read(&sample()).unwrap();
    assert_eq!(catalog.digest().to_string(), sample()["digest"]);
    assert_eq!(catalog.expand(catalog.resources()[2].predecessors()), [0, 1]);
    assert_eq!(sample()["resources"][1]["attributes"]["content"], "hunter2 \"é\"\n\u{1}");
}

#[test]
fn the_redacted_form_has_the_true_digest_and_no_secret() {
    let text = String::from_utf8(read(&sample()).unwrap().to_redacted_json()).unwrap();
    assert!(!text.contains("hunter2"), "{text}");
    assert_eq!(serde_json::from_str::<Value>(&text).unwrap()["digest"], sample()["digest"]);
}

#[test]
fn each_kind_of_damage_is_refused_by_name() {
    for (pointer, value, words) in [
        ("/format", json!(2), "format 2"),
        ("/resources/1/attributes/content", json!("other"), "claims the digest"),
        ("/resources/1/sensitive", json!([]), "claims the digest"),
        ("/resources/2/noop", json!(false), "claims the digest"),
        ("/resources/1/attributes/path", json!("/a/../f"), "`path` must be an absolute path"),
        ("/resources/1/attributes", json!({}), "needs `path`"),
        ("/resources/1/attributes", json!({"path": "/f", "new": 1}), "no attribute `new`"),
        ("/resources/1/type", json!("registry_key"), "no resource type `registry_key`"),
        ("/resources/1/after", json!([1]), "does not point back"),
        ("/resources/1/after", json!([{"group": 0}]), "does not point back"),
        ("/groups", json!([[{"group": 0}]]), "does not point back"),
        ("/resources/0/tags", json!("hunter2"), "malformed or cut short"),
    ] {
        let mut damaged = sample();
        *damaged.pointer_mut(pointer).unwrap() = value;
        let error = read(&damaged).unwrap_err().to_string();
        assert!(error.contains(words) && !error.contains("hunter2"), "{pointer}: {error}");
    }
}
