//! Signed URLs, against stores that check them.

use std::time::Duration;

use rivet_assets::ErrorKind;
use rivet_catalog::Digest;
use rivet_protocol::{AssetLocation, SignedUrl};

use crate::fixture::{Backend, access_key, downloader, fetch};

pub(crate) async fn a_signed_url_serves_one_asset_until_it_expires(backend: &Backend) {
    let files = [("main.hcl", "# code"), ("motd", "hello"), ("issue", "other")];
    let releases = backend.releases();
    let release = releases.load(backend.deploy(&files).await).await.unwrap();
    let (hello, host) = (Digest::of("hello"), downloader(&access_key("useless")));
    let sign = async |lifetime| {
        releases.sign_assets(&release, &[hello], lifetime).await.unwrap().remove(&hello).unwrap()
    };

    let location = sign(Duration::from_secs(900)).await;
    fetch(&host, &location, "hello").await.unwrap();

    let AssetLocation::Signed { url } = &location else { panic!("{location:?}") };
    let other = url.expose().replace(&hello.hex(), &Digest::of("other").hex());
    let longer = url.expose().replace("Expires=900", "Expires=901");
    let bare = url.expose().split_once('?').unwrap().0.to_owned();
    for (url, content) in [(other, "other"), (longer, "hello"), (bare, "hello")] {
        let location = AssetLocation::Signed { url: SignedUrl::new(url) };
        let error = fetch(&host, &location, content).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Denied, "{error}");
        assert!(!format!("{error:?}").contains("Signature="), "{error:?}");
    }

    let brief = Duration::from_secs(1);
    let location = sign(brief).await;
    backend.outlive(brief).await;
    let error = fetch(&host, &location, "hello").await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Expired, "{error}");
    assert!(error.to_string().ends_with(&format!("{}: its signed URL has expired", hello.hex())));

    for foreign in [Digest::of("# code"), Digest::of("of no release")] {
        let error = releases.sign_assets(&release, &[hello, foreign], brief).await.unwrap_err();
        assert!(error.to_string().contains("it is not an asset of release"), "{error}");
    }
}
