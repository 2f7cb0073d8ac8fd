//! Properties that several targets check.

use rivet_catalog::Catalog;
use rivet_diagnostic::{Diagnostic, harmless};

/// Mistakes can be shown in every form, and hold nothing that a terminal obeys. Gives their text.
pub(crate) fn shown(mistakes: &[Diagnostic]) -> String {
    let show = |mistake: &Diagnostic| {
        let text = mistake.to_json()["rendered"].as_str().expect("it is text").to_owned();
        assert!(!mistake.message.is_empty(), "a mistake says nothing: {text}");
        assert!(harmless(&text) == text, "a terminal would obey {text:?}");
        assert!(!mistake.summary().contains(char::is_control), "a summary is not a line: {text:?}");
        text
    };
    mistakes.iter().take(4).map(show).collect()
}

/// A host accepts the catalog's JSON, finds the same in it, and can look at all of it.
pub(crate) fn reaches_a_host(catalog: &Catalog) {
    let json = String::from_utf8_lossy(catalog.to_json());
    let read = Catalog::from_json(catalog.to_json())
        .unwrap_or_else(|error| panic!("a host refuses the catalog: {error}\n{json}"));
    assert!(read.to_json() == catalog.to_json(), "the JSON is not canonical: {json}");
    assert!(read.resources() == catalog.resources(), "a host reads other resources: {json}");
    assert!(read.groups() == catalog.groups(), "a host reads other groups: {json}");
    for (position, resource) in read.resources().iter().enumerate() {
        std::hint::black_box((resource.spec(), resource.identity()));
        let before = read.expand(resource.predecessors());
        assert!(before.iter().all(|it| *it < position), "an edge points forward: {json}");
    }
    let redacted = serde_json::from_slice::<serde::de::IgnoredAny>(&read.to_redacted_json());
    assert!(redacted.is_ok(), "the redacted form is not JSON: {json}");
}

/// A text as an editor on Windows saves it, unless it has a trace of that already.
pub(crate) fn saved_on_windows(text: &str) -> Option<String> {
    (!text.contains(['\r', '\u{feff}'])).then(|| format!("\u{feff}{}", text.replace('\n', "\r\n")))
}
