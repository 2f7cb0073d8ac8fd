//! The reference pages are made from the code, and the examples in the docs work.

use std::{fmt::Write, fs, path::PathBuf, sync::Arc};

use rivet_catalog::{
    FolderTree,
    schema::{IdentityRule, Schema},
};
use rivet_compile::{Program, format_source, function_reference};

use crate::support::{evaluate, site};

const NOTICE: &str = "<!-- Made from the code by `RIVET_UPDATE_DOCS=1 cargo test -p rivet-compile documentation`. -->";

fn docs(path: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../../docs").join(path)
}

#[track_caller]
fn assert_current(page: &str, text: &str) {
    if std::env::var_os("RIVET_UPDATE_DOCS").is_some() {
        fs::write(docs(page), text).unwrap();
    }
    assert!(
        fs::read_to_string(docs(page)).unwrap() == text,
        "docs/{page} is out of date: {NOTICE}"
    );
}

fn cell(text: &str) -> String {
    text.lines().map(str::trim).collect::<Vec<_>>().join(" ").trim().replace('|', r"\|")
}

#[test]
fn the_function_reference_is_current() {
    let mut page = format!(
        "{NOTICE}\n\n# Functions\n\nA function that OpenTofu has too behaves as it does there, apart from \
         [these differences](language.md#differences-from-opentofu).\n`?` marks an optional argument, and `...` any \
         number of them. A result is sensitive if it was computed from a sensitive value.\n"
    );
    let mut functions: Vec<_> = function_reference().collect();
    for group in functions.chunk_by_mut(|a, b| a.group == b.group) {
        group.sort_by_key(|function| function.name);
        let (heading, rule) =
            if group[0].example.is_some() { (" Example |", " --- |") } else { ("", "") };
        writeln!(
            page,
            "\n## {}\n\n| Function | Gives |{heading}\n| --- | --- |{rule}",
            group[0].group
        )
        .unwrap();
        for function in group {
            let shown =
                |call| format!(" {} |", cell(&format!("`{call}` → `{}`", evaluate(call).unwrap())));
            let example = function.example.map(shown).unwrap_or_default();
            writeln!(page, "| `{}` | {} |{example}", function.signature, cell(function.summary))
                .unwrap();
        }
    }
    assert_current("functions.md", &page);
}

#[test]
fn the_resource_reference_is_current() {
    let links: Vec<_> =
        Schema::all().iter().map(|schema| format!("[`{0}`](#{0})", schema.name)).collect();
    let mut page = format!(
        "{NOTICE}\n\n# Resource types\n\n{}\n\nAn attribute that is left out and has no default is left alone on the \
         host. Only those marked † may hold a\n[sensitive value](language.md#sensitive-values). Every type also takes \
         [`for_each`, `when`, the edges and the rest](language.md#resources).\n",
        links.join(", ")
    );
    for schema in Schema::all() {
        let identity = match schema.identity {
            IdentityRule::SharedPath => "`path`, among files, directories and links".into(),
            IdentityRule::First => format!("`{}`", schema.attributes[0].name),
            IdentityRule::Line => "`path`, and `match` or else `line`".into(),
            IdentityRule::Block => "`path` and `marker`".into(),
            IdentityRule::SshKey => "`user` and `key`".into(),
            IdentityRule::Origin => "the block that declares it".into(),
        };
        writeln!(page, "\n## {}\n\n{}\n\nIdentity: {identity}.\n", schema.name, cell(schema.doc))
            .unwrap();
        writeln!(page, "| Attribute | Takes | Default | Meaning |\n| --- | --- | --- | --- |")
            .unwrap();
        for attribute in schema.attributes {
            let default = match attribute.default() {
                Some(default) => format!("`{default}`"),
                None if attribute.name == "name" => "the key or label".into(),
                None if attribute.required => "required".into(),
                None => String::new(),
            };
            let (name, mark) = (attribute.name, if attribute.content { " †" } else { "" });
            writeln!(
                page,
                "| `{name}`{mark} | {} | {default} | {} |",
                cell(&attribute.kind.describe()),
                cell(attribute.doc)
            )
            .unwrap();
        }
    }
    assert_current("resources.md", &page);
}

#[test]
fn the_example_site_is_checked_formatted_and_tested() {
    let root = docs("examples/site");
    let tree = Arc::new(FolderTree::open(&root).unwrap());
    assert_eq!(Program::check(tree.clone()).to_string(), "");
    let files = Program::code_files(tree.clone());
    assert!(files.len() > 5);
    for file in files {
        let text = fs::read_to_string(root.join(&file)).unwrap();
        assert_eq!(format_source(&file, text.as_bytes()).unwrap(), text, "{file} is not formatted");
    }
    let results = Program::load(tree).unwrap().test("").unwrap();
    assert!(results.len() > 5);
    for result in results {
        assert!(result.passed(), "{}: {}", result.name, result.failures);
    }
}

/// Blocks marked `hcl` are whole sites. Those marked `terraform` are excerpts.
#[test]
fn the_guides_examples_compile() {
    let guide = fs::read_to_string(docs("language.md")).unwrap();
    let examples: Vec<_> =
        guide.split("```hcl\n").skip(1).map(|rest| rest.split("```").next().unwrap()).collect();
    assert!(examples.len() >= 3);
    let facts = serde_json::json!({ "host": { "name": "a" }, "cpu": { "count": 2 }, "os": { "family": "debian" } });
    for example in examples {
        assert_eq!(format_source("example", example.as_bytes()).unwrap(), example);
        site(example).facts(facts.clone()).catalog();
    }
}
