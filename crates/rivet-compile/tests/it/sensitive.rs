//! Sensitive values reach the host and nothing else.

use serde_json::json;

use crate::support::{Site, site};

/// A site in which `local.s` is sensitive, and is spelt nowhere in the source.
fn with_secret(main: &str) -> Site {
    site(&format!("locals {{ s = sensitive(facts.s) }}\n{main}"))
        .file("t", "%{ for v in list }${v}%{ endfor }")
        .facts(json!({"s": "hunter2"}))
}

#[test]
fn all_that_is_computed_from_a_sensitive_value_is_sensitive() {
    for expression in [
        "\"a${local.s}\"",
        "upper(local.s)",
        "length(local.s) + 1",
        "local.s == \"x\" ? \"a\" : \"b\"",
        "\"%{ if local.s != \"\" }a%{ endif }\"",
        "jsonencode({ a = [local.s] })",
        "keys({ (local.s) = 1 })[0]",
        "[for k, v in { for x in [local.s] : x => 1 } : k][0]",
        "{ hunter2 = \"found\" }[local.s]",
        "join(\"\", [for c in [\"h\", \"x\"] : c if startswith(local.s, c)])",
        "merge({ a = 1 }, sensitive({ b = 2 })).b",
        "flatten([sensitive([\"a\"])])[0]",
        "(sensitive([{ a = 1 }])[*].a)[0]",
        "templatefile(\"t\", { list = [local.s] })",
        "templatefile(\"t\", sensitive({ list = [\"a\"] }))",
        "format(\"%s\", sensitive([\"a\"])...)",
        "file.secret.content",
    ] {
        let main = format!(
            "file \"f\" {{\n path = \"/f\"\n content = {expression}\n}}\nfile \"secret\" {{\n path = \"/s\"\n content = local.s\n}}"
        );
        let catalog = with_secret(&main).catalog();
        assert!(
            catalog.resources().iter().all(|it| it.is_sensitive_attribute("content")),
            "{expression}"
        );
        let shown =
            format!("{}{catalog:?}", String::from_utf8(catalog.to_redacted_json()).unwrap());
        assert!(!shown.to_lowercase().contains("hunter2"), "{shown}");
    }
}

#[test]
fn a_neighbour_of_a_sensitive_value_is_not_sensitive() {
    let catalog = with_secret(
        "output \"a\" { value = [{ s = local.s, p = 1 }.p, nonsensitive(length(local.s))] }\noutput \"b\" { value = [local.s] }",
    );
    assert_eq!(catalog.json()["outputs"], json!({"a": [1, 7], "b": ["hunter2"]}));
    assert_eq!(catalog.json()["sensitive_outputs"], json!(["b"]));
}

#[test]
fn no_error_shows_a_sensitive_value() {
    let conflict = "file \"a\" {\n path = \"/f\"\n content = local.s\n}\nfile \"b\" {\n path = \"/f\"\n content = \"x\"\n}";
    for main in [
        "locals { x = { hunter1 = 1 }[local.s] }",
        "locals { x = { (local.s) = 1 }.hunter1 }",
        "locals { x = facts[local.s] }",
        "locals { x = tonumber(local.s) }",
        "locals { x = regex(\"(${local.s}\", \"\") }",
        "locals { x = file(local.s) }",
        "locals { x = fail(\"no ${local.s}\") }",
        "locals { x = { for v in [local.s, local.s] : v => 1 } }",
        "locals { x = templatefile(\"t\", { (local.s) = 1 }) }",
        "output \"o\" {\n type = object({ a = any })\n value = { (local.s) = 1 }\n}",
        "output \"o\" {\n type = map(list(any))\n value = { (local.s) = 1 }\n}",
        "package \"p\" { for_each = [local.s] }",
        "package \"p\" { for_each = { (local.s) = 1 } }",
        "package \"p\" { name = local.s }",
        "package \"p\" { tags = [local.s] }",
        "line \"l\" {\n path = \"/f\"\n line = \"\"\n match = \"(${local.s}\"\n}",
        "assert {\n condition = false\n error_message = local.s\n}",
        conflict,
        // The source line is shown, so a literal that is declared sensitive is masked in it.
        "locals { x = sensitive(\"hunter2\") + 1 }",
        "variable \"v\" {\n type = number\n sensitive = true\n default = \"hunter2\"\n}",
        "file \"f\" {\n path = \"/f\"\n sensitive = true\n content = \"hunter2 ${facts.gone}\"\n}",
        "user \"u\" { password_hash = \"hunter2:\" }",
        "locals { x = sensitive(\"hunter2\") }\nlocals { x = 1 }",
        "fiel \"f\" { content = sensitive(\"hunter2\") }",
        "variable \"v\" {\n validation {\n condition = sensitive(\"hunter2\") == gone\n error_message = \"\"\n}\n}",
        // And where the file does not parse.
        "locals { x = sensitive(\"hunter2\" }",
        "locals { x = sensitive(\"hunter2) }",
        "locals { x = sensitive('hunter2') }",
        "locals { x = sensitive(\"a\"hunter2\"b\") }",
        "user \"u\" {\n password_hash = \"hunter2\\q\"\n}",
        "file \"f\" {\n content = <<-EOT\n hunter2 ${\n EOT\n sensitive = true\n}",
        "module \"m\" {\n password = \"hunter2\",\n}",
    ] {
        let errors = with_secret(main).errors();
        assert!(!format!("{errors}{}", errors.to_json()).contains("hunter2"), "{errors}");
    }
}

#[test]
fn a_mistake_in_a_test_shows_none_of_its_secrets() {
    for secrets in [r#"{ a = "hunter2", b = gone }"#, r#"{ a = "hunter2" b }"#] {
        let test = format!("test \"t\" {{\n secrets = {secrets}\n expect_error = \"x\"\n}}\n");
        let errors = rivet_compile::Program::check(site("").file("tests/t.hcl", &test).tree());
        let shown = errors.to_string();
        assert!(shown.contains("secrets = {") && !shown.contains("hunter2"), "{shown}");
    }
}

#[test]
fn a_misspelt_argument_for_a_sensitive_variable_is_masked() {
    let errors = site("module \"m\" {\n source = \"./modules/m\"\n pasword = \"hunter2\"\n}\n")
        .module("m", "variable \"password\" { sensitive = true }")
        .errors()
        .to_string();
    assert!(errors.contains("pasword = \"*******\""), "{errors}");
}
