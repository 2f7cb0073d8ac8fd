//! What the conformance cases leave out: the corners of OpenTofu's functions, and Rivet's own.

use serde_json::{Value as Json, json};

use crate::support::{evaluate, site};

#[track_caller]
fn assert_all(cases: &[(&str, Json)]) {
    let wrong = cases.iter().filter_map(|(expression, expected)| {
        let actual = evaluate(expression);
        (actual.as_ref().ok() != Some(expected))
            .then(|| format!("{expression}\n  gave {actual:?}\n  not {expected}"))
    });
    assert_eq!(wrong.collect::<Vec<_>>().join("\n"), "");
}

/// The expected values were printed by `tofu console`.
#[test]
fn corners_agree_with_opentofu() {
    assert_all(&[
        (
            r#"format("%v %v %v %v", 1000000, 1e21, 0.00001, 1234567.5)"#,
            json!("1e+06 1e+21 1e-05 1.2345675e+06"),
        ),
        (r#"format("%v|%5v|%.2v|%#v", null, "abc", "abc", null)"#, json!("null|  abc|abc|null")),
        (r#"format("%t|%6t|%t", true, false, "true")"#, json!("true|false|true")),
        (
            r#"format("%#x %#o %#b %#X % d %+d", 255, 8, 5, 255, 5, 5)"#,
            json!("0xff 010 0b101 0XFF  5 +5"),
        ),
        (r#"format("%d|%x", 1e21, 1e21)"#, json!("1000000000000000000000|3635c9adc5dea00000")),
        (
            r#"format("%-05d|%08.3d|%.0d|%#08x|%-05s|%.0s", 4, 5, 0, 255, "a", "abc")"#,
            json!("4    |     005||0x0000ff|a0000|abc"),
        ),
        (
            r#"format("%g %g %g %.3g %.0g %.10g", 100000, 0.0001, 123456789, 100, 15, 0.1)"#,
            json!("100000 0.0001 1.23456789e+08 100 2e+01 0.1"),
        ),
        (
            r#"format("%.2f %.20f %.f %e", 2.675, 0.1, 2.5, 0)"#,
            json!("2.67 0.10000000000000000000 2 0.000000e+00"),
        ),
        (r#"format("%f", 18446744073709551615)"#, json!("18446744073709551615.000000")),
        (r#"format("%8q|%.1q", "a", "abc")"#, json!("     \"a\"|\"a\"")),
        (r#"format("%[2]s %s %[1]s", "a", "b", "c")"#, json!("b c a")),
        (r#"[formatlist("%s", []), formatlist("x"), split(",", "")]"#, json!([[], ["x"], [""]])),
        ("[chunklist([1, 2], 0), chunklist([], 0), range(1, 1, 0)]", json!([[[1, 2]], [], []])),
        ("range(0, 0.5, 0.1)", json!([0, 0.1, 0.2, 0.3, 0.4])),
        (
            r#"[coalesce(1, "a"), distinct([1, "1"]), setunion([1], ["1"])]"#,
            json!(["1", ["1"], ["1"]]),
        ),
        (
            r#"[tolist([1, "a", true, null]), toset([1, "a", null])]"#,
            json!([["1", "a", "true", null], ["1", "a", null]]),
        ),
        (r#"setproduct([1, "a"], [2])"#, json!([["1", 2], ["a", 2]])),
        (
            r#"[contains([1], "1"), alltrue([null]), flatten([null, [1]])]"#,
            json!([false, false, [null, 1]]),
        ),
        (r#"parseint("Zz", 62)"#, json!(3817)),
        (r#"regex("(?P<a>x)(?P<b>y)?", "x")"#, json!({ "a": "x", "b": null })),
        (r#"[regex("[\\w-.]+", "a-."), regex("\\<a\\>", "<a>")]"#, json!(["a-.", "<a>"])),
        (
            r#"[regex("\\Qa.b\\E", "axb a.b"), regex("a{,2}", "a{,2}"), regex("[a[&&]+", "a[&")]"#,
            json!(["a.b", "a{,2}", "a[&"]),
        ),
        (r#"[regex("\\101\\s", "A "), regex("\\p{^Greek}\\B.", "αab")]"#, json!(["A ", "ab"])),
        (r#"replace("ab", "/(a)/", "$1x|$${1}x|$9|$")"#, json!("|ax||$b")),
        (r#"jsonencode("<\u0008\u000c\r\u2029")"#, json!(r#""\u003c\b\f\r\u2029""#)),
        (
            r#"yamldecode("[0644, 1e3, .5, 1_000, True, 0b1, 1.10, -0x1]")"#,
            json!([644, 1000, 0.5, "1_000", true, "0b1", 1.1, "-0x1"]),
        ),
        (
            r#"yamlencode({ a = [1, { b = null, c = [] }, [1, 2]], d = "x\ny\n", e = {} })"#,
            json!(
                "\"a\":\n- 1\n- \"b\": null\n  \"c\": []\n- - 1\n  - 2\n\"d\": |\n  x\n  y\n\"e\": {}\n"
            ),
        ),
        (
            r#"[cidrsubnet("::/0", 100, 1), cidrsubnet("10.0.0.0/16", 0, 0)]"#,
            json!(["::1000:0/100", "10.0.0.0/16"]),
        ),
        (r#"urlencode("~*-_.")"#, json!("~%2A-_.")),
        (r#"[title("ǆa a—b ßa"), upper("ᾀ ŉ ﬁ")]"#, json!(["ǅa A—b ßa", "ᾈ ŉ ﬁ"])),
    ]);
}

#[test]
fn rivets_own_functions() {
    assert_all(&[
        (
            "deepmerge({ a = { x = 1, y = 2 }, l = [1], k = 0 }, null, { a = { y = null, z = { n = null } }, l = [2] })",
            json!({ "a": { "x": 1, "z": {} }, "k": 0, "l": [2] }),
        ),
        (r#"[shellquote("it's $HOME"), shellquote("")]"#, json!([r"'it'\''s $HOME'", "''"])),
        (
            r#"[for pair in [["1.10", "1.9"], ["1.0~rc1", "1.0"], ["1:1", "2"], ["1.01", "1.1"], ["1.0-2", "1.0-10"], ["1a", "1+"]] : versioncmp(pair...)]"#,
            json!([1, -1, 1, 0, -1, -1]),
        ),
        (r#"stable_random("web-01", 1000)"#, json!(422)),
        (
            r#"iniencode({ top = 1, Unit = { After = ["a", "b"], Gone = null }, X = { on = true } })"#,
            json!("top=1\n\n[Unit]\nAfter=a\nAfter=b\n\n[X]\non=true\n"),
        ),
        (
            r#"tomlencode({ s = { b = "x", n = null }, z = [1.5] })"#,
            json!("z = [1.5]\n\n[s]\nb = \"x\"\n"),
        ),
        (
            r#"tomldecode("d = 1979-05-27\nh = 0xff\n[[t]]\nk = -1_000")"#,
            json!({ "d": "1979-05-27", "h": 255, "t": [{ "k": -1000 }] }),
        ),
        (
            r#"yamldecode("[no, on, 2001-01-01, nan, {1.10: x}]")"#,
            json!(["no", "on", "2001-01-01", "nan", { "1.10": "x" }]),
        ),
        (
            r#"yamldecode("a: &a {x: 1}\nb: &b {x: 2, y: 2}\nc: {<<: [*a, *b]}").c"#,
            json!({ "x": 1, "y": 2 }),
        ),
        ("pow(3, 39)", json!(4_052_555_153_018_976_267_i64)),
    ]);
}

#[test]
fn data_means_the_same_with_crlf_and_a_byte_order_mark() {
    assert_all(&[
        (r#"jsondecode("\ufeff[1,\r\n2]\r\n")"#, json!([1, 2])),
        (r#"yamldecode("\ufeffa: |\r\n  x\r\n  y\r\n")"#, json!({ "a": "x\ny\n" })),
        (r#"tomldecode("\ufeffa = '''\r\nx\r\ny'''\r\n")"#, json!({ "a": "x\ny" })),
        (r#"csvdecode("\ufeffa\r\n\"x\r\ny\"\r\n")"#, json!([{ "a": "x\ny" }])),
    ]);
}

#[test]
fn a_wrong_call_says_why() {
    for (expression, why) in [
        (r#"yamldecode("é: 1\né: 2")"#, "line 2, column 1: the key `é` is set twice"),
        (r#"yamldecode("a: 1\n---\nb: 2")"#, "second document"),
        (r#"yamldecode("a: !vault x")"#, "the tag `!vault` is not supported"),
        (r#"yamldecode("&a [*a]")"#, "inside what it refers to"),
        (r#"yamldecode("a:\n  b:\u00a01")"#, "line 2, column 3: this has a no-break space"),
        (r#"yamldecode("a:\n\u00a0\u00a0b: 1")"#, "no-break space"),
        (r#"tonumber(format("%02000d", 1))"#, "does not spell one"),
        (r#"yamldecode(".inf")"#, "out of range"),
        (r#"jsondecode("[1,\n]")"#, "line 2, column 1: trailing comma"),
        (r#"tomldecode("a = 1\na = 2")"#, "line 2, column 1"),
        (r#"csvdecode("a,b\n1")"#, "line 2, column 1: this row has 1 fields"),
        (r#"csvdecode("a,a")"#, "the column `a` is repeated"),
        (r#"csvdecode("a\n\"x\ny")"#, "a quote has no partner"),
        (r#"iniencode({ S = { k = "a\n[Evil]" } })"#, "would not stay on its line"),
        (r#"iniencode({ "a=b" = 1 })"#, "cannot name a setting"),
        ("tomlencode({ a = [null] })", "holds null"),
        (r#"shellquote("\u0000")"#, "NUL"),
        (r#"format("100%")"#, "starts no verb"),
        ("log(0, 2)", "not a finite number"),
        ("toset([1, true])", "must hold one type"),
        (r#"stable_random("a", 0)"#, "at least 1"),
    ] {
        let error = evaluate(expression).unwrap_err().to_string();
        assert!(error.contains(why), "{expression} lacks {why:?}:\n{error}");
    }
}

#[test]
fn encoders_and_decoders_are_inverses() {
    const PIECES: [&str; 22] = [
        "", " ", "\n", "\r", "\t", "a", "no", "1", "0o7", "~", "#", ": ", "- ", "\"", "'", "\\",
        "é", "\u{85}", "\u{2028}", "\u{7f}", "<<", "---",
    ];
    fn text(rng: &mut fastrand::Rng) -> String {
        let repeats = if rng.u8(..40) == 0 { 400 } else { 1 };
        (0..rng.usize(..5))
            .map(|_| PIECES[rng.usize(..PIECES.len())])
            .collect::<String>()
            .repeat(repeats)
    }
    fn value(rng: &mut fastrand::Rng, depth: u8) -> Json {
        match rng.u8(..if depth == 0 { 5 } else { 8 }) {
            0 => json!(rng.i64(..)),
            1 => json!(f64::from(rng.i32(..)) + 0.25),
            2 => json!(rng.bool()),
            3 | 4 => json!(text(rng)),
            5 => (0..rng.usize(..4)).map(|_| value(rng, depth - 1)).collect(),
            _ => (0..rng.usize(..4)).map(|_| (text(rng), value(rng, depth - 1))).collect(),
        }
    }
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..300 {
        let original = json!({ "value": value(&mut rng, 3) });
        for format in ["json", "yaml", "toml"] {
            let host = site("").facts(original.clone());
            assert_eq!(
                host.evaluate(&format!("{format}decode({format}encode(facts))")).unwrap(),
                original,
                "{format}"
            );
        }
    }
}

#[test]
fn no_function_lets_a_sensitive_argument_out() {
    const SECRET: &str = "hunter2";
    let arguments = [
        "facts.s",
        "sensitive(facts.t)",
        "[sensitive(facts.t)]",
        "sensitive([facts.t])",
        "[sensitive([facts.t])]",
        "{ a = sensitive(facts.t) }",
        "sensitive({ (facts.t) = 1 })",
        "{ a = sensitive({ b = facts.t }) }",
        "1",
    ];
    let site = site("").facts(json!({ "s": "a", "t": SECRET }));
    let mut succeeded = 0;
    for function in
        rivet_compile::function_reference().filter(|function| function.name != "nonsensitive")
    {
        let pairs = arguments.iter().flat_map(|a| arguments.map(|b| format!("{a}, {b}")));
        let triples =
            arguments.iter().flat_map(|a| [format!("{a}, 0, 1"), format!("{a}, \"a\", \"b\"")]);
        for list in arguments.map(String::from).into_iter().chain(pairs).chain(triples) {
            let call = format!("{}({list})", function.name);
            let result = site.evaluate(&call);
            succeeded += usize::from(result.is_ok());
            let shown = format!("{result:?}").to_lowercase();
            assert!(!shown.contains(SECRET), "{call} shows it: {shown}");
        }
    }
    assert!(succeeded > 300, "only {succeeded} calls were valid");
}
