//! A mistake in layered data names the file and the key that gave the value.

use crate::support::site;

const COMMON: &str = "
app: {workers: 4, mode: '0644', enabled: true, users: [a], limits: {files: 1}}
other: {mode: 0644}
base: &base {port: none}
copy: *base
";
const WEB: &str =
    r#"{"app": {"workers": "many", "mode": 644, "enabled": 1, "users": [["b"]], "limts": {}}}"#;

/// The notes about data of the one mistake in `main`.
#[track_caller]
fn notes(paths: &str, main: &str) -> Vec<String> {
    let data = format!("locals {{ data = hierarchy({paths}, {{ union = [\"app.users\"] }}) }}\n");
    let errors = site(&(data + main))
        .file("data/common.yaml", COMMON)
        .file("data/web.json", WEB)
        .module(
            "m",
            "variable \"app\" { type = object({ mode = number }) }\n\
                      file \"f\" {\n path = \"/f\"\n mode = var.app.mode\n}",
        )
        .errors();
    assert_eq!(errors.len(), 1, "{errors}");
    errors[0].notes.clone()
}

fn output(constraint: &str, value: &str) -> String {
    format!("output \"x\" {{\n type = {constraint}\n value = {value}\n}}")
}

const PATHS: &str = r#"["/data/common.yaml", "/data/web.json"]"#;

#[test]
fn each_use_of_a_wrong_value_names_its_file_and_key() {
    let file = |argument: &str| format!("file \"f\" {{\n path = \"/f\"\n {argument}\n}}");
    let app = "object({ workers = any, mode = any, enabled = any, users = any, limits = any })";
    let module = "module \"m\" {\n source = \"./modules/m\"\n app = local.data.other\n}";
    for (main, key, layer) in [
        (output("number", "local.data.app.workers"), "app.workers", "web.json"),
        (output("list(string)", "local.data.app.users"), "app.users[0]", "web.json"),
        (output(app, "local.data.app"), "app.limts", "web.json"),
        (
            output("object({ a = any, files = any })", "local.data.app.limits"),
            "app.limits",
            "common.yaml",
        ),
        (output("map(number)", "local.data.copy"), "copy", "common.yaml"),
        (output("any", "local.data.app.workers + 1"), "app.workers", "web.json"),
        (output("any", "!local.data.app.enabled"), "app.enabled", "web.json"),
        (output("any", "keys(local.data.app.mode)"), "app.mode", "web.json"),
        (output("any", "local.data.app.workers.most"), "app.workers", "web.json"),
        (output("any", "\"n=${local.data.app.limts}\""), "app.limts", "web.json"),
        (output("any", "local.data.app.enabled ? 1 : 2"), "app.enabled", "web.json"),
        (output("any", "[for n in local.data.app.mode : n]"), "app.mode", "web.json"),
        (file("mode = local.data.app.mode"), "app.mode", "web.json"),
        (file("mode = local.data.other.mode"), "other.mode", "common.yaml"),
        (file("when = local.data.app.enabled"), "app.enabled", "web.json"),
        (file("for_each = local.data.app.workers"), "app.workers", "web.json"),
        (module.into(), "other.mode", "common.yaml"),
    ] {
        assert_eq!(notes(PATHS, &main), [format!("`{key}` is last set in data/{layer}")], "{main}");
    }
}

#[test]
fn no_file_is_named_for_a_value_that_is_computed_equal_or_sensitive() {
    for (paths, main) in [
        (PATHS, output("number", "upper(local.data.app.workers)")),
        (PATHS, output("list(any)", "local.data.app.enabled == 1 ? 644 : 0")),
        (PATHS, output("map(number)", "sensitive(local.data.app)")),
        (&format!("sensitive({PATHS})"), output("number", "local.data.app.workers")),
    ] {
        assert_eq!(notes(paths, &main), [""; 0], "{main}");
    }
}
