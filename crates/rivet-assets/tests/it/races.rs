//! Publishers that race, die or lose their answers, and prunes beside them.

use std::collections::HashSet;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::{join_all, pending, ready};
use jiff::{SignedDuration, Timestamp};
use rivet_assets::{Error, ErrorKind, PruneOptions, PublishOptions};
use tokio::sync::Notify;

use crate::fixture::{Backend, Site, Watched, asset_key, deploy, production, ruthless};

pub(crate) async fn racing_publishers_lose_nothing(backend: &Backend) {
    let publish = |n| async move {
        backend.deploy(&[("own", &format!("publisher {n}")), ("shared", "shared")]).await
    };
    let digests: HashSet<_> = join_all((0..6).map(publish)).await.into_iter().collect();
    let pointer = backend.releases().existing_pointer(&production()).await.unwrap();
    let past = pointer.history().iter().map(|deployment| deployment.release);
    assert_eq!(past.chain([pointer.live()]).collect::<HashSet<_>>(), digests);
    assert_eq!(pointer.history().len(), 5);
    for digest in digests {
        backend.verify(digest).await.unwrap();
    }
}

#[tokio::test]
async fn a_publisher_stopped_at_any_write_leaves_the_old_release_live() {
    let snapshot = Site::of(&[("main.hcl", "# new"), ("motd", "new")]).snapshot();
    for fatal in ["put assets/", "put sources/", "put releases/", "swap environments/"] {
        let (backend, died) = (Backend::folder(), Arc::new(Notify::new()));
        let old = backend.deploy(&[("motd", "old")]).await;
        let signal = died.clone();
        let (_, releases) = Watched::with(&backend, move |call| {
            if call.starts_with(fatal) {
                signal.notify_one();
                return pending().boxed();
            }
            ready(Ok(())).boxed()
        });
        tokio::select! {
            outcome = deploy(&releases, &snapshot) => panic!("no `{fatal}`: {outcome:?}"),
            () = died.notified() => {}
        }
        assert_eq!(backend.live().await, old);
        for listed in backend.releases().list().await.unwrap() {
            backend.verify(listed.digest).await.unwrap();
        }
        let new = deploy(&backend.releases(), &snapshot).await.unwrap();
        backend.verify(new).await.unwrap();
    }
}

#[tokio::test]
async fn a_change_whose_answer_was_lost_is_not_made_twice() {
    for kind in [ErrorKind::Conflict, ErrorKind::Unavailable] {
        let backend = Backend::folder();
        backend.deploy(&[("motd", "a")]).await;
        let b = backend.deploy(&[("motd", "b")]).await;
        backend.deploy(&[("motd", "c")]).await;
        let (watched, releases) = Watched::with(&backend, move |call| {
            let lost = call.starts_with("swapped").then(|| Error::new(kind, "pointer", "lost"));
            ready(lost.map_or(Ok(()), Err)).boxed()
        });
        releases.rollback(&production()).await.unwrap();
        assert_eq!((backend.live().await, watched.take("swapped")), (b, 1));
    }
}

#[tokio::test]
async fn two_rollbacks_at_once_go_back_one_step() {
    let backend = Backend::folder();
    backend.deploy(&[("motd", "a")]).await;
    let b = backend.deploy(&[("motd", "b")]).await;
    backend.deploy(&[("motd", "c")]).await;
    let mut rival = Some(backend.releases());
    let (_, releases) =
        Watched::with(&backend, move |call| match rival.take_if(|_| call.starts_with("swap ")) {
            Some(rival) => async move { rival.rollback(&production()).await.map(drop) }.boxed(),
            None => ready(Ok(())).boxed(),
        });
    assert_eq!(releases.rollback(&production()).await.unwrap_err().kind(), ErrorKind::Conflict);
    assert_eq!(backend.live().await, b);
}

#[tokio::test]
async fn a_publish_survives_a_prune_of_the_objects_that_it_found() {
    let backend = Backend::folder();
    backend.put(&asset_key("old"), "old").await;
    let mut pruner = Some(backend.releases());
    let (watched, releases) = Watched::with(&backend, move |call| {
        match pruner.take_if(|_| call.starts_with("put releases/")) {
            Some(pruner) => async move { pruner.prune(&ruthless(0)).await.map(drop) }.boxed(),
            None => ready(Ok(())).boxed(),
        }
    });
    let digest = deploy(&releases, &Site::of(&[("motd", "old")]).snapshot()).await.unwrap();
    assert_eq!(watched.take("put assets/"), 1);
    backend.verify(digest).await.unwrap();
}

#[tokio::test]
async fn a_prune_spares_what_was_published_since_it_looked() {
    let backend = Backend::folder();
    backend.put(&asset_key("old"), "old").await;
    let mut publisher = Some((backend.releases(), Site::of(&[("motd", "old")]).snapshot()));
    let (_, releases) = Watched::with(&backend, move |call| {
        match publisher.take_if(|_| call == "swap prune.json") {
            Some((releases, site)) => {
                async move { deploy(&releases, &site).await.map(drop) }.boxed()
            }
            None => ready(Ok(())).boxed(),
        }
    });
    assert_eq!(releases.prune(&ruthless(0)).await.unwrap().objects, 0);
    backend.verify(backend.live().await).await.unwrap();
}

#[tokio::test]
async fn only_a_publish_that_needs_a_threatened_object_waits_for_a_prune() {
    let backend = Backend::folder();
    let until = Timestamp::now() + SignedDuration::from_mins(5);
    let notice = |until| {
        format!(r#"{{"format":1,"id":1,"until":"{until}","removing":["{}"]}}"#, asset_key("old"))
    };
    backend.put("prune.json", notice(until)).await;
    backend.deploy(&[("motd", "unrelated")]).await;
    backend.put(&asset_key("old"), "old").await;
    let second = backend.releases().prune(&ruthless(0)).await.unwrap_err();
    assert!(second.to_string().contains("another prune is running"), "{second}");

    let (asked_again, mut reads) = (Arc::new(Notify::new()), 0);
    let signal = asked_again.clone();
    let (watched, releases) = Watched::with(&backend, move |call| {
        reads += usize::from(call == "get prune.json");
        if reads == 2 {
            signal.notify_one();
        }
        ready(Ok(())).boxed()
    });
    let (snapshot, options) = (Site::of(&[("motd", "old")]).snapshot(), PublishOptions::default());
    let prune_dies = async {
        asked_again.notified().await;
        assert_eq!(watched.take("stat"), 0);
        backend.store().delete(&asset_key("old")).await.unwrap();
        backend.put("prune.json", notice(Timestamp::now())).await;
    };
    let (published, ()) = tokio::join!(releases.publish(&snapshot, &options), prune_dies);
    backend.verify(published.unwrap().digest).await.unwrap();
    assert_eq!(backend.releases().prune(&PruneOptions::default()).await.unwrap().objects, 0);
}

#[tokio::test]
async fn a_failed_prune_withdraws_its_notice_unless_a_removal_went_unanswered() {
    for (kind, withdrawn) in [(ErrorKind::Denied, true), (ErrorKind::Unavailable, false)] {
        let backend = Backend::folder();
        backend.put(&asset_key("old"), "old").await;
        let (_, releases) = Watched::with(&backend, move |call| {
            let failure = call.starts_with("delete").then(|| Error::new(kind, "asset", "failed"));
            ready(failure.map_or(Ok(()), Err)).boxed()
        });
        assert_eq!(releases.prune(&ruthless(0)).await.unwrap_err().kind(), kind);
        assert_eq!(backend.releases().prune(&ruthless(0)).await.is_ok(), withdrawn);
    }
}
