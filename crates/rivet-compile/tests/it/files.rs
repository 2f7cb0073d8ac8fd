//! The functions that read a site's files, and the rules on their paths.

use serde_json::json;

use crate::support::{Site, site};

fn evaluating(expression: &str) -> Site {
    site("module \"m\" { source = \"./modules/m\" }\noutput \"x\" { value = module.m.x }")
        .module("m", &format!("output \"x\" {{ value = {expression} }}"))
        .file("modules/m/a.txt", "near\r\n")
        .file("modules/m/sub/b.txt", "b")
        .file("modules/m/outer.tpl", "${n}:${templatefile(\"sub/inner.tpl\", { m = n + 1 })}")
        .file("modules/m/sub/inner.tpl", "${m}:${file(\"a.txt\")}:${environment}:${facts.name}")
        .file("a.txt", "root")
        .file("data/common.yaml", "users: [a]\nweb: {port: 80, tls: true}\n")
        .file("data/debian.json", "\u{feff}{\"users\": [\"b\"], \"web\": {\"tls\": null}}")
        .file("data/empty.yaml", "# nothing yet\n")
        .facts(json!({"name": "debian", "slash": "sub/b", "dots": "..", "glob": "*", "coded": "c3ViL2I=", "list": ["sub", "b"]}))
}

#[test]
fn paths_start_at_the_module_or_the_root() {
    for (expression, value) in [
        (
            "[file(\"a.txt\"), file(\"/a.txt\"), fileexists(\"./sub/b.txt\"), fileexists(\"sub\")]",
            json!(["near\r\n", "root", true, false]),
        ),
        (
            "[fileset(\".\", \"*.txt\"), fileset(\"\", \"**/*.txt\"), fileset(\"/data\", \"*.{json,toml}\")]",
            json!([["a.txt"], ["a.txt", "sub/b.txt"], ["debian.json"]]),
        ),
        ("templatefile(\"outer.tpl\", { n = 1 })", json!("1:2:near\r\n:production:debian")),
        ("jsondecode(file(\"/data/${facts.name}.json\")).users", json!(["b"])),
        ("file(\"sub/${replace(facts.slash, \"sub/\", \"\")}.txt\")", json!("b")),
        ("file(format(\"%s/b.txt\", facts.list[0]))", json!("b")),
        ("file({ debian = \"sub/b.txt\" }[facts.name])", json!("b")),
    ] {
        assert_eq!(evaluating(expression).json()["outputs"]["x"], value, "{expression}");
    }
}

#[test]
fn no_fact_can_shape_a_path() {
    for expression in [
        "file(\"${facts.slash}.txt\")",
        "file(format(\"%s.txt\", lower(facts.slash)))",
        "file(\"${base64decode(facts.coded)}.txt\")",
        "file([for name in [facts.slash] : \"${name}.txt\"][0])",
        "[for n in [1, 2] : [for name in [facts.slash] : n == 1 ? name : file(\"${name}.txt\")]]",
        "fileset(\".\", \"${facts.glob}.txt\")",
        "hierarchy([\"/modules/m/${facts.slash}.txt\"])",
        "asset(\"${facts.slash}.txt\")",
        "secret(facts.slash)",
    ] {
        evaluating(expression).fails("invalid-path", "a fact put a `/` or a glob character");
    }
    evaluating("file(\"sub/${facts.dots}/a.txt\")").fails("invalid-path", "`..` segment");
}

#[test]
fn a_hierarchy_merges_the_layers_that_exist() {
    let paths = "[\"/data/common.yaml\", \"/data/gone.yaml\", \"/data/empty.yaml\", \"/data/${facts.name}.json\"]";
    assert_eq!(
        evaluating(&format!("hierarchy({paths})")).json()["outputs"]["x"],
        json!({"users": ["b"], "web": {"port": 80}})
    );
    assert_eq!(
        evaluating(&format!("hierarchy({paths}, {{ union = [\"users\"] }}).users")).json()["outputs"]
            ["x"],
        json!(["a", "b"])
    );
    evaluating(&format!("hierarchy({paths}, {{ required = [\"/data/gone.yaml\"] }})"))
        .fails("missing-file", "data/gone.yaml");
    evaluating(&format!("hierarchy({paths}, {{ unoin = [] }})"))
        .fails("invalid-argument", "not `unoin`");
}

#[test]
fn assets_are_named_by_digest_and_code_and_data_are_never_assets() {
    let catalog = site("file \"f\" {\n path = \"/f\"\n source = asset(\"d/x\")\n}\ndirectory \"d\" {\n path = \"/d\"\n source = asset(\"d\")\n}").file("d/x", "abc").json();
    let blob = json!({"digest": "sha256:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad", "size": 3});
    assert_eq!(catalog["resources"][0]["attributes"]["source"], json!({"file": blob}));
    assert_eq!(
        catalog["resources"][1]["attributes"]["source"],
        json!({"folder": [{"path": "x", "blob": blob, "executable": false}]})
    );
    for expression in ["asset(\"main.hcl\")", "asset(\"/data/common.yaml\")", "asset(\"/modules\")"]
    {
        evaluating(expression).fails("not-an-asset", "never delivered");
    }
}

/// Variables that are written out in the call take a shorter way, on which no map is made of them.
#[test]
fn a_template_means_the_same_however_its_variables_are_given() {
    let facts = json!({"name": "ab", "path": "a/b", "list": ["x", "y/"], "yes": true});
    let templates = [
        "${a}",
        "x${a}y",
        "%{ for k in a }${k},%{ endfor }",
        "%{ if a }1%{ endif }",
        "${a.path}",
        "${environment}",
        "${absent}",
    ];
    let values = [
        "facts.name",
        "facts.path",
        "facts.list",
        "facts.absent",
        "sensitive(facts.name)",
        "sensitive(facts.yes)",
        "[sensitive(\"q\"), facts.name]",
        "file.other",
    ];
    let mut compiled = 0;
    for (template, value) in templates.into_iter().flat_map(|it| values.map(|value| (it, value))) {
        for body in ["path = \"/f\"\ncontent = CALL", "path = \"/f/${CALL}\""] {
            let [written, merged] = ["", "merge"].map(|function| {
                let variables = format!("{function}({{ a = {value}, environment = facts.name }})");
                let body = body.replace("CALL", &format!("templatefile(\"t\", {variables})"));
                let main = format!("file \"f\" {{\n{body}\n}}\nfile \"other\" {{ path = \"/o\" }}");
                match site(&main).file("t", template).facts(facts.clone()).try_compile() {
                    // It covers the edges too, and what is sensitive.
                    Ok(it) => Ok(it.catalog.digest()),
                    Err(errors) => Err(errors.iter().map(|it| it.code).collect::<Vec<_>>()),
                }
            });
            assert_eq!(written, merged, "{template} with {value} in {body}");
            compiled += usize::from(written.is_ok());
        }
    }
    assert!(compiled > 20, "only {compiled} sites compiled");
}
