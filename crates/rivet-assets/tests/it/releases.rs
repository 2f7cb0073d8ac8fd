//! Publishing, loading, moving pointers and pruning.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;

use futures_util::StreamExt;
use rivet_assets::{Audience, ErrorKind, PruneOptions, PublishOptions};
use rivet_catalog::{Digest, MAX_SOURCE_BYTES, SourceTree, TreeError};
use rivet_testkit::TestFolder;

use crate::fixture::{Backend, Site, Watched, asset_key, deploy, noise, production, ruthless};

pub(crate) async fn a_release_comes_back_as_it_was_published(backend: &Backend) {
    let site = Site::of(&[
        ("main.hcl", "# code"),
        ("data/common.yaml", "password: hunter2"),
        ("tests/facts.json", "{}"),
        ("files/run é.sh", "#!/bin/sh"),
        ("files/empty", ""),
        (".git/config", "not part of it"),
    ]);
    let large = noise(MAX_SOURCE_BYTES as usize + 1);
    site.0.write("files/large", &large);
    fs::set_permissions(site.0.join("files/run é.sh"), fs::Permissions::from_mode(0o755)).unwrap();
    let plugins = BTreeMap::from([("acme".to_owned(), "^1.2".to_owned())]);
    let snapshot = site.snapshot().requiring_plugins(plugins.clone()).unwrap();

    let releases = backend.releases();
    let published = releases.publish(&snapshot, &PublishOptions::default()).await.unwrap();
    assert_eq!(releases.environments().await.unwrap(), []);
    assert_eq!(releases.resolve(&published.digest.short()).await, Ok(published.digest));
    releases.promote(&production(), published.digest).await.unwrap();
    assert_eq!(releases.environments().await.unwrap(), [production()]);

    let release = backend.releases().load(backend.live().await).await.unwrap();
    assert_eq!(release.digest(), snapshot.release().digest());
    assert_eq!(release.paths().len(), 6);
    assert_eq!(release.plugins(), &plugins);
    assert_eq!(&*release.read("data/common.yaml").unwrap(), b"password: hunter2");
    assert_eq!(&*release.read("files/empty").unwrap(), b"");
    assert!(matches!(release.read("files/large"), Err(TreeError::TooLarge(_))));
    assert!(release.is_executable("files/run é.sh") && !release.is_executable("main.hcl"));

    // Code, data and tests are nowhere that a host can reach.
    let mut assets = [asset_key("#!/bin/sh"), asset_key(""), asset_key(&large)];
    assets.sort();
    assert_eq!(backend.keys("assets/").await, assets);
    let code = releases.open_asset(&release, Digest::of("# code")).await.unwrap_err();
    assert!(code.to_string().contains("it is not an asset of release"), "{code}");
    let body = releases.open_asset(&release, Digest::of(&large)).await.unwrap();
    assert_eq!(body.size(), Some(large.len() as u64));
    assert!(body.bytes(u64::MAX).await.unwrap() == large);

    let (again, moved) =
        releases.deploy(&snapshot, &production(), &PublishOptions::default()).await.unwrap();
    assert_eq!((again.digest, again.objects, moved.changed()), (published.digest, 0, false));
}

pub(crate) async fn rollback_walks_back_and_never_toggles(backend: &Backend) {
    let (releases, environment) = (backend.releases(), production());
    let mut digests = Vec::new();
    for text in ["# a", "# b", "# c"] {
        digests.push(backend.deploy(&[("main.hcl", text)]).await);
    }
    let web = Audience::Nodes(vec!["web-*".to_owned()].try_into().unwrap());
    let pointer = releases.start_canary(&environment, digests[0], &web).await.unwrap().after;
    assert_eq!(Some(&pointer), releases.pointer(&environment).await.unwrap().as_ref());
    assert_eq!(pointer.release_for("web-1"), digests[0]);
    assert_eq!(pointer.release_for("db-1"), digests[2]);

    // The first ends the canary.
    for &expected in digests.iter().rev() {
        assert_eq!(releases.rollback(&environment).await.unwrap().after.serving(), [expected]);
    }
    let error = releases.rollback(&environment).await.unwrap_err();
    assert!(error.to_string().ends_with("has no earlier release to roll back to"), "{error}");
    assert_eq!(backend.live().await, digests[0]);
}

pub(crate) async fn prune_keeps_what_environments_need(backend: &Backend) {
    let releases = backend.releases();
    let abandoned = Site::of(&[("own", "abandoned"), ("shared", "shared")]).snapshot();
    let abandoned = releases.publish(&abandoned, &PublishOptions::default()).await.unwrap().digest;
    let replaced = backend.deploy(&[("own", "replaced"), ("shared", "shared")]).await;
    let live = backend.deploy(&[("own", "live"), ("shared", "shared")]).await;
    backend.put("assets/README", "not Rivet's").await;

    assert_eq!(releases.prune(&PruneOptions::default()).await.unwrap().objects, 0);
    let planned = releases.prune(&PruneOptions { dry_run: true, ..ruthless(0) }).await.unwrap();
    backend.verify(abandoned).await.unwrap();
    assert_eq!(releases.prune(&ruthless(0)).await.unwrap(), planned);
    assert_eq!((planned.releases, planned.objects), (vec![abandoned], 3));

    // Hosts may still be downloading the release that was only just replaced.
    for release in [replaced, live] {
        backend.verify(release).await.unwrap();
    }
    assert!(backend.keys("assets/").await.contains(&"assets/README".to_owned()));
    let error = releases.promote(&production(), abandoned).await.unwrap_err();
    assert!(error.to_string().ends_with("never published here, or was pruned"), "{error}");
}

pub(crate) async fn damage_is_named_and_mended(backend: &Backend) {
    let snapshot = Site::of(&[("main.hcl", "# code"), ("motd", "hello")]).snapshot();
    let (releases, repair) =
        (backend.releases(), PublishOptions { repair: true, ..<_>::default() });
    let digest = deploy(&releases, &snapshot).await.unwrap();
    for folder in ["releases/", "sources/", "assets/"] {
        let key = &backend.keys(folder).await[0];
        let (bytes, _) = backend.store().get_versioned(key, 1 << 20).await.unwrap().unwrap();
        backend.put(key, bytes.to_ascii_uppercase()).await;
        let error = backend.verify(digest).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Corrupt);
        assert!(error.to_string().contains(&format!("{key}: its digest is sha256:")), "{error}");
        releases.publish(&snapshot, &repair).await.unwrap();
        backend.verify(digest).await.unwrap();

        backend.store().delete(key).await.unwrap();
        let error = releases.promote(&"staging".parse().unwrap(), digest).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Missing);
        assert!(error.to_string().contains(key), "{error}");
        deploy(&releases, &snapshot).await.unwrap();
        backend.verify(digest).await.unwrap();
    }
}

#[tokio::test]
async fn no_reader_gets_the_whole_of_a_wrong_asset() {
    let backend = Backend::folder();
    let digest = backend.deploy(&[("motd", "hello")]).await;
    backend.put(&asset_key("hello"), "jello").await;
    let releases = backend.releases();
    let release = releases.load(digest).await.unwrap();
    let mut body = releases.open_asset(&release, Digest::of("hello")).await.unwrap();
    assert_eq!(body.next().await.unwrap().unwrap_err().kind(), ErrorKind::Corrupt);
}

#[tokio::test]
async fn one_changed_file_costs_one_pack_to_publish_and_to_load() {
    let (backend, site, cache) = (Backend::gcs(), Site::of(&[]), TestFolder::new());
    for n in 0..1000 {
        site.0.write(format!("data/{n}.yaml"), format!("n: {n}"));
    }
    site.0.write("motd", "hello");
    let (watched, releases) = Watched::new(&backend);
    let first = deploy(&releases, &site.snapshot()).await.unwrap();
    let packs = watched.take("put sources/");
    assert!((3..30).contains(&packs), "{packs}");
    let held = releases.load(first).await.unwrap();
    assert_eq!(watched.take("get sources/"), packs);
    backend.releases().with_cache(cache.path()).load(first).await.unwrap();

    site.0.write("data/500.yaml", "n: changed");
    watched.take("");
    let second = deploy(&releases, &site.snapshot()).await.unwrap();
    assert_eq!(watched.take("put sources/"), 1);
    assert_eq!((watched.take("put assets/"), watched.take("list")), (0, 0));
    let release = releases.load(second).await.unwrap();
    assert_eq!(watched.take("get sources/"), 1);
    assert_eq!(&*release.read("data/500.yaml").unwrap(), b"n: changed");
    assert_eq!(&*held.read("data/500.yaml").unwrap(), b"n: 500");

    // A new process has only the cache, in which one file has rotted.
    let cached = || fs::read_dir(&cache).unwrap().map(|entry| entry.unwrap().path());
    let (watched, releases) = Watched::new(&backend);
    let releases = releases.with_cache(cache.path());
    releases.load(second).await.unwrap();
    assert_eq!((watched.take("get"), cached().count()), (2, packs + 1));
    fs::write(cached().next().unwrap(), "rot").unwrap();
    releases.load(second).await.unwrap();
    assert_eq!(watched.take("get"), 1);
}
