//! The secrets folder.

use std::fs;

use rivet_catalog::{Environment, Extensions, Secrets};
use tempfile::TempDir;

fn folder(files: &[(&str, &[u8])]) -> (TempDir, Secrets) {
    let dir = tempfile::tempdir().unwrap();
    for (name, bytes) in files {
        let path = dir.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
    let secrets = Secrets::new(Some(dir.path()), &Environment::default());
    (dir, secrets)
}

#[test]
fn one_line_loses_its_line_end_and_several_keep_theirs() {
    let cases = [
        ("pass", "pass"),
        ("pass\n", "pass"),
        ("\u{feff}pass\r\n", "pass"),
        ("\npass\n\n", "pass"),
        (" pass \n", " pass "),
        ("BEGIN\nEND\n", "BEGIN\nEND\n"),
        ("\u{feff}BEGIN\r\nEND\r\n", "BEGIN\nEND\n"),
        ("BEGIN\nEND", "BEGIN\nEND"),
    ];
    for (saved, want) in cases {
        let (_dir, secrets) = folder(&[("production/key", saved.as_bytes())]);
        assert_eq!(secrets.secret("key").as_deref(), Ok(want), "{saved:?}");
    }
}

#[test]
fn a_compile_sees_one_value_of_each_secret() {
    let (dir, secrets) = folder(&[("production/old", b"1")]);
    let before = (secrets.secret("old"), secrets.secret("new"));
    for name in ["production/old", "production/new"] {
        fs::write(dir.path().join(name), "2").unwrap();
    }
    assert_eq!((secrets.secret("old"), secrets.secret("new")), before);
    let next = Secrets::new(Some(dir.path()), &Environment::default());
    assert_eq!(next.secret("old").as_deref(), Ok("2"));
}

#[test]
fn a_name_reaches_only_granted_files_of_its_environment() {
    let files = ["staging/key", "production/key", "production/..data/key", "production/db/key"];
    let (dir, secrets) = folder(&files.map(|name| (name, &b"1"[..])));
    let absolute = dir.path().join("staging/key").display().to_string();
    for name in ["../staging/key", "db/../key", "..data/key", &absolute] {
        assert!(secrets.secret(name).unwrap_err().contains("`..`"), "{name}");
    }
    let secrets = secrets.only(|name| name.starts_with("db/"));
    assert_eq!(secrets.secret("db/key").as_deref(), Ok("1"));
    assert_eq!(secrets.secret("key"), secrets.secret("absent"));
    assert!(secrets.secret("db/absent").unwrap_err().contains("there is no file"));
    assert!(!secrets.has_fault());
}

#[test]
fn a_file_that_cannot_be_a_secret_is_a_fault() {
    let large = vec![b'x'; (1 << 20) + 1];
    let (dir, secrets) = folder(&[
        ("production/empty", b"\n"),
        ("production/binary", b"\xff"),
        ("production/large", &large),
        ("production/folder/key", b"1"),
    ]);
    let cases =
        [("empty", "empty"), ("binary", "UTF-8"), ("large", "1 MiB"), ("folder", "not a file")];
    for (name, want) in cases {
        let why = secrets.secret(name).unwrap_err();
        assert!(why.rsplit_once("\": ").unwrap().1.contains(want), "{why}");
        assert_eq!(secrets.fault([name]), Some(why));
    }
    dir.close().unwrap();
    assert!(secrets.secret("gone").is_err() && secrets.fault(["gone"]).is_some());
}
