//! Variables, locals, modules, outputs, `for_each` and `when`.

use rivet_compile::{Environment, Input, Program, Value};
use serde_json::json;

use crate::support::site;

#[test]
fn values_flow_through_variables_locals_and_outputs_in_any_order() {
    let catalog = site(
        r#"
        output "url" { value = module.web.url }
        module "web" {
          source = "./modules/web"
          port   = local.port
        }
        locals {
          port = "${local.base}0"
          base = facts.base
        }"#,
    )
    .module(
        "web",
        r#"
        variable "port" { type = number }
        variable "scheme" { default = "http" }
        output "url" { value = [var.scheme, var.port, environment] }"#,
    )
    .facts(json!({"base": 8}));
    assert_eq!(catalog.json()["outputs"]["url"], json!(["http", 80, "production"]));
}

#[test]
fn two_modules_may_feed_each_other_while_no_value_needs_itself() {
    let main = |b_input: &str| {
        let calls = format!(
            "module \"a\" {{\n source = \"./modules/m\"\n in = module.b.echo\n}}\nmodule \"b\" {{\n source = \"./modules/m\"\n in = {b_input}\n}}\n"
        );
        site(&(calls + "output \"x\" { value = module.a.echo }"))
            .module("m", "variable \"in\" {}\noutput \"fixed\" { value = 7 }\noutput \"echo\" { value = var.in }")
    };
    assert_eq!(main("module.a.fixed").json()["outputs"]["x"], 7);
    main("module.a.echo").fails("cycle", "module.a.var.in -> module.b.output.echo -> module.b.var.in -> module.a.output.echo -> module.a.var.in");
}

#[test]
fn a_cycle_of_locals_is_shown() {
    site("locals {\n a = local.b\n b = [local.c]\n c = local.a\n}")
        .fails("cycle", "local.a -> local.b -> local.c -> local.a");
}

#[test]
fn objects_fill_optional_fields_and_refuse_unknown_keys() {
    let with = |value: &str| {
        site(&format!("module \"m\" {{\n source = \"./modules/m\"\n sites = {value}\n}}\noutput \"x\" {{ value = module.m.x }}")).module(
            "m",
            r#"variable "sites" { type = map(object({ port = optional(number, 80), names = set(string), root = optional(string) })) }
               output "x" { value = var.sites }"#,
        )
    };
    assert_eq!(
        with(r#"{ a = { names = ["z", 1, "z"] } }"#).json()["outputs"]["x"],
        json!({"a": {"names": ["1", "z"], "port": 80, "root": null}})
    );
    with("{ a = { names = [], prot = 1 } }").fails("type-mismatch", "did you mean `port`?");
    with("{ a = { names = [[]] } }")
        .fails("type-mismatch", r#"`var.sites["a"].names[0]` must be a string, not a list"#);
    with("{ a = {} }").fails("type-mismatch", "lacks the key `names`");
    with("null").fails("missing-variable", "`sites` needs a value");
}

#[test]
fn a_failed_validation_is_the_only_error_about_its_variable() {
    site("module \"m\" {\n source = \"./modules/m\"\n port = 70000\n}")
        .module("m", "variable \"port\" {\n validation {\n condition = var.port < 65536\n error_message = \"Not a port.\"\n }\n}\nlocals { x = [][var.port] }")
        .fails("validation-failed", "Not a port.");
}

#[test]
fn for_each_keeps_a_lists_order_and_names_default_to_the_key_or_label() {
    let catalog = site("package \"all\" { for_each = [\"zsh\", \"git\"] }\npackage \"curl\" {}");
    assert_eq!(catalog.order(), [r#"package.all["zsh"]"#, r#"package.all["git"]"#, "package.curl"]);
    assert_eq!(
        catalog.json()["resources"][0]["attributes"],
        json!({"name": "zsh", "ensure": "present"})
    );
    assert_eq!(catalog.json()["resources"][2]["attributes"]["name"], "curl");
    site("package \"all\" { for_each = [\"a\", \"a\"] }").fails("duplicate-key", "`a` is repeated");
    site("package \"all\" { for_each = [1] }").fails("type-mismatch", "must hold strings");
}

#[test]
fn when_is_judged_for_each_instance_and_leaves_the_rest_unevaluated() {
    let catalog = site(
        r#"
        file "f" {
          for_each = { a = "/a", b = null }
          when     = each.value != null
          path     = "${each.value}.conf"
        }
        module "m" {
          source = "./modules/m"
          when   = false
          in     = facts.missing
        }
        output "x" { value = [try(file.f["b"].path, "none"), try(module.m.out, "none"), file.f["a"].path, file.f["a"].mode] }"#,
    )
    .module("m", "variable \"in\" {}\noutput \"out\" { value = trusted.node }");
    assert_eq!(catalog.order(), [r#"file.f["a"]"#]);
    assert_eq!(catalog.json()["outputs"]["x"], json!(["none", "none", "/a.conf", null]));
}

#[test]
fn tags_and_noop_are_inherited() {
    let catalog =
        site("module \"m\" {\n source = \"./modules/m\"\n tags = [\"web\"]\n noop = true\n}")
            .module("m", "package \"git\" { tags = [\"base\", \"web\"] }");
    let resource = &catalog.json()["resources"][0];
    assert_eq!((&resource["tags"], &resource["noop"]), (&json!(["base", "web"]), &json!(true)));
}

#[test]
fn every_independent_mistake_is_reported_once() {
    let errors = site(
        r#"
        locals {
          a = facts.nope
          b = local.a + 1
        }
        file "f" {
          for_each = ["x", "y"]
          path     = "relative"
          mode     = 644
          content  = local.b
        }"#,
    )
    .errors();
    assert_eq!(
        errors.iter().map(|it| it.code).collect::<Vec<_>>(),
        ["missing-fact", "invalid-value", "invalid-value"],
        "{errors}"
    );
    assert!(errors.to_string().contains("quoted octal"), "{errors}");
}

#[test]
fn root_variables_are_text_unless_their_type_is_a_collection() {
    let tree = site("variable \"n\" { type = number }\nvariable \"l\" { type = list(string) }\nvariable \"s\" {}\noutput \"x\" { value = [var.n, var.l, var.s] }").tree();
    let (program, environment, facts) =
        (Program::load(tree).unwrap(), Environment::default(), Value::default());
    let compile = |variables: &[(&str, &str)]| {
        let variables: Vec<_> =
            variables.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
        program.compile(&Input { variables: &variables, ..Input::new(&environment, &facts) })
    };
    let catalog = compile(&[("n", "3"), ("l", "[\"a\"]"), ("s", "[1]")]).unwrap().catalog;
    assert_eq!(
        serde_json::to_value(catalog.outputs()["x"].expose()).unwrap(),
        json!([3, ["a"], "[1]"])
    );
    let errors = compile(&[("n", "3"), ("l", "[]"), ("z", "")]).unwrap_err();
    assert_eq!(
        errors.iter().map(|it| it.code).collect::<Vec<_>>(),
        ["unknown-variable", "missing-variable"]
    );
}

#[test]
fn trusted_cannot_be_hidden_off_the_service_and_claims_can_be_tried_on_it() {
    let in_module = site("output \"x\" { value = true ? \"a\" : try(trusted.claims.role, \"b\") }");
    in_module.fails("trusted-unavailable", "main.hcl:1:39");
    let in_template = site("output \"x\" { value = try(templatefile(\"t\", {}), \"caught\") }")
        .file("t", "${try(trusted.claims.role, \"none\")}!");
    in_template.fails("trusted-unavailable", "t:1:7");
    assert_eq!(in_template.trusted(json!({"claims": {}})).json()["outputs"]["x"], "none!");
    assert_eq!(
        site("output \"x\" { value = facts.trusted }").facts(json!({"trusted": 1})).json()["outputs"]
            ["x"],
        1
    );
}

#[test]
fn check_needs_no_host_and_looks_where_only_some_hosts_go() {
    let site = site(
        r#"
        module "m" {
          source = "./modules/m"
          when   = trusted.claims.role == facts.role
        }
        exec "always" { command = ["true"] }
        file "a" {
          path       = "/a"
          content    = facts.text
          depends_on = [file.b]
        }
        file "b" {
          path       = "/b"
          depends_on = [file.a]
        }"#,
    )
    .module("m", "file \"f\" {\n path = \"/f\"\n mode = 644\n content = templatefile(\"t\", { host = facts.host })\n}")
    .file("modules/m/t", "${hots}")
    .module("unused", "locals { x = file(\"gone\") }")
    .file("data/bad.yaml", "a: 1\na: 2\n");
    let found = Program::check(site.tree());
    let places: Vec<_> = found
        .iter()
        .map(|it| format!("{} {}", it.span().unwrap().source.name(), it.code))
        .collect();
    let wanted = [
        "main.hcl unguarded-exec",
        "main.hcl cycle",
        "modules/m/main.hcl invalid-value",
        "modules/m/t unknown-name",
        "modules/unused/main.hcl missing-file",
    ];
    assert!(places[0].starts_with("data/bad.yaml"), "{found}");
    assert_eq!(places[1..], wanted, "{found}");
}
