//! Two declarations of one thing, and fragments.

use serde_json::json;

use crate::support::site;

#[test]
fn r4_declarations_that_agree_become_one_resource_in_either_order() {
    let one = "file \"a\" {\n path = \"/etc//x\"\n mode = \"644\"\n tags = [\"b\"]\n depends_on = [package.p]\n}\n";
    let two = "file \"b\" {\n path = \"/etc/x/\"\n mode = \"0644\"\n content = sensitive(\"s\")\n tags = [\"a\"]\n}\n";
    for main in
        [format!("package \"p\" {{}}\n{one}{two}"), format!("package \"p\" {{}}\n{two}{one}")]
    {
        let catalog = site(&main).json();
        assert_eq!(catalog["resources"].as_array().unwrap().len(), 2);
        let file = &catalog["resources"][1];
        assert_eq!(
            file["attributes"],
            json!({"path": "/etc/x", "ensure": "present", "content": "s", "mode": "0644"})
        );
        assert_eq!(
            (&file["tags"], &file["after"], &file["sensitive"]),
            (&json!(["a", "b"]), &json!([0]), &json!(["content"]))
        );
    }
}

#[test]
fn r4_a_disagreement_shows_both_places() {
    let errors = site("package \"git\" {}")
        .file("other.hcl", "package \"no\" {\n name = \"git\"\n ensure = \"absent\"\n}")
        .errors()
        .to_string();
    for words in ["disagree about `ensure`", "main.hcl:1:1", "other.hcl:3:11"] {
        assert!(errors.contains(words), "{errors}");
    }
    site("file \"a\" { path = \"/x\" }\ndirectory \"b\" { path = \"/x/.\" }")
        .fails("conflict", "both a file and a directory");
}

#[test]
fn the_merged_resource_is_checked_again() {
    site("file \"a\" {\n path = \"/x\"\n content = \"\"\n}\nfile \"b\" {\n path = \"/x\"\n source = asset(\"x\")\n}").file("x", "").fails("invalid-value", "at most one of");
    site("link \"a\" { path = \"/x\" }").fails("missing-attribute", "needs `target`");
    assert_eq!(
        site("link \"a\" { path = \"/x\" }\nlink \"b\" {\n path = \"/x\"\n target = \"y\"\n}")
            .order(),
        ["link.a"]
    );
}

#[test]
fn commands_merge_only_when_one_block_yields_them_alike() {
    let call = |name: &str, word: &str| {
        format!("module \"{name}\" {{\n source = \"./modules/m\"\n word = \"{word}\"\n}}\n")
    };
    let catalog = site(
        &(call("a", "x")
            + &call("b", "x")
            + &call("c", "y")
            + "exec \"e\" { command = [\"echo\", \"x\"] }"),
    )
    .module("m", "variable \"word\" {}\nexec \"e\" { command = [\"echo\", var.word] }");
    assert_eq!(catalog.order(), ["module.a.exec.e", "module.c.exec.e", "exec.e"]);
}

#[test]
fn l1_l2_a_line_is_one_line_and_a_marker_names_one_block() {
    site("line \"l\" {\n path = \"/x\"\n line = \"a\\nb\"\n}")
        .fails("invalid-value", "single line");
    let block = |name: &str| {
        format!("block \"{name}\" {{\n path = \"/x\"\n marker = \"m\"\n content = \"{name}\"\n}}\n")
    };
    site(&(block("one") + &block("two"))).fails("conflict", "block.one");
}

#[test]
fn declarations_that_would_undo_each_other_on_every_run_are_refused() {
    site("file \"f\" {\n path = \"/x\"\n content = \"a\"\n}\nline \"l\" {\n path = \"/x\"\n line = \"b\"\n}").fails("conflict", "whole content");
    site("directory \"d\" {\n path = \"/d\"\n ensure = \"absent\"\n}\nfile \"f\" { path = \"/d/e/f\" }").fails("conflict", "declared absent");
}

#[test]
fn fragments_join_by_order_then_declaration_and_give_the_file_their_edges() {
    let catalog = site(
        r#"
        fragment "late" {
          path     = file.f.path
          content  = "c"
          notifies = [service.s]
        }
        service "s" {}
        file "f" {
          path      = "/f"
          fragments = true
        }
        fragment "later" {
          path       = "/f"
          content    = sensitive("d")
          depends_on = [package.p]
        }
        fragment "early" {
          for_each = ["b", "a"]
          path     = "/f"
          content  = each.key
          order    = 10
        }
        package "p" {}"#,
    );
    assert_eq!(catalog.order(), ["package.p", "file.f after:package.p", "service.s on:file.f"]);
    let file = &catalog.json()["resources"][1];
    assert_eq!(
        (&file["attributes"]["content"], &file["sensitive"]),
        (&json!("bacd"), &json!(["content"]))
    );
    site("fragment \"a\" {\n path = \"/f\"\n content = \"\"\n}\nfile \"f\" { path = \"/f\" }")
        .fails("orphan-fragment", "`/f`");
}
