//! Lowering and evaluation: sites, expressions, templates and the data formats.

use std::sync::Arc;

use rivet_catalog::Catalog;
use rivet_catalog::plugin::{NoPlugins, Plugins};
use rivet_compile::{
    Compiled, Diagnostics, Environment, Extensions, Input, Limits, MemoryTree, Program, Source,
    Value, decode_data_file,
};
use serde_json::json;

use crate::properties::{reaches_a_host, shown};
use crate::{Entry, seeds};

/// In a site's text, this and a path on a line start the next file. The first is `main.hcl`.
const NEXT_FILE: &str = "\n#file ";
/// The value of every secret.
pub(super) const SECRET: &str = "q7zk4wv9xj2m";

pub(super) fn entries() -> Vec<Entry> {
    let data =
        [seeds::texts("docs/examples", ".yaml"), seeds::manual("yaml"), seeds::manual("json")];
    let others = [
        "a: &a {b: [1, 0x1f, 1e3, ~, !!str 2]}\nc:\n  <<: *a\n  ? d\n  : |\n    x\n    y\n",
        "a = 1\nb = [1.5, 'x', 1979-05-27T07:32:00Z]\n[c.d]\ne = {f = true}\n[[g]]\nh = \"\"\"\ni\"\"\"\n",
        "a,b\n1,\"x,\"\"y\"\n",
    ];
    let template = "%{ for k, v in facts.os ~}\n${k} = ${v}\n%{ endfor ~}\n%{ if port > 1 }${name}%{ else }$${x}%{ endif }";
    let templates = seeds::texts("docs/examples", ".tpl").into_iter().chain([template.into()]);
    let host_values = [
        r#"[for n in facts.list : format("%s-%05d", secret("a"), n) if n > facts.number]"#,
        r#"{ (facts.text) = try(tonumber(secret("a")), trusted.claims.role), b = facts.os[*] }"#,
        r#"lookup(facts.os, secret("a"))"#,
        r#"facts.uptime > 1 ? facts.text : lookup(facts, "uptime", 0)"#,
    ];
    vec![
        Entry::text("site", sites(), site),
        Entry::text(
            "expression",
            [seeds::expressions(), host_values.map(Into::into).into()].concat(),
            expression,
        ),
        Entry::text("template", templates, |text| {
            let main = r#"file "a" {
                path = "/a"
                content = templatefile("t", { name = secret("a"), port = 80 })
            }"#;
            compiled(&format!("{main}{NEXT_FILE}t\n{text}"), &NoPlugins).is_some()
        }),
        Entry::text("data", [data.concat(), others.map(Into::into).into()].concat(), data_formats),
    ]
}

/// Sites, each as one text.
pub(super) fn sites() -> Vec<String> {
    let join = |folder| -> String {
        let files = seeds::files(folder, "").into_iter();
        files.map(|(path, text)| format!("{NEXT_FILE}{path}\n{text}")).collect()
    };
    let mut sites = seeds::code();
    sites.extend(
        [
            "bins/rivet-cli/starter",
            "docs/examples/site",
            "fixtures/bench/site",
            "crates/rivet-fuzz/site",
        ]
        .map(join),
    );
    sites
}

/// The catalog of a site's text, if it has one, once every property of a compile is checked.
pub(super) fn compiled(text: &str, plugins: &dyn Plugins) -> Option<Catalog> {
    let program = Program::load_with(tree(text), plugins);
    let program = program.map_err(|mistakes| shown(&mistakes)).ok()?;
    let (Compiled { catalog, reads }, key) = with_host(json!({}), |input| {
        let first = program.compile(input);
        let first = first.map_err(|mistakes| keeps_the_secret(text, &shown(&mistakes))).ok()?;
        let key = first.reads.fingerprint(input);
        Some((first, key))
    })?;
    keeps_the_secret(text, &String::from_utf8_lossy(&catalog.to_redacted_json()));
    reaches_a_host(&catalog);
    // The service's cache asks just this, and the second compile meets what the first one kept.
    with_host(json!({"uptime": 2}), |input| {
        if reads.fingerprint(input) == key {
            let again = program.compile(input).ok().map(|it| it.catalog.digest());
            assert_eq!(again, Some(catalog.digest()), "the same reads gave another outcome");
        }
    });
    Some(catalog)
}

fn site(text: &str) -> bool {
    shown(&Program::check(tree(text)));
    if text.contains("tests/")
        && let Ok(Ok(results)) = Program::load(tree(text)).map(|program| program.test(""))
    {
        results.iter().for_each(|result| drop(shown(&result.failures)));
    }
    compiled(text, &NoPlugins).is_some()
}

/// An expression has one value, in a site and alone.
fn expression(text: &str) -> bool {
    let alone = evaluate(text, json!({}));
    keeps_the_secret(text, &alone.as_ref().map_or_else(|it| shown(it), |it| json!(it).to_string()));
    let Ok(alone) = alone else { return false };
    let site = format!("output \"x\" {{\nvalue = (\n{text}\n)\n}}\n");
    if let Some(catalog) = compiled(&site, &NoPlugins)
        && !text.contains('\r')
        && !text.contains(NEXT_FILE)
    {
        assert_eq!(json!(catalog.outputs()["x"].expose()), json!(alone.expose()));
    }
    true
}

/// Whatever a decoder gives, each encoder that takes it writes text that decodes to the same.
fn data_formats(text: &str) -> bool {
    for name in ["data.yaml", "data.json"] {
        let _ = decode_data_file(&Source::new(name, text)).map_err(|mistake| shown(&[mistake]));
    }
    let decode = |format: &str, text: &str| {
        evaluate(&format!("{format}decode(facts.text)"), json!({"text": text}))
            .map(|value| json!(value))
            .map_err(|mistakes| (mistakes[0].code, shown(&mistakes)))
    };
    let mut accepted = false;
    for value in ["json", "yaml", "toml", "csv"].iter().filter_map(|it| decode(it, text).ok()) {
        accepted = true;
        let encode = |format| evaluate(&format!("{format}encode(facts.v)"), json!({"v": value}));
        let _ = encode("ini").map_err(|mistakes| shown(&mistakes));
        // TOML leaves nulls out.
        let formats = if value.to_string().contains("null") { 2 } else { 3 };
        for format in &["json", "yaml", "toml"][..formats] {
            let Ok(written) = encode(format) else { continue };
            let written = written.as_str().expect("an encoder gives text");
            match decode(format, written) {
                Ok(read) => assert_eq!(read, value, "{format} {written:?} reads as another value"),
                Err((_, why)) => assert!(why.contains("limit"), "{format} {written:?}: {why}"),
            }
        }
    }
    accepted
}

fn evaluate(expression: &str, facts: serde_json::Value) -> Result<Value, Diagnostics> {
    thread_local! {
        static EMPTY: Program = Program::load(tree("")).expect("an empty site loads");
    }
    let source = Source::new("expression", expression);
    with_host(facts, |input| EMPTY.with(|program| program.evaluate(&source, input)))
}

fn keeps_the_secret(site: &str, output: &str) {
    // libFuzzer sees what is compared, and so learns to write it.
    let may_show = site.contains("nonsensitive") || site.contains(SECRET);
    assert!(may_show || !output.contains(SECRET), "a leak: {output}");
}

fn tree(text: &str) -> Arc<MemoryTree> {
    let text = format!("main.hcl\n{text}");
    let files = text.split(NEXT_FILE).filter_map(|file| file.split_once('\n'));
    // No folder or release has any other path.
    let is_path = |path: &str| path.split('/').all(|name| !matches!(name, "" | "." | ".."));
    Arc::new(files.filter(|(path, _)| is_path(path)).collect())
}

/// Calls `work` for a host with some facts of each kind, and `more`.
fn with_host<T>(more: serde_json::Value, work: impl FnOnce(&Input<'_>) -> T) -> T {
    struct Secrets;
    impl Extensions for Secrets {
        fn secret(&self, _: &str) -> Result<Arc<str>, String> {
            Ok(SECRET.into())
        }
    }
    let mut facts = json!({
        "host": {"name": "web-01", "fqdn": "web-01.example.com"},
        "os": {"family": "debian", "id": "debian", "version": "12"},
        "text": "a/../é *", "number": 2, "list": [1, 2, 3], "uptime": 1,
    });
    for (name, value) in more.as_object().into_iter().flatten() {
        facts[name] = value.clone();
    }
    let trusted = Value::from(&json!({"node": "web-01", "claims": {"role": "web"}}));
    let (environment, facts) = (Environment::default(), Value::from(&facts));
    work(&Input {
        trusted: Some(&trusted),
        extensions: &Secrets,
        limits: Limits { steps: 200_000, memory: 8 << 20, ..Limits::default() },
        ..Input::new(&environment, &facts)
    })
}
