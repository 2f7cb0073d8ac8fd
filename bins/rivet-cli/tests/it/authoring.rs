//! The commands that an author uses, from `init` to `graph`.

use std::fs::{self, File};
use std::os::unix::fs::{PermissionsExt, symlink};

use insta::assert_snapshot;
use serde_json::json;

use crate::harness::{Host, Run};

const SECRET_SITE: &str = r#"
directory "app" {
  path = "/etc/app"
}

file "key" {
  for_each = ["a\"b"]
  path     = "/etc/app/key"
  content  = sensitive(join("", ["hunter", 2]))
  notifies = [service.app]
}

service "app" {}

output "key" {
  value = file.key["a\"b"].content
}
"#;

#[test]
fn a_new_site_passes_every_check_and_converges() {
    let host = Host::with_site("");
    host.rivet(&["init", "new"]).ran().succeeds().prints("new/main.hcl");
    host.rivet(&["fmt", "--check", "new"]).ran().succeeds();
    host.rivet(&["check", "--strict", "new"]).ran().succeeds();
    host.rivet(&["test", "new"]).ran().succeeds().prints("1 passed, 0 failed");
    let motd = format!("motd_path={}", host.join("root/motd").display());
    let apply = ["apply", "new", "--state-dir", "state", "--facts-dir", "facts.d", "--var", &motd];
    host.rivet(&apply).ran().changes(1);
    assert!(host.read("root/motd").contains("is a production host"));
}

#[test]
fn init_overwrites_nothing() {
    let host = Host::with_site("# mine");
    host.rivet(&["init", "site"]).ran().fails_with("`site/main.hcl` already exists");
    assert_eq!(host.files("site").into_values().collect::<Vec<_>>(), [b"# mine"]);
}

#[test]
fn fmt_rewrites_code_and_nothing_else() {
    const MESSY: &str = "locals{\na=1\n}";
    const TIDY: &str = "locals {\n  a = 1\n}\n";
    let host = Host::with_site("module \"b\" {\n  source = \"./lib/b\"\n}\n");
    host.write_with_mode("site/lib/b/main.hcl", MESSY, 0o640);
    host.write("site/shared.txt", MESSY);
    symlink("shared.txt", host.join("site/linked.hcl")).unwrap();
    host.write("site/lib/b/files/consul.hcl", MESSY);
    host.write("site/tests/broken.hcl", "test {");

    let checked = host.rivet(&["fmt", "--check", "--json", "site"]).ran().exits(1).json();
    assert_eq!(checked["changed"], json!(["site/lib/b/main.hcl", "site/linked.hcl"]));
    assert_eq!(host.read("site/lib/b/main.hcl"), MESSY);

    host.rivet(&["fmt", "site"]).ran().fails_with("site/tests/broken.hcl:1:6");
    assert_eq!(host.read("site/lib/b/main.hcl"), TIDY);
    assert_eq!(
        host.join("site/lib/b/main.hcl").metadata().unwrap().permissions().mode() & 0o777,
        0o640
    );
    assert!(host.join("site/linked.hcl").is_symlink());
    assert_eq!(host.read("site/shared.txt"), TIDY);
    assert_eq!(host.read("site/lib/b/files/consul.hcl"), MESSY);
    assert_eq!(host.read("site/tests/broken.hcl"), "test {");

    let input = || File::open(host.join("site/lib/b/files/consul.hcl")).unwrap();
    assert_eq!(host.rivet(&["fmt", "-"]).stdin(input()).ran().succeeds().stdout, TIDY);
    host.rivet(&["fmt", "--check", "-"]).stdin(input()).ran().exits(1);
}

#[test]
fn mistakes_are_plain_text_off_a_terminal_and_json_on_request() {
    let host = Host::with_site("output \"a\" {\n  value = uper(\"a\")\n}\n");
    for command in ["check", "test", "compile", "graph"] {
        host.rivet(&[command, "site"]).ran().fails_with("main.hcl:2:11").never_shows("\u{1b}");
        let found = host.rivet(&[command, "site", "--json"]).ran().exits(1).json();
        let mistake = &found["diagnostics"][0];
        assert_eq!(mistake["location"]["start"], json!({ "line": 2, "column": 11 }), "{command}");
        assert_eq!(mistake["help"][0], "did you mean `upper`?", "{command}");
    }
    host.rivet(&["check", "site"]).env("CLICOLOR_FORCE", "1").ran().fails_with("\u{1b}[");
}

#[test]
fn a_warning_fails_only_a_strict_check() {
    let host = Host::with_site("exec \"always\" {\n  command = [\"/bin/true\"]\n}\n");
    host.rivet(&["check", "site"]).ran().succeeds().says("0 errors, 1 warning.");
    host.rivet(&["check", "site", "--strict"]).ran().exits(1);
}

#[test]
fn only_check_and_test_accept_trusted() {
    let host = Host::with_site("output \"node\" {\n  value = try(trusted.node, \"none\")\n}\n");
    host.rivet(&["check", "site"]).ran().succeeds();
    for command in [&["compile", "site"][..], &["graph", "site"], &["eval", "try(trusted, 1)"]] {
        host.rivet(command).ran().fails_with("`trusted` has no value in a local compile");
    }
}

#[test]
fn test_reports_each_verdict() {
    let host = Host::with_site("output \"sum\" {\n  value = 1 + 1\n}\n");
    let test = |sum| {
        format!(
            "test \"is {sum}\" {{\nassert {{\ncondition = output.sum == {sum}\nerror_message = \"Wrong sum.\"\n}}\n}}\n"
        )
    };
    host.write("site/tests/sum.hcl", test(2) + &test(3));
    let ran = host.rivet(&["test", "site"]).ran().fails_with("`output.sum` is 2");
    assert_eq!(ran.stdout, "ok     is 2\nFAILED is 3\n\n1 passed, 1 failed.\n");
    let report = host.rivet(&["test", "site", "--json"]).ran().exits(1).json();
    assert_eq!(report["summary"], json!({ "passed": 1, "failed": 1 }));
    assert_eq!(report["tests"][1]["diagnostics"][0]["message"], "Wrong sum.");
    host.rivet(&["test", "site", "--filter", "is 2"]).ran().succeeds();
    host.rivet(&["test", "site", "--filter", "is 4"]).ran().fails_with("no test has `is 4`");
}

#[test]
fn sensitive_values_are_shown_only_on_request() {
    let host = Host::with_site(SECRET_SITE);
    let eval = ["eval", "values(file.key)[0].content", "--site", "site"];
    for command in [&["compile", "site"][..], &["compile", "site", "--json"], &eval] {
        host.rivet(command).ran().succeeds().prints("(sensitive)").never_shows("hunter2");
        host.rivet(command).arg("--show-sensitive").ran().succeeds().prints("hunter2");
    }
    assert_snapshot!(host.rivet(&["compile", "site"]).ran().succeeds().stdout);
}

#[test]
fn graph_shows_the_order_and_the_edges() {
    let host = Host::with_site(SECRET_SITE);
    assert_snapshot!(host.rivet(&["graph", "site"]).ran().succeeds().stdout);
    let graph = host.rivet(&["graph", "site", "--json"]).ran().succeeds().json();
    assert_eq!(graph["resources"][1]["after"], json!(["directory.app"]));
}

#[test]
fn eval_sees_facts_variables_and_the_root_module() {
    let host =
        Host::with_site("variable \"n\" {\n  type = number\n}\nlocals {\n  twice = 2 * var.n\n}\n");
    host.write("facts.json", r#"{"name": "web-01"}"#);
    let value = |arguments: &[&str]| host.rivet(&["eval"]).args(arguments).ran().succeeds().json();
    assert_eq!(value(&["-1 + 3"]), 2);
    assert_eq!(
        value(&["[facts.name, environment]", "--facts", "facts.json"]),
        json!(["web-01", "production"])
    );
    assert_eq!(value(&["local.twice", "--site", "site", "--var", "n=21"]), 42);
    host.rivet(&["eval", "1 +"]).ran().fails_with("<expression>:1:");
}

#[test]
fn explain_names_the_file_that_won() {
    let host = Host::with_site(
        "locals {\n  data = hierarchy([\"/data/common.yaml\", \"/data/${trusted.role}.yaml\"], { union = [\"list\"] })\n}\n",
    );
    host.write("site/data/common.yaml", "app: {port: 80, a.b: 1}\nlist: [a]\ngone: {deep: 1}\n");
    host.write("site/data/web.yaml", "app: {port: 443}\nlist: [b]\ngone: null\n");
    host.write(
        "site/tests/web.hcl",
        "test \"web\" {\n  trusted = { role = \"web\" }\n  expect_error = \"x\"\n}\n",
    );
    let explain = |key| host.rivet(&["explain", "site", key, "--test", "web"]).ran();
    let keys = ["app.port", "app.a.b", "app", "list", "gone.deep"];
    assert_snapshot!(keys.map(|key| explain(key).succeeds().stdout).join("\n"));
    explain("app.prot").fails_with("did you mean `port`?");
    host.rivet(&["explain", "site", "app.port"]).ran().fails_with("`trusted` has no value");
}

#[test]
fn explain_hides_the_files_that_a_secret_chose() {
    let host = Host::with_site(
        r#"locals { chosen = hierarchy(["/data/${secret("tier")}.yaml"]) }
           output "named" { value = hierarchy(["/data/platinum.yaml"]).seats }"#,
    );
    host.write("site/data/platinum.yaml", "seats: 4711\n");
    host.write("secrets/production/tier", "platinum\n");
    let run = |words: &[&str]| host.rivet(words).args(["--secrets-dir", "secrets"]).ran();
    for words in [&["explain", "site", "seats"][..], &["explain", "site", "seats", "--json"]] {
        run(words).succeeds().prints("(sensitive)").never_shows("platinum").never_shows("4711");
    }
    run(&["explain", "site", "saets"]).exits(1).never_shows("seats");
    run(&["compile", "site"]).succeeds().prints("4711");
}

#[test]
fn completions_and_manual_pages_cover_the_commands() {
    let host = Host::with_site("");
    host.rivet(&["completions", "bash"]).ran().succeeds().prints("--show-sensitive");
    host.rivet(&["man", "pages"]).ran().succeeds();
    let page = fs::read_to_string(host.join("pages/rivet-release-publish.1")).unwrap();
    assert!(page.contains("store"), "{page}");
}
