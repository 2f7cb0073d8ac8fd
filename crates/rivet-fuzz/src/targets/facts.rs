//! Facts, as the service reads them from a request.

use rivet_compile::{JsonFacts, Value};
use serde_json::json;

use crate::Entry;

pub(super) fn entries() -> Vec<Entry> {
    let mount = json!({"device": "/dev/sda1", "size": 1.5e9, "options": ["rw", "é\n"], "on": null});
    let facts = json!({
        "host": {"name": "web-01", "virtual": true},
        "mounts": {"/": mount, "/srv": mount, "/var": mount, "/home": mount},
        "disks": vec![&mount; 4],
    });
    vec![Entry::new("facts", [facts.to_string(), format!("{facts:#}")], read)]
}

fn read(json: &[u8]) -> bool {
    let built = Value::from_json(json);
    let facts = match serde_json::from_slice::<JsonFacts>(json) {
        Ok(facts) => facts,
        Err(error) => {
            // serde_json reserves one key, as the first of a map that it hands over as text.
            let reserved = error.to_string().contains("RawValue");
            let is_object = json.trim_ascii_start().starts_with(b"{");
            assert!(built.is_err() || !is_object || reserved, "sound facts got {error}");
            return false;
        }
    };
    // This builds all that was put off.
    let whole = serde_json::to_vec(&facts.0).expect("a value serializes");
    // serde_json reads 127 levels of the whole, and as many of each fact.
    if facts.depth() < 128 {
        let built = built.expect("only sound facts are accepted");
        assert_eq!(facts.0, built);
        assert_eq!(whole, serde_json::to_vec(&built).expect("a value serializes"));
        assert_eq!(facts.depth(), JsonFacts(built).depth());
    }
    true
}
