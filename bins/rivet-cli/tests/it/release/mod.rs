//! `rivet release`, and hosts that converge from a bucket.

mod bucket;
mod commands;
mod stories;

/// Makes a test of each story, on the bucket that `$bucket` starts.
macro_rules! stories {
    ($bucket:expr, $marker:meta) => {
        stories!(
            $bucket,
            $marker,
            a_host_without_credentials_outlives_its_urls_and_keeps_no_secret,
            a_host_with_credentials_reads_the_bucket_itself,
            an_external_asset_is_read_with_the_hosts_credentials,
            source_mode_compiles_on_the_host,
            a_killed_publisher_changes_nothing_and_racing_ones_lose_nothing,
            a_missing_bucket_and_a_refusal_are_explained
        );
    };
    ($bucket:expr, $marker:meta, $($story:ident),+) => {$(
        #[test]
        #[$marker]
        fn $story() {
            crate::release::stories::$story(&$bucket);
        }
    )+};
}

mod on_gcs {
    stories!(crate::release::bucket::Bucket::gcs(), cfg(test));
}

mod on_gcs_with_iam_signing {
    stories!(
        crate::release::bucket::Bucket::gcs_from_a_machine(),
        cfg(test),
        a_host_without_credentials_outlives_its_urls_and_keeps_no_secret
    );
}

mod full {
    mod on_minio {
        stories!(crate::release::bucket::Bucket::minio(), ignore = "needs MinIO");
    }
}
