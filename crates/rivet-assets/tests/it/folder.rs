//! What is particular to a store in a folder.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::SystemTime;

use rivet_assets::{PruneOptions, Releases, SourceConfig, StoreUri};
use rivet_testkit::{DAY, TestFolder};

use crate::fixture::{Site, asset_key, deploy, production};

fn open(root: &Path) -> Releases {
    Releases::open(&SourceConfig::new(StoreUri::folder(root))).unwrap()
}

fn mode(path: impl AsRef<Path>) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o777
}

fn age(root: &Path, days: u32) {
    for folder in ["environments", "releases", "sources", "assets", ".staging"] {
        for entry in fs::read_dir(root.join(folder)).unwrap() {
            let file = File::open(entry.unwrap().path()).unwrap();
            file.set_modified(SystemTime::now() - DAY * days).unwrap();
        }
    }
}

#[tokio::test]
async fn the_root_alone_decides_who_may_read_and_write() {
    let (folder, site) = (TestFolder::new(), Site::of(&[("motd", "hello")]));
    // More files than are flushed one by one.
    for n in 0..40 {
        site.0.write(format!("files/{n}"), n.to_string());
    }
    let new = folder.join("a/new");
    deploy(&open(&new), &site.snapshot()).await.unwrap();
    assert_eq!(mode(&new) & 0o007, 0);
    assert_eq!((mode(new.join("assets")), mode(new.join(asset_key("hello")))), (0o755, 0o644));
    assert_eq!(fs::read_dir(new.join("assets")).unwrap().count(), 41);
    assert_eq!(fs::read_dir(new.join(".staging")).unwrap().count(), 0);

    let shared = folder.folder("shared");
    fs::set_permissions(&shared, Permissions::from_mode(0o770)).unwrap();
    deploy(&open(&shared), &site.snapshot()).await.unwrap();
    assert_eq!((mode(shared.join("assets")), mode(shared.join(".lock"))), (0o775, 0o660));
}

#[tokio::test]
async fn prune_goes_by_age_and_history() {
    let folder = TestFolder::new();
    let (releases, mut digests) = (open(folder.path()), Vec::new());
    for text in ["a", "b", "c", "d"] {
        digests.push(deploy(&releases, &Site::of(&[("motd", text)]).snapshot()).await.unwrap());
    }
    folder.write(".staging/.tmpKilled", "half");
    let keep = |keep| PruneOptions { keep, ..PruneOptions::default() };

    age(folder.path(), 6);
    assert_eq!(releases.prune(&keep(0)).await.unwrap().objects, 0);
    age(folder.path(), 8);
    let pruned = releases.prune(&keep(2)).await.unwrap();
    assert_eq!((pruned.releases, pruned.objects), (vec![digests[0]], 4));
    assert_eq!(releases.prune(&keep(10)).await.unwrap().objects, 0);

    for _ in 0..2 {
        releases.rollback(&production()).await.unwrap();
    }
    let error = releases.rollback(&production()).await.unwrap_err();
    assert!(error.to_string().ends_with("or was pruned"), "{error}");
    assert_eq!(releases.existing_pointer(&production()).await.unwrap().live(), digests[1]);
}

#[tokio::test]
async fn a_store_inside_its_site_is_refused_unless_it_is_hidden() {
    let site = Site::of(&[("main.hcl", "")]);
    let error = deploy(&open(&site.0.join("out/store")), &site.snapshot()).await.unwrap_err();
    assert!(error.to_string().ends_with("the store cannot be inside the site"), "{error}");
    deploy(&open(&site.0.join(".store")), &site.snapshot()).await.unwrap();
}
