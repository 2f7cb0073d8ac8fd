//! What a person and an editor are shown.

use rivet_diagnostic::{Diagnostic, Diagnostics, Source, Style, closest};

#[test]
fn a_diagnostic_shows_its_places_its_trace_and_its_advice() {
    let module = Source::new("modules/web/main.hcl", "a = 1\nport = var.prot\n");
    let root = Source::new("main.hcl", "module \"web\" {}\n");
    let problem = Diagnostic::error("unknown-variable", "no variable named `prot`")
        .label(module.span(17..21), "not declared")
        .secondary(module.span(0..1), "an earlier line")
        .frame("in module.web", root.span(0..6))
        .suggest("prot", ["host", "port"]);
    insta::assert_snapshot!(problem);
    assert_eq!(problem.summary(), "modules/web/main.hcl:2:12: no variable named `prot`");
    assert_eq!(problem.to_json()["location"]["end"]["column"], 16);
    assert!(problem.render(Style::Colored).contains('\u{1b}'));
}

#[test]
fn hostile_text_cannot_drive_a_terminal_or_flood_it() {
    let text = format!("{}\u{1b}[2J\u{9b}é{}", "x".repeat(50_000), "y".repeat(50_000));
    let source = Source::new("a\u{1b}.hcl", text.as_str());
    for range in [50_000..50_005, 0..text.len(), text.len()..text.len() + 9] {
        let shown = Diagnostic::error("test", "\u{1b}[2J")
            .label(source.span(range), "\u{7}")
            .help(text.as_str())
            .to_string();
        assert!(!shown.contains(['\u{1b}', '\u{9b}', '\u{7}']));
        assert!(shown.len() < 3000, "{} bytes", shown.len());
    }
}

#[test]
fn the_same_mistake_is_reported_once() {
    let source = Source::new("main.hcl", "a b");
    let at = |start| Diagnostic::error("test", "wrong").at(source.span(start..start + 1));
    let all = Diagnostics::from_iter([at(0), at(2), at(0).frame("in x", source.span(2..3))]);
    assert_eq!(all.len(), 2);
}

#[test]
fn text_files_mean_the_same_however_they_were_saved() {
    let source = Source::from_text_file("a.hcl", b"\xEF\xBB\xBFa = 1\r\nb = 2\r\n").unwrap();
    assert_eq!(source.text(), "a = 1\nb = 2\n");
    assert_eq!(Source::verbatim("t", b"a\r\n").unwrap().text(), "a\r\n");
    let error = Source::from_text_file("a.hcl", b"a = 1\nb = \"caf\xE9\"\n").unwrap_err();
    assert_eq!(error.summary(), "a.hcl:2:9: `a.hcl` is not UTF-8 text");
}

#[test]
fn only_a_near_miss_is_suggested() {
    assert_eq!(closest("onwer", ["group", "owner"]), Some("owner"));
    assert_eq!(closest("MODE", ["mode"]), Some("mode"));
    assert_eq!(closest("colour", ["group", "owner"]), None);
}
