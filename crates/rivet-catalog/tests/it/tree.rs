//! What is and is not part of a site in a folder.

use std::{fs, os::unix::fs::symlink};

use rivet_catalog::{FolderTree, SourceTree};

fn folder() -> tempfile::TempDir {
    let root = tempfile::tempdir().unwrap();
    for path in ["site/.git/config", "site/main.hcl", "site/a/.keep", "site/a-b/x", "outside"] {
        fs::create_dir_all(root.path().join(path).parent().unwrap()).unwrap();
        fs::write(root.path().join(path), path).unwrap();
    }
    root
}

#[test]
fn dot_files_at_the_root_are_left_out_and_links_inside_are_followed() {
    let root = folder();
    symlink("a", root.path().join("site/b")).unwrap();
    symlink("nowhere", root.path().join("site/.#main.hcl")).unwrap();
    let tree = FolderTree::open(root.path().join("site")).unwrap();
    assert_eq!(tree.paths(), ["a-b/x", "a/.keep", "b/.keep", "main.hcl"]);
    assert_eq!(tree.under("a"), ["a/.keep"]);
    assert_eq!(&*tree.read("b/.keep").unwrap(), b"site/a/.keep");
    assert_eq!(
        tree.read("../outside").unwrap_err().to_string(),
        "the site has no file `../outside`"
    );
}

#[test]
fn gits_own_files_are_left_out_at_any_depth() {
    let root = folder();
    let site = root.path().join("site");
    fs::create_dir(site.join("a/.git")).unwrap();
    for path in ["a/.git/config", "a/.gitconfig", "a-b/.git"] {
        fs::write(site.join(path), "").unwrap();
    }
    let tree = FolderTree::open(site).unwrap();
    assert_eq!(tree.paths(), ["a-b/x", "a/.gitconfig", "a/.keep", "main.hcl"]);
}

#[test]
fn a_link_that_leaves_the_site_is_refused() {
    for (target, words) in [
        ("../../outside", "leaves the site"),
        ("../.git", "leaves the site"),
        ("gone", "leads nowhere"),
        (".", "holds it"),
    ] {
        let root = folder();
        symlink(target, root.path().join("site/a/link")).unwrap();
        let error = FolderTree::open(root.path().join("site")).unwrap_err().to_string();
        assert!(error.contains("a/link") && error.contains(words), "{error}");
    }
}
