//! `line` and `block`.

use rivet_compile::{Input, Program};
use serde_json::{Value, json};

use crate::machine::{Machine, resource, statuses};

/// What a file that holds `before` becomes.
#[track_caller]
fn edited(kind: &str, mut attributes: Value, before: &[u8]) -> Vec<u8> {
    let machine = Machine::new();
    machine.write("f", before);
    attributes["path"] = "@/f".into();
    machine.converge(&[resource!(format!("{kind}.it"), attributes)]);
    std::fs::read(machine.path("f")).unwrap()
}

#[test]
fn l1_a_pattern_that_misses_the_new_line_leaves_one_copy() {
    let line = json!({"line": "Port 22", "match": "^#Port"});
    assert_eq!(edited("line", line.clone(), b"a\n#Port 1\nb\n#Port 2\n"), b"a\nPort 22\nb\n");
    assert_eq!(edited("line", line, b"#Port 1\nb\nPort 22\n"), b"b\nPort 22\n");
    let two = resource!("line.it", {"path": "@/f", "line": "a\nb"});
    assert!(Machine::new().catalog(&[two]).unwrap_err().contains("single line"));
}

#[test]
fn lines_go_where_they_are_told_and_every_other_byte_stays() {
    let cases: [(Value, &[u8], &[u8]); 10] = [
        (json!({"line": "b"}), b"a", b"a\nb\n"),
        (json!({"line": "b"}), b"b", b"b"),
        (json!({"line": "b"}), b"b\nb\n", b"b\nb\n"),
        (json!({"line": "a.c"}), b"abc\n", b"abc\na.c\n"),
        (json!({"line": "n", "after": "^s"}), b"s1\ns2\nz\n", b"s1\ns2\nn\nz\n"),
        (json!({"line": "n", "after": "^s"}), b"z\n", b"z\nn\n"),
        (
            json!({"line": "k=2", "match": "^k=.$"}),
            b"\xef\xbb\xbfk=1\r\nz\n",
            b"\xef\xbb\xbfk=2\r\nz\n",
        ),
        (json!({"line": "b"}), b"a\r\n\r\n", b"a\r\n\r\nb\r\n"),
        (json!({"line": "k=2", "match": "^k=.*$"}), b"caf\xe9\nk=\xe9\n", b"caf\xe9\nk=2\n"),
        (json!({"line": "b", "ensure": "absent"}), b"b\r\na\nb", b"a\n"),
    ];
    for (attributes, before, after) in cases {
        assert_eq!(edited("line", attributes.clone(), before), after, "{attributes}");
    }
}

#[test]
fn a_missing_or_binary_file_is_not_edited() {
    let machine = Machine::new();
    let error = machine.refuse(resource!("line.it", {"path": "@/f", "line": "a"}));
    assert_eq!(error, "@/f does not exist; `create = true` makes it");
    let absent =
        resource!("line.it", {"path": "@/f", "line": "a", "ensure": "absent", "create": true});
    assert_eq!(statuses(&machine.converge(&[absent])), "u");
    machine.write("f", b"\xff\xfea\0\n\0");
    assert!(machine.refuse(resource!("line.it", {"path": "@/f", "line": "a"})).contains("UTF-16"));
}

#[test]
fn several_edits_of_one_file_all_hold() {
    let machine = Machine::new();
    machine.converge(&[
        resource!("line.a", {"path": "@/f", "line": "a", "create": true}),
        resource!("block.one", {"path": "@/f", "marker": "m", "content": "1\n"}),
        resource!("block.two", {"path": "@/f", "marker": "m 2", "content": "", "comment": ";"}),
        resource!("line.b", {"path": "@/f", "line": "b"}),
    ]);
    let text = "a\n# BEGIN rivet: m\n1\n# END rivet: m\n; BEGIN rivet: m 2\n; END rivet: m 2\nb\n";
    assert_eq!(machine.read("f"), text);
}

#[test]
fn a_block_changes_in_place_with_the_files_line_ends() {
    let before = b"a\r\n; BEGIN rivet: m\r\nold\r\n; END rivet: m \r\nz";
    let after = b"a\r\n# BEGIN rivet: m\r\n1\r\n2\r\n# END rivet: m\r\nz";
    assert_eq!(edited("block", json!({"marker": "m", "content": "1\n2"}), before), after);
    assert_eq!(edited("block", json!({"marker": "m", "ensure": "absent"}), before), b"a\r\nz");
}

#[test]
fn l2_two_blocks_with_one_marker_do_not_compile() {
    let machine = Machine::new();
    let block = |name| {
        format!("block \"{name}\" {{\npath = \"/f\"\nmarker = \"m\"\ncontent = \"{name}\"\n}}\n")
    };
    machine.write("main.hcl", block("one") + &block("two"));
    let (environment, facts) = (
        "production".parse().unwrap(),
        serde_json::from_str::<rivet_compile::Value>("{}").unwrap(),
    );
    let program = Program::load_folder(machine.path("")).unwrap();
    let error = program.compile(&Input::new(&environment, &facts)).unwrap_err().to_string();
    assert!(error.contains("block.one") && error.contains("block.two"), "{error}");
}

#[test]
fn l2_unpaired_markers_fail_and_leave_the_file_alone() {
    let machine = Machine::new();
    let (begin, end) = ("# BEGIN rivet: m\n", "# END rivet: m\n");
    for (text, problem) in [
        (format!("a\n{begin}mine\n"), "its BEGIN marker on line 2 and no END marker"),
        (format!("{end}{begin}"), "its BEGIN marker on line 2 and its END marker on line 1"),
        (
            format!("{begin}{end}{begin}{end}"),
            "BEGIN markers on lines 1, 3 and END markers on lines 2, 4",
        ),
    ] {
        machine.write("f", text);
        for ensure in ["present", "absent"] {
            let block = resource!("block.it", {"path": "@/f", "marker": "m", "content": "x", "ensure": ensure});
            assert!(machine.refuse(block).starts_with(&format!("@/f: the block has {problem}")));
        }
    }
    let nested =
        resource!("block.it", {"path": "@/g", "marker": "m", "content": end, "create": true});
    assert!(machine.refuse(nested).contains("own marker"));
}

#[test]
fn another_programs_write_during_an_edit_is_not_lost() {
    let mut machine = Machine::new();
    machine.write("f", "a\n");
    machine.on_event = |machine, event| {
        if event == "applying line.it" {
            machine.sh("echo theirs >> f");
        }
    };
    let report = machine.apply(&[
        resource!("line.it", {"path": "@/f", "line": "ours"}),
        resource!("file.dependent", {"path": "@/g"}, after = [0]),
    ]);
    assert!(machine.error(&report).starts_with("another program changed @/f meanwhile"));
    assert_eq!((statuses(&report).as_str(), machine.listing().as_str()), ("fs", "f"));
    assert_eq!(machine.read("f"), "a\ntheirs\n");
}

#[test]
fn an_edit_that_a_file_would_undo_in_every_run_fails() {
    let machine = Machine::new();
    let report = machine.apply(&[
        resource!("file.it", {"path": "@/f", "content": "a\n"}),
        resource!("line.agrees", {"path": "@/f", "line": "a"}),
        resource!("line.fights", {"path": "@/f", "line": "b"}),
    ]);
    assert_eq!(statuses(&report), "cuf");
    assert!(machine.error(&report).starts_with("a `file` declares all of @/f"));
}
