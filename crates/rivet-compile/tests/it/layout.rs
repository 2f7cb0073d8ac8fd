//! The formatter, and the rule that layout never reaches a digest while all that a host acts on does.

use rivet_compile::format_source;
use rivet_diagnostic::{
    Source,
    syntax::{TokenKind, tokenize},
};
use serde_json::json;

use crate::support::{Site, site};

const SITE: &str = r#"locals {
  ports = [for n in range(3) : 8000 + n * -2 if !(n == 1)]
  users = {
    app = { groups = ["adm"] }
  }
}

user "account" {
  for_each = local.users

  groups = each.value.groups
}

package "nginx" {
  tags = ["web"]
}

file "config" {
  path    = "/etc/app.conf"
  mode    = "0644"
  noop    = false
  content = <<-EOT
    host   ${facts.host}
    %{ for port in local.ports ~}
      listen ${port} # not a comment
    %{ endfor ~}
  EOT
}

file "logo" {
  path      = "/srv/logo"
  source    = asset("logo")
  sensitive = false
}

service "app" {
  subscribes = [file.config]
}

output "first" {
  value = local.ports[0] > 0 ? max(local.ports...) : trusted.claims.port
}
"#;

fn format(text: &str) -> String {
    format_source("main.hcl", text.as_bytes()).unwrap()
}

fn whole(text: &str) -> Site {
    site(text)
        .file("logo", "bytes")
        .facts(json!({ "host": "web-01" }))
        .trusted(json!({ "claims": {} }))
}

fn digest(site: &Site) -> String {
    site.try_compile().unwrap().catalog.digest().to_string()
}

/// `text` with other spacing, blank lines, comments and line ends. The comments are numbered from 0.
fn disguise(text: &str, rng: &mut fastrand::Rng) -> (String, usize) {
    let (mut out, mut comments, mut end) = (String::new(), 0, 0);
    let mut after_heredoc = false;
    for token in tokenize(&Source::new("", text)).unwrap() {
        let (word, spaced) = (&text[token.range.clone()], token.range.start > end);
        let ends_line = token.kind == TokenKind::Newline && !after_heredoc;
        if spaced || ends_line {
            out += [" ", "   ", "\t"][rng.usize(..3)];
        }
        if (spaced || ends_line) && rng.u8(..6) == 0 {
            out += &match (ends_line, rng.bool()) {
                (true, true) => format!("# <{comments}> {{ \"\n"),
                (true, false) => format!("// <{comments}> = é"),
                _ => format!("/* <{comments}> ] */ "),
            };
            comments += 1;
        }
        out += word;
        (end, after_heredoc) = (token.range.end, word.starts_with("<<"));
    }
    let out = if rng.bool() { out.replace('\n', "\r\n") } else { out };
    (if rng.bool() { format!("\u{feff}{out}") } else { out }, comments)
}

#[test]
fn the_layout_is_that_of_tofu_fmt() {
    let messy = "\n\nfile \"a\"{\npath=\"/a\" # one\n      content=join( \"\" ,[\n1,-2 , 3-4,\n! x.y [0] . z\n]) \n\
                 m={a=1,b={ }}   // two\nlonger = {for k,v in x:k=>v ... if v>0}\n\tt = <<EOT\n  kept   \nEOT\nu=a?b:c\n}\n\n";
    insta::assert_snapshot!(format(messy));
    assert_eq!(format(SITE), SITE);
}

#[test]
fn formatting_is_idempotent_and_keeps_comments_and_the_digest() {
    let expected = digest(&whole(SITE));
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..100 {
        let (text, comments) = disguise(SITE, &mut rng);
        let formatted = format(&text);
        assert_eq!(format(&formatted), formatted);
        assert!(
            (0..comments).all(|number| formatted.contains(&format!("<{number}>"))),
            "{formatted}"
        );
        assert_eq!(formatted.contains('\r'), text.contains('\r'));
        assert_eq!(digest(&whole(&text)), expected, "{text}");
        assert_eq!(digest(&whole(&formatted)), expected, "{formatted}");
    }
}

#[test]
fn formatting_makes_no_number_of_a_dot_and_its_neighbours() {
    for text in ["a = 6. 1\n", "a = 6 .1\n", "a = 6 . 1\n", "a = 6. e1\n"] {
        assert_eq!(format(text), text);
    }
}

#[test]
fn formatting_keeps_the_value_of_every_conformance_case() {
    for line in include_str!("../../../../fixtures/conformance/hcl-expressions.jsonl").lines() {
        let case: serde_json::Value = serde_json::from_str(line).unwrap();
        let text = format!("output \"x\" {{\nvalue = {}\n}}\n", case["expr"].as_str().unwrap());
        if let Ok(value) = site(&text).output("x") {
            let formatted = format(&text);
            assert_eq!(format(&formatted), formatted);
            assert_eq!(site(&formatted).output("x").unwrap(), value, "{formatted}");
        }
    }
}

#[test]
fn what_left_no_mark_leaves_the_digest_alone() {
    let expected = digest(&whole(SITE));
    assert_eq!(digest(&whole(SITE).facts(json!({ "uptime": 5, "host": "web-01" }))), expected);
    assert_eq!(
        digest(&whole(SITE).trusted(json!({ "claims": { "port": 1 }, "node": "n" }))),
        expected
    );
    assert_eq!(
        digest(&whole(SITE).file("unused.txt", "x").file("more.hcl", "locals { unused = 1 }")),
        expected
    );
    assert_eq!(
        expected, "sha256:8e6ccefa02a2bfed86802d62a211d7d30cb27dd9848651819f8cb17e67063214",
        "the digest must be the same in every build"
    );
}

#[test]
fn all_that_a_host_acts_on_changes_the_digest() {
    let edits = [
        ("\"0644\"", "\"0640\""),
        ("/etc/app.conf", "/etc/app2.conf"),
        ("host   $", "host  $"),
        ("[\"adm\"]", "[\"adm\", \"www\"]"),
        ("[\"web\"]", "[\"base\"]"),
        ("noop    = false", "noop = true"),
        ("sensitive = false", "sensitive = true"),
        ("subscribes", "depends_on"),
        ("[file.config]", "[file.config, file.logo]"),
        ("tags = [\"web\"]", "tags = [\"web\"]\nbefore = [user.account]"),
        ("max(", "min("),
    ];
    let mut digests: Vec<_> =
        edits.iter().map(|(old, new)| digest(&whole(&SITE.replace(old, new)))).collect();
    digests.extend(
        [
            whole(SITE),
            whole(SITE).file("logo", "other"),
            whole(SITE).facts(json!({ "host": "web-02" })),
        ]
        .iter()
        .map(digest),
    );
    let distinct: std::collections::BTreeSet<_> = digests.iter().collect();
    assert_eq!(distinct.len(), digests.len(), "{digests:#?}");
}
