//! What every [`Store`] promises.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use futures_util::future::join_all;
use jiff::{SignedDuration, Timestamp};
use rivet_assets::store::{self, Content, Progress, Upload, no_progress};
use rivet_assets::{Credentials, ErrorKind, SourceConfig, Store, StoreUri};
use rivet_catalog::Digest;
use rivet_testkit::{GcsServer, TestFolder};

use crate::fixture::{Backend, Service, access_key, noise, upload};

async fn read(store: &dyn Store, key: &str) -> Option<Vec<u8>> {
    Some(store.get(key).await.unwrap()?.bytes(u64::MAX).await.unwrap().into())
}

pub(crate) async fn objects_are_written_read_listed_and_removed(backend: &Backend) {
    let store = backend.store();
    assert_eq!(read(&*store, "assets/a").await, None);
    assert_eq!(backend.keys("assets/").await, [""; 0]);

    let uploads = vec![upload("assets/ab", "one"), upload("assets/empty", ""), upload("x/y", "2")];
    store.put_all(uploads, &no_progress()).await.unwrap();
    backend.put("assets/ab", "three").await;
    assert_eq!(read(&*store, "assets/ab").await.unwrap(), b"three");
    assert_eq!(read(&*store, "assets/empty").await.unwrap(), b"");
    assert_eq!(backend.keys("assets/").await, ["assets/ab", "assets/empty"]);

    let entry = store.stat("assets/ab").await.unwrap().unwrap();
    assert_eq!((&*entry.key, entry.size), ("assets/ab", 5));
    assert!(Timestamp::now().duration_since(entry.modified).abs() < SignedDuration::from_mins(10));
    assert_eq!(store.stat("assets/a").await.unwrap(), None);
    let too_large = store.get_versioned("assets/ab", 4).await.unwrap_err();
    assert!(too_large.to_string().ends_with("assets/ab: it is larger than 4 bytes"), "{too_large}");

    for _ in 0..2 {
        store.delete("assets/ab").await.unwrap();
    }
    assert_eq!(backend.keys("assets/").await, ["assets/empty"]);
}

pub(crate) async fn one_of_many_swaps_wins(backend: &Backend) {
    let (store, key) = (backend.store(), "environments/e.json");
    let mut version = None;
    for round in ["create", "replace"] {
        let text = |writer| format!("{round} {writer}");
        let swaps = (0..6).map(|writer| store.swap(key, text(writer).into(), version.as_ref()));
        let outcomes = join_all(swaps).await;
        let winners: Vec<_> = (0..6).filter(|&writer| outcomes[writer].is_ok()).collect();
        assert_eq!(winners.len(), 1, "{outcomes:?}");
        let mut errors = outcomes.iter().filter_map(|outcome| outcome.as_ref().err());
        assert!(errors.all(|error| error.kind() == ErrorKind::Conflict), "{outcomes:?}");

        let (bytes, now) = store.get_versioned(key, 100).await.unwrap().unwrap();
        assert_eq!(bytes, text(winners[0]));
        version = Some(now);
    }
}

pub(crate) async fn a_large_file_is_streamed_unless_it_changed(backend: &Backend) {
    let (store, folder) = (backend.store(), TestFolder::new());
    // One request's worth, and three parts' worth.
    for length in [5 << 20, (17 << 20) + 3] {
        let mut bytes = noise(length);
        let (path, size, digest) = (folder.write("big", &bytes), length as u64, Digest::of(&bytes));
        let file = |key: &str| Upload {
            key: key.into(),
            content: Content::File { path: path.clone(), size, digest },
        };
        let sent = Arc::new(AtomicU64::new(0));
        let counter = sent.clone();
        let progress: Progress = Arc::new(move |n| _ = counter.fetch_add(n, Ordering::Relaxed));
        store.put(file("assets/big"), &progress).await.unwrap();
        assert!(read(&*store, "assets/big").await.unwrap() == bytes);
        assert_eq!(sent.load(Ordering::Relaxed), size);

        bytes[0] ^= 1;
        folder.write("big", &bytes);
        let error = store.put(file("assets/changed"), &no_progress()).await.unwrap_err();
        assert!(error.to_string().ends_with("big: it changed while it was being published"));
        assert_eq!(backend.keys("assets/").await, ["assets/big"]);
    }
}

pub(crate) async fn a_missing_store_is_never_a_missing_object(backend: &Backend) {
    let uri = match &backend.service {
        Service::Folder(folder) => StoreUri::folder(folder.join("nowhere")),
        Service::Gcs(_) => "gs://nowhere".parse().unwrap(),
        Service::Minio { .. } => "s3://nowhere".parse().unwrap(),
    };
    let config = SourceConfig { uri, ..backend.config.clone() };
    refuses_all(&*store::open(&config, &backend.credentials).unwrap(), ErrorKind::NoStore).await;
}

pub(crate) async fn wrong_credentials_are_denied(backend: &Backend) {
    let credentials = match &backend.service {
        Service::Gcs(_) => Credentials::ServiceAccountKey(GcsServer::start().key_json().into()),
        _ => access_key("another-password"),
    };
    let store = store::open(&backend.config, &credentials).unwrap();
    refuses_all(&*store, ErrorKind::Denied).await;
    let error = store.put(upload("assets/a", "a"), &no_progress()).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Denied, "{error}");
}

async fn refuses_all(store: &dyn Store, kind: ErrorKind) {
    for error in [
        store.get("assets/a").await.unwrap_err(),
        store.stat("assets/a").await.unwrap_err(),
        store.list("assets/").await.unwrap_err(),
        store.delete("assets/a").await.unwrap_err(),
    ] {
        assert_eq!(error.kind(), kind, "{error}");
        assert!(error.is_outage());
        let place = store.uri().to_string();
        assert!(error.to_string().contains(place.trim_start_matches("file://")), "{error}");
    }
}

pub(crate) async fn a_long_listing_is_paged(backend: &Backend) {
    let count = if matches!(backend.service, Service::Minio { .. }) { 1010 } else { 120 };
    let keys: Vec<_> = (0..count).map(|n| format!("assets/{n:04}")).collect();
    let uploads = keys.iter().map(|key| upload(key, "")).chain([upload("assets/below/x", "")]);
    backend.store().put_all(uploads.collect(), &no_progress()).await.unwrap();
    assert_eq!(backend.keys("assets/").await, keys);
}
