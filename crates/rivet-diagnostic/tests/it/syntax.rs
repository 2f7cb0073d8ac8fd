//! Each common slip is reported at its cause, with a cure.

use rivet_diagnostic::{Source, parse_hcl, parse_template};

#[test]
fn slips_in_hcl() {
    let cases = [
        "a = \"open\nb = \"x\"\n",
        "a = \"${x\"\n",
        "a = 'single'\n",
        "a => 1\n",
        "a: 1\n",
        "a =\n",
        "a = two words\n",
        "a = 1\na = 2\n",
        "a = { k = 1, k = 2 }\n",
        "a = [\n  1\n  2\n]\n",
        "a = f(1 2)\n",
        "a = [1, 2\n}\n",
        "a = 1 +\n  2\n",
        "a = \"C:\\dir\"\n",
        "a = ${x}\n",
        "a = x ? 1\n",
        "a = <<EOT\ntext\n",
        "a = <<'EOT'\ntext\nEOT\n",
        "a = f(<<EOT\ntext\nEOT)\n",
        "file \"a\" {\n  path = \"/a\",\n}\n",
        "file \"a\" {\n  \"path\" = \"/a\"\n}\n",
        "file \"a\" { path = \"/a\", mode = \"0644\" }\n",
        "file \"a\"\n{\n}\n",
        "outer {\n  inner {\n    a = 1\n\n  b = 2\n}\n",
        "a = 1\n}\n",
        "a =\u{a0}1\n",
        "/* open\n",
    ];
    let shown =
        cases.map(|text| parse_hcl(&Source::new("main.hcl", text)).unwrap_err().to_string());
    insta::assert_snapshot!(shown.join("\n\n"));
}

#[test]
fn slips_in_templates() {
    let cases = [
        "one\n%{ if a }\ntwo\n",
        "%{ for x in y }\n%{ endif }\n",
        "%{ endfor }",
        "LogFormat \"%{Referer}i\"\n",
        "echo ${HOME:-/root}\n",
        "one\n${ a + }\n",
    ];
    let shown =
        cases.map(|text| parse_template(&Source::new("t.tpl", text)).unwrap_err().to_string());
    insta::assert_snapshot!(shown.join("\n\n"));
}

#[test]
fn delimiters_inside_text_and_comments_are_not_matched() {
    let text = "# {\na = \"} $${ %%{ \\\" ${ { k = \"]\" }.k }\" /* ( */\nb = <<-EOT\n  \" {\n  EOTX\n  EOT\n";
    assert_eq!(parse_hcl(&Source::new("main.hcl", text)).unwrap().len(), 2);
}

#[test]
fn an_object_too_large_to_parse_quickly_is_refused() {
    let entries: String = (0..10_001).map(|key| format!("k{key} = 1\n")).collect();
    let error = parse_hcl(&Source::new("main.hcl", format!("a = {{\n{entries}}}\n"))).unwrap_err();
    assert_eq!(error.code, "too-many-keys");
}
