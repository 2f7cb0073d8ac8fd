//! A host's reading of a plugin's answers: whole runs of the engine, with a real process.
//!
//! An input's first line answers `observe` for one resource, and its second `apply`. In them, `@`
//! stands for a secret that the process has been sent. It logs a line that starts with `!`, and dies.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use rivet_catalog::{Catalog, Digest};
use rivet_diagnostic::harmless;
use rivet_plugin::{Approved, Limits, Lock};
use rivet_resources::{Assets, Context, Journal, Options, Outcome, Report, RunMode, Status};
use rivet_testkit::TestFolder;
use serde_json::{Value, json};

use super::compile::{SECRET, compiled};
use crate::Entry;

/// Behaves, but for the resource `fuzzed`. It only ever prints what it reads from `@LINES@`.
const PLUGIN: &str = r#"#!/bin/sh
exec 3< '@LINES@'
id=0
while read -r request; do
  id=$((id + 1))
  case $request in
    *fuzzed*) IFS= read -r line <&3 ;;
    *observe*first*) line='{"id":'$id',"result":[]}' ;;
    *observe*) line='{"id":'$id',"result":[{"attribute":"to"}]}' ;;
    *) line='{"id":'$id',"result":null}' ;;
  esac
  case $line in
    '!'*) printf '%s\n' "$line" >&2; exit 1 ;;
    *) printf '%s\n' "$line" ;;
  esac
done
"#;

const SITE: &str = r#"
rivet {
  plugin "mail" { version = "1" }
}
mail_alias "first" { key = secret("a") }
mail_alias "fuzzed" {
  to = "root"
  @MORE@
}
mail_alias "dependent" { depends_on = [mail_alias.fuzzed] }
mail_alias "unrelated" {}
"#;

/// The ids of the requests about `fuzzed`, which follow the one about `first`.
const OBSERVE_ID: u64 = 2;
const APPLY_ID: u64 = 3;
/// What is kept of an objection or a log, with room for Rivet's own words.
const MOST_OUTPUT_CHARS: usize = 2100;

pub(super) fn entries() -> Vec<Entry> {
    let host = Rc::new(Host::new());
    let cases = [
        ("apply", RunMode::Apply, ""),
        ("plan", RunMode::DryRun, ""),
        ("apply with a secret", RunMode::Apply, r#"key = secret("a")"#),
        ("plan with a secret", RunMode::DryRun, r#"key = secret("a")"#),
    ];
    let entry = |(name, mode, more)| {
        let catalog = compiled(&SITE.replace("@MORE@", more), &*host.plugins);
        let (host, catalog) = (Rc::clone(&host), catalog.expect("the site compiles"));
        Entry::new(name, seeds(), move |input| check(&host, &catalog, mode, input))
    };
    cases.map(entry).into()
}

fn seeds() -> Vec<String> {
    let changes = json!([
        {"attribute": "to", "from": ["a", 1.5, {"b": null}], "to": "root\u{1b}"},
        {"attribute": "key", "from": "a\nb\n", "to": "a\n@\n"},
        {"attribute": "@", "to": "@"},
        {"attribute": "content", "from": true},
    ]);
    let found = json!({"id": OBSERVE_ID, "result": changes});
    vec![
        json!({"id": OBSERVE_ID, "result": []}).to_string(),
        json!({"id": OBSERVE_ID, "attribute": "key", "error": "@ is weak"}).to_string(),
        json!({"id": OBSERVE_ID, "error": "long @ ".repeat(130)}).to_string(),
        format!("{found}\n{}", json!({"id": APPLY_ID, "result": null})),
        format!("{found}\n{}", json!({"id": APPLY_ID, "error": "cannot set @"})),
        json!({"id": OBSERVE_ID, "result": [["to", "@"], "@"]}).to_string(),
        json!([OBSERVE_ID, [], null, null]).to_string(),
        format!("{found}\n!panicked at @"),
    ]
}

/// Runs `catalog` with the answers in `input`, and says whether the host accepted them.
fn check(host: &Host, catalog: &Catalog, mode: RunMode, input: &[u8]) -> bool {
    // The shell drops a NUL, and to `Value` a key that starts so is not a key.
    if input.contains(&0) || String::from_utf8_lossy(input).contains("$serde_json") {
        return false;
    }
    let input = input.split(|byte| *byte == b'@').collect::<Vec<_>>().join(SECRET.as_bytes());
    let mut lines = input.split(|byte| *byte == b'\n');
    let lines = [(); 2].map(|()| lines.next().unwrap_or_default());
    let report = host.run(catalog, mode, lines);

    let [first, fuzzed, dependent, unrelated] = &report.resources[..] else { panic!("{report:?}") };
    assert_eq!(fuzzed.address, "mail_alias.fuzzed");
    let failed = fuzzed.status == Status::Failed;
    assert_eq!(
        [first.status, dependent.status, unrelated.status],
        [
            Status::Unchanged,
            if failed { Status::Skipped } else { Status::Changed },
            Status::Changed
        ],
        "an answer reached another resource: {report:?}"
    );
    assert_eq!(report.succeeded(), !failed, "{report:?}");

    let promised = promised_changes(lines, mode);
    if failed {
        // A line in any other form may repeat a member, which `Value` would not tell.
        assert!(promised.is_none() || !lines.iter().all(|it| is_canonical(it)), "{fuzzed:?}");
    } else {
        assert_eq!(promised, Some(fuzzed.changes.len()), "a wrong answer was taken: {fuzzed:?}");
        assert_eq!(fuzzed.status == Status::Unchanged, promised == Some(0));
    }
    can_be_shown(fuzzed);
    keeps_the_secret(report, catalog.resources()[1].is_sensitive());
    !failed
}

/// How many changes the manual's account of the protocol finds, if the answers keep to it.
fn promised_changes([observed, applied]: [&[u8]; 2], mode: RunMode) -> Option<usize> {
    let has_only = |value: &Value, names: &[&str]| {
        value.as_object().is_some_and(|all| all.keys().all(|name| names.contains(&name.as_str())))
    };
    let result = |line, id: u64| {
        let answer: Value = serde_json::from_slice(line).ok()?;
        let is_result = has_only(&answer, &["id", "result", "error", "attribute"])
            && answer["id"] == id
            && answer["error"].is_null()
            && matches!(answer["attribute"], Value::Null | Value::String(_));
        answer.get("result").filter(|_| is_result).cloned()
    };
    let is_change = |it| has_only(it, &["attribute", "from", "to"]) && it["attribute"].is_string();
    let changes = result(observed, OBSERVE_ID)?;
    let count = changes.as_array().filter(|all| all.iter().all(is_change))?.len();
    (count == 0 || mode == RunMode::DryRun || result(applied, APPLY_ID)?.is_null()).then_some(count)
}

fn is_canonical(line: &[u8]) -> bool {
    serde_json::from_slice::<Value>(line).is_ok_and(|it| it.to_string().as_bytes() == line)
}

/// A terminal obeys nothing in it, each change is one line, and an error is short.
fn can_be_shown(outcome: &Outcome) {
    let is_harmless = |text: &str| text.split('\t').all(|part| harmless(part) == part);
    for change in &outcome.changes {
        let line = change.to_string();
        assert!(is_harmless(&line) && !line.contains('\n'), "not one line: {line:?}");
        assert!(change.diff.as_deref().is_none_or(is_harmless), "{change:?}");
    }
    let Some(error) = &outcome.error else { return };
    for text in std::iter::once(&error.message).chain(&error.output) {
        assert!(is_harmless(text), "a terminal would obey {text:?}");
        let escapes = text.matches('\\').count() * r"\u{2066}".len();
        assert!(text.chars().count() <= MOST_OUTPUT_CHARS + escapes, "too long: {text}");
    }
}

/// The secret shows only where the manual tells a plugin not to put it: in the changes of other
/// attributes.
fn keeps_the_secret(mut report: Report, has_secret: bool) {
    let changes = &mut report.resources[1].changes;
    changes.retain(|it| has_secret && !matches!(it.attribute.as_str(), "name" | "to"));
    let rest = format!("{report:?}");
    assert!(!rest.contains(SECRET), "a leak: {rest}");
}

/// A host on which the plugin is approved.
struct Host {
    folder: TestFolder,
    plugins: Arc<Approved>,
    lines: File,
}

impl Host {
    fn new() -> Self {
        let folder = TestFolder::new();
        let (lines, lock) = (folder.join("lines"), folder.join("lock.json"));
        let program = PLUGIN.replace("@LINES@", &lines.to_string_lossy().replace('\'', r"'\''"));
        let definition = json!({"protocol": 1, "name": "mail", "version": "1.0.0", "resources": {
            "alias": {"attributes": {"to": {}, "key": {}}},
        }});
        let entry = rivet_plugin::Entry {
            path: folder.write("plugin", &program),
            digest: Digest::of(&program),
            limits: Limits::default(),
            definition: serde_json::from_value(definition).expect("it is a definition"),
        };
        Lock::update(&lock, |lock| Ok(lock.plugins.insert("mail".into(), entry)))
            .expect("the folder is private");
        let lines = File::create(lines).expect("the folder is writable");
        Self { plugins: Approved::lazy(Some(&lock)), lines, folder }
    }

    fn run(&self, catalog: &Catalog, mode: RunMode, [observed, applied]: [&[u8]; 2]) -> Report {
        // What is left of a longer input is never read, and truncating would wait for the disk.
        let lines = [observed, b"\n", applied, b"\n"].concat();
        self.lines.write_all_at(&lines, 0).expect("the file is writable");
        let context = Context {
            assets: &Unused,
            plugins: &self.plugins,
            journal: &mut Unused,
            events: &(),
            stop: &AtomicBool::new(false),
            state_dir: self.folder.path(),
        };
        rivet_resources::run(catalog, &Options { mode, ..Options::default() }, context)
            .expect("the plugin is approved")
    }
}

/// The site has no asset and no refresh.
struct Unused;

impl Assets for Unused {
    fn open(&self, _: &Digest) -> io::Result<File> {
        Err(io::ErrorKind::NotFound.into())
    }
}

impl Journal for Unused {
    fn owed(&self) -> Vec<String> {
        Vec::new()
    }

    fn owe(&mut self, keys: &[&str]) -> io::Result<()> {
        panic!("an answer made {keys:?} owed")
    }

    fn settle(&mut self, key: &str) -> io::Result<()> {
        panic!("an answer settled {key}")
    }
}
