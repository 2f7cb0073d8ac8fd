//! The permission rules, and the readers of keys, certificates and tokens.

use std::fmt::Debug;
use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use rivet_config::permissions::check_protected;
use rivet_config::{Error, FilePath};
use tempfile::TempDir;

fn folder() -> TempDir {
    let folder = TempDir::new().unwrap();
    chmod(folder.path(), 0o700);
    folder
}

fn chmod(path: &Path, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

fn write(folder: &TempDir, text: &str, mode: u32) -> FilePath {
    let path = folder.path().join("file");
    fs::write(&path, text).unwrap();
    chmod(&path, mode);
    path.into()
}

#[track_caller]
fn assert_refused<T: Debug>(result: Result<T, Error>, want: &str) {
    let error = result.unwrap_err().to_string();
    assert!(error.contains(want), "{error}");
}

#[test]
fn a_file_that_others_can_write_is_refused() {
    let folder = folder();
    assert_eq!(write(&folder, "a", 0o644).read_protected().unwrap(), b"a");
    for mode in [0o664, 0o646] {
        let file = write(&folder, "", mode);
        assert_refused(rivet_config::load::<serde_json::Value>(file.path()), "chmod go-w");
    }
}

#[test]
fn a_shared_folder_is_refused_unless_sticky() {
    let folder = folder();
    let file = write(&folder, "", 0o644);
    chmod(folder.path(), 0o777);
    assert_refused(file.read_protected(), "(mode 0777)");
    chmod(folder.path(), 0o1777);
    file.read_protected().unwrap();
}

#[test]
fn links_are_followed_and_the_folders_on_both_sides_count() {
    let (here, there) = (folder(), folder());
    let target = write(&there, "", 0o644);
    let link = here.path().join("link");
    let relative = Path::new("..").join(there.path().file_name().unwrap()).join("file");
    symlink(relative, &link).unwrap();
    check_protected(&link).unwrap();
    for shared in [&here, &there] {
        chmod(shared.path(), 0o777);
        assert_refused(check_protected(&link), &format!("write to {}", shared.path().display()));
        chmod(shared.path(), 0o700);
    }

    fs::remove_file(target.path()).unwrap();
    symlink(&link, target.path()).unwrap();
    assert_refused(check_protected(&link), "Too many levels of symbolic links");
}

#[test]
fn a_key_must_be_private_and_in_the_clear() {
    let folder = folder();
    let key = rcgen::KeyPair::generate().unwrap();
    let pem = key.serialize_pem();
    assert_eq!(
        write(&folder, &pem, 0o640).read_private_key().unwrap().secret_der(),
        key.serialize_der()
    );
    assert_refused(write(&folder, &pem, 0o644).read_private_key(), "anyone can read it");
    assert_refused(write(&folder, &pem.repeat(2), 0o600).read_private_key(), "2 private keys");
    let encrypted = pem.replace("PRIVATE", "ENCRYPTED PRIVATE");
    assert_refused(write(&folder, &encrypted, 0o600).read_private_key(), "is encrypted");
}

#[test]
fn a_bundle_is_read_whole_however_it_was_saved() {
    let folder = folder();
    let pem = rcgen::generate_simple_self_signed([]).unwrap().cert.pem();
    let saved = format!("\u{feff}{}\r\n", pem.replace('\n', "\r\n")).repeat(2);
    assert_eq!(write(&folder, &saved, 0o644).read_certificates().unwrap().len(), 2);
    assert_refused(write(&folder, &pem, 0o644).read_crls(), "no `-----BEGIN X509 CRL-----`");
    assert_refused(write(&folder, &pem[..200], 0o644).read_certificates(), "no `-----END` line");
}

#[test]
fn a_token_is_one_word() {
    let folder = folder();
    assert_eq!(write(&folder, "\u{feff}a.b.c\r\n\r\n", 0o600).read_token().unwrap(), "a.b.c");
    assert_refused(write(&folder, "\n", 0o600).read_token(), "is empty");
    assert_refused(write(&folder, "a\nb\n", 0o600).read_token(), "more than one word");
}
