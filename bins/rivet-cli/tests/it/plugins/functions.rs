//! Requirements, and calls of functions.

use serde_json::json;

use super::{compile, eval, host_with, rivet, set_site};

#[test]
#[ignore = "needs python3"]
fn a_function_works_in_code_templates_modules_and_tests() {
    let host = host_with(
        "text",
        r#"module "m" { source = "./modules/m" }
           output "all" { value = [text::rot13(facts.hostname), module.m.x, templatefile("t.tpl", {})] }"#,
    );
    host.write("site/modules/m/main.hcl", r#"output "x" { value = text::rot13(["é1a"]...) }"#);
    host.write("site/t.tpl", "${text::rot13(42)} ${text::rot13(\"Hello\")}");
    let all = json!(["jro-01", "é1n", "42 Uryyb"]);
    assert_eq!(compile(&host).succeeds().json()["outputs"]["all"], all);
    host.write(
        "site/tests/a.hcl",
        "test \"a\" {\n facts = { hostname = \"abc\" }\n assert {\n \
         condition = output.all[0] == text::rot13(\"abc\")\n error_message = \"no\"\n}\n}\n",
    );
    rivet(&host, &["check", "site"]).succeeds();
    rivet(&host, &["test", "site"]).succeeds();
    rivet(&host, &["eval", r#"text::rot13("Uryyb")"#]).succeeds().prints("\"Hello\"");
}

#[test]
#[ignore = "needs python3"]
fn values_cross_unchanged_whatever_their_size() {
    let host = host_with("unruly", "");
    let value =
        r#"{ a = [1, -2.5, null, true, 18446744073709551615], "b\n" = { c = "\"\u0000😀" } }"#;
    eval(&host, &format!("unruly::same({value}) == {value}")).succeeds().prints("true");
    host.write("site/big.txt", "0123456789\n".repeat(100_000));
    eval(&host, r#"unruly::same(file("big.txt")) == file("big.txt")"#).succeeds().prints("true");
    eval(&host, r#"unruly::same([asset("big.txt")])"#).fails_with("holds an asset");
}

#[test]
#[ignore = "needs python3"]
fn one_process_serves_a_compile_and_is_asked_each_thing_once() {
    let host = host_with("unruly", "");
    let answers =
        eval(&host, r#"[for n in [1, 2, 1] : unruly::act("serial", n)]"#).succeeds().json();
    let pid = answers[0].as_str().unwrap().split(':').next().unwrap();
    assert_eq!(answers, json!([1, 2, 1].map(|serial| format!("{pid}:{serial}"))));
}

#[test]
#[ignore = "needs python3"]
fn check_finds_wrong_calls_from_the_lock_alone() {
    let host = host_with("text", "");
    std::fs::remove_file(host.join("plugins/text")).unwrap();
    for (call, why) in [
        ("text::rot31(facts.a)", "did you mean `rot13`?"),
        ("test::rot13(facts.a)", "did you mean `text`?"),
        ("text::rot13(facts.a, 1)", "`text::rot13` takes 1 argument, not 2"),
        ("facts.a ? text::rot13(facts.a) : nope::f()", "the site requires no plugin `nope`"),
        ("text::rot13([1])", "argument 1 of `text::rot13` must be a string, not a list"),
    ] {
        set_site(&host, "text", &format!("output \"x\" {{ value = {call} }}"));
        rivet(&host, &["check", "site"]).fails_with(why).says("main.hcl:4:").says("1 error,");
        rivet(&host, &["release", "publish", "site", "--store", "store"]).fails_with(why);
    }
}

#[test]
#[ignore = "needs python3"]
fn an_unmet_requirement_is_one_clear_error() {
    let host = host_with("text", "");
    let uses = "text_x \"a\" { b = text::rot13(1) }\noutput \"x\" { value = text_x.a.b }";
    for (requirement, why) in [
        (r#"plugin "text" { version = "^1.2" }"#, "`text` ^1.2, and 0.1.0 is approved here"),
        (r#"plugin "text" { version = "new" }"#, "`version` must be a version requirement"),
        (r#"plugin "text" {}"#, "`plugin` needs `version`"),
    ] {
        host.set_site(&format!("rivet {{\n{requirement}\n}}\n{uses}"));
        rivet(&host, &["check", "site"]).fails_with(why).says("1 error,");
    }
    set_site(&host, "text", "rivet {\n plugin \"text\" { version = \"*\" }\n}");
    compile(&host).fails_with("the plugin `text` is required twice");
}

#[test]
#[ignore = "needs python3"]
fn sensitivity_passes_through_a_call_and_hides_what_the_plugin_says() {
    let host = host_with("unruly", "");
    host.write("site/secret.txt", "hunter22");
    let act =
        |how| eval(&host, &format!(r#"unruly::act("{how}", [sensitive(file("secret.txt"))][0])"#));
    act("behave").succeeds().prints("(sensitive)").never_shows("hunter22");
    for how in ["object", "crash", "nonsense"] {
        act(how).fails_with("sensitive").never_shows("hunter22");
    }
}

#[test]
#[ignore = "needs python3"]
fn a_fact_cannot_become_a_path_through_a_plugin() {
    let host = host_with("unruly", "");
    host.write("site/private/key", "k");
    host.write("facts.json", r#"{"role": "private/key"}"#);
    eval(&host, r#"file(unruly::same("private/key"))"#).succeeds();
    eval(&host, "file(unruly::same(facts.role))").fails_with("fact");
}

#[test]
#[ignore = "needs python3"]
fn try_catches_an_objection_and_never_a_fault() {
    let host = host_with("unruly", "");
    eval(&host, r#"unruly::act("object", 1)"#).fails_with("`unruly::act` failed: I object to 1");
    eval(&host, r#"try(unruly::act("object", 1), "caught")"#).succeeds().prints("caught");
    eval(&host, r#"try(unruly::act("crash", 1), "caught")"#).fails_with("plugin-failed");
}
