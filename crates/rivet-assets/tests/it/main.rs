//! Stores and releases: one contract on a folder, the test kit's GCS server and a real MinIO.

mod bad_input;
mod contract;
mod downloads;
mod fixture;
mod folder;
mod outages;
mod races;
mod releases;
mod signing;

/// Makes a test of each case, on the store that `$backend` starts.
macro_rules! suite {
    ($backend:expr, $marker:meta, [$($module:ident::$case:ident),* $(,)?]) => {$(
        #[tokio::test]
        #[$marker]
        async fn $case() {
            crate::$module::$case(&$backend).await;
        }
    )*};
}

macro_rules! every_store {
    ($backend:expr, $marker:meta) => {
        suite!(
            $backend,
            $marker,
            [
                contract::objects_are_written_read_listed_and_removed,
                contract::one_of_many_swaps_wins,
                contract::a_large_file_is_streamed_unless_it_changed,
                contract::a_missing_store_is_never_a_missing_object,
                releases::a_release_comes_back_as_it_was_published,
                releases::rollback_walks_back_and_never_toggles,
                releases::prune_keeps_what_environments_need,
                releases::damage_is_named_and_mended,
                races::racing_publishers_lose_nothing,
                downloads::a_host_fetches_with_its_own_credentials,
            ]
        );
    };
}

macro_rules! every_cloud {
    ($backend:expr, $marker:meta) => {
        every_store!($backend, $marker);
        suite!(
            $backend,
            $marker,
            [
                contract::wrong_credentials_are_denied,
                contract::a_long_listing_is_paged,
                signing::a_signed_url_serves_one_asset_until_it_expires,
            ]
        );
    };
}

mod on_a_folder {
    every_store!(crate::fixture::Backend::folder(), cfg(test));
}

mod on_gcs {
    every_cloud!(crate::fixture::Backend::gcs(), cfg(test));
}

mod full {
    mod on_minio {
        every_cloud!(crate::fixture::Backend::minio(), ignore = "needs MinIO");
    }
}
