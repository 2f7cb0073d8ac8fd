//! What a file may say, and what its author is told when it says something else.

use std::path::Path;

use insta::assert_snapshot;
use rivet_config::{Error, FilePath, Labelled, Located};
use serde::Deserialize;
use serde_json::json;

#[derive(Debug, Deserialize, PartialEq)]
struct Settings {
    listen: Located<String>,
    #[serde(default)]
    workers: u16,
    tls: Option<Tls>,
    #[serde(default)]
    authentication: Vec<Authentication>,
    #[serde(default)]
    allow: Vec<Labelled<Rule>>,
}

#[derive(Debug, Deserialize, PartialEq)]
struct Tls {
    cert_file: FilePath,
}

#[derive(Debug, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Authentication {
    Mtls(Tls),
    Oidc { issuer: String },
    None,
}

#[derive(Debug, Deserialize, PartialEq)]
struct Rule {
    claims: Vec<serde_json::Value>,
}

const WHOLE: &str = r#"
listen  = "$${here}"
workers = null
tls {
  cert_file = "pki/server.pem"
}
authentication {
  type      = "mtls"
  cert_file = "/ca.pem"
}
authentication {
  issuer = <<-EOT
    two
    lines
  EOT
  type   = "oidc"
}
allow "web" {
  claims = [{ extensions = { "role" = "web" }, n = -3, big = 18446744073709551615, on = true }]
}
"#;

fn parse(text: &str) -> Result<Settings, Error> {
    rivet_config::parse(Path::new("/etc/rivet/server.hcl"), text)
}

/// Each mistake as `line:column: message (help)`.
fn mistakes(text: &str) -> String {
    let all = parse(text).unwrap_err().diagnostics();
    let lines = all.iter().map(|one| format!("{} ({})", one.summary(), one.help.join("; ")));
    lines.collect::<Vec<_>>().join("\n").replace("/etc/rivet/server.hcl:", "")
}

#[test]
fn every_form_is_read() {
    let settings = parse(WHOLE).unwrap();
    assert_eq!(*settings.listen, "${here}");
    assert_eq!(settings.workers, 0);
    assert_eq!(settings.tls.unwrap().cert_file.path(), Path::new("/etc/rivet/pki/server.pem"));
    let cert_file = Path::new("/ca.pem").to_owned().into();
    let oidc = Authentication::Oidc { issuer: "two\nlines\n".into() };
    assert_eq!(settings.authentication, [Authentication::Mtls(Tls { cert_file }), oidc]);
    assert_eq!(*settings.allow[0].label, "web");
    let group = json!({"extensions": {"role": "web"}, "n": -3, "big": u64::MAX, "on": true});
    assert_eq!(settings.allow[0].body.claims, [group]);
}

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    let saved = format!("\u{feff}{}", WHOLE.replace('\n', "\r\n"));
    assert_eq!(parse(&saved).unwrap(), parse(WHOLE).unwrap());
}

#[test]
fn a_later_check_can_point_at_a_value() {
    let error = parse(WHOLE).unwrap().listen.error("not an address").help("write HOST:PORT");
    assert_snapshot!(error, @r#"
    error[configuration]: not an address
     --> /etc/rivet/server.hcl:2:11
      |
    2 | listen  = "$${here}"
      |           ^^^^^^^^^^
      |
      = help: write HOST:PORT
    "#);
}

#[test]
fn unknown_keys_are_reported_together_and_a_misspelling_once() {
    assert_snapshot!(mistakes("lisen = \"\"\ntsl {}\nauthentication {\n type = \"none\"\n a = 1\n}"), @r"
    1:1: unknown setting `lisen` (did you mean `listen`?)
    2:1: unknown block `tsl` (did you mean `tls`?)
    5:2: unknown setting `a` (nothing else can be set here)
    ");
}

#[test]
fn each_mistake_names_its_place() {
    let cases = [
        ("workers = \"4\"", "2:11: expected a whole number from 0 to 65535, found a string"),
        ("workers = -1", "2:11: expected a whole number from 0 to 65535 ("),
        ("workers = 1 + 1", "2:11: a configuration file takes only literal values"),
        (
            "workers = many",
            "2:11: a configuration file takes only literal values (to mean the text",
        ),
        ("workers = \"${x}\"", "2:11: a configuration file takes only literal values (there is no"),
        ("tls {}", "2:1: `cert_file` is required here"),
        ("tls { cert_file = \"\" }", "2:19: the path is empty"),
        ("tls {}\ntls {}", "3:1: this block may appear only once"),
        ("tls \"a\" {}", "2:5: this block takes no name"),
        ("tls = 1", "2:7: expected a block"),
        ("listen {}", "2:1: `listen` is set twice"),
        ("allow {}", "2:1: this block needs one name"),
        ("allow \"a\" {}\nallow \"a\" {}", "3:7: there is already a block `allow \"a\"`"),
        ("allow \"a\" { claims = [{ a = 1, \"a\" = 2 }] }", "2:32: `a` is set twice"),
        ("authentication {}", "2:1: this block needs a `type` (expected one of `mtls`, `oidc`"),
        ("authentication { type = \"mtsl\" }", "2:25: \"mtsl\" is not one of the choices (did you"),
    ];
    for (line, want) in cases {
        let got = mistakes(&format!("listen = \"\"\n{line}"));
        assert!(got.starts_with(want), "{line}: {got}");
    }
}

#[test]
fn a_long_file_is_read_whole_and_its_mistakes_keep_their_lines() {
    // Six lines each, with line ends at which the file must not be cut.
    let rule = |n| format!("allow \"{n}\" {{ # }}\nclaims = [<<T\n}}\nT\n]\n}}\n");
    let long = format!("listen = \"a\"\n{}", (0..6000).map(rule).collect::<String>());
    let settings = parse(&long).unwrap();
    assert!(settings.allow.iter().map(|rule| rule.label.parse()).eq((0..6000).map(Ok)));
    assert!(settings.allow.iter().all(|rule| rule.body.claims == [json!("}\n")]));

    for (last, want) in [
        ("listen = \"b\"", "36002:1: `listen` is set twice"),
        ("allow \"0\" { claims = [] }", "36002:7: there is already a block"),
        ("workers = many", "36002:11: a configuration file takes only literal values"),
        ("workers = = 1", "36002:11: expected a value"),
        ("wrokers = 1", "36002:1: "),
    ] {
        let found = mistakes(&format!("{long}{last}\n"));
        assert!(found.starts_with(want), "{found}");
    }
}

#[test]
fn an_empty_heredoc_ends_at_its_own_delimiter() {
    let parse = |text: &str| rivet_config::parse::<serde_json::Value>(Path::new("a.hcl"), text);
    let two = "a = <<-EOT\n  EOT\nb = <<-EOT\n  text\n  EOT\nc = <<EOT\nEOT\n";
    for text in [two.to_owned(), two.replace('\n', "\r\n")] {
        assert_eq!(parse(&text).unwrap(), json!({"a": "", "b": "text\n", "c": ""}));
    }
    assert!(parse("a = <<-EOT\n    EOT\n    lines\n  EOT\n").is_err());
}
