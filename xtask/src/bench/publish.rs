//! Publishing a large site to MinIO, beside `rclone copy`.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rivet_testkit::{Minio, TestFolder};
use serde_json::Value;

use super::Bench;
use super::asset::write_gigabyte;
use super::support::measure::{Cost, cost, median};
use super::support::server::Server;
use super::support::table::{Table, memory, ratio, time};
use crate::needs::Need;
use crate::process::Run;

const MINIO: Need = Need::Conda("minio-server");
const RCLONE: Need = Need::Conda("rclone");
const FILES: usize = 5000;
/// The file that each later publish changes.
const EDITED: &str = "site/files/7/7.conf";
const CREDENTIALS: [(&str, &str); 3] = [
    ("AWS_ACCESS_KEY_ID", Minio::KEY_ID),
    ("AWS_SECRET_ACCESS_KEY", Minio::SECRET),
    ("AWS_EC2_METADATA_DISABLED", "true"),
];

pub(super) fn prepare(peers: bool) -> Result<()> {
    MINIO.meet()?;
    if peers { RCLONE.meet().map(drop) } else { Ok(()) }
}

pub(super) fn run(bench: &Bench) -> Result<()> {
    let scratch = TestFolder::new();
    let site = write_site(&scratch)?;
    let mut edits = 0;
    let mut edit = || {
        edits += 1;
        scratch.write(EDITED, format!("edit {edits}\n"));
    };
    let title = "Publishing 5,000 files and a 1 GB asset to MinIO";
    let mut table = Table::new(title, &["", "Time", "CPU", "Peak memory", "Time over Rivet's"]);
    let mut row = |name: &str, cost: Cost, rivet: Option<Cost>| {
        let over = rivet.map(|rivet| ratio(cost.wall, rivet.wall)).unwrap_or_default();
        table.row([name.into(), time(cost.wall), time(cost.cpu), memory(cost.memory), over]);
    };

    let minio = start_minio()?;
    let first = cost(release(bench, &minio, "publish").arg(&site))?;
    row("rivet release publish, the first", first, None);
    let changed = median(bench.budget(), || {
        edit();
        cost(release(bench, &minio, "publish").arg(&site))
    })?;
    row("rivet release publish, one file changed", changed, None);
    let live = time_to_live(bench, &scratch, &minio, &mut edit)?;
    release(bench, &minio, "validate").read()?;
    drop(minio);

    // With nothing to upload and the store at hand, what remains is hashing and checking the site.
    let mut local = bench.rivet();
    local.args(["release", "publish"]).arg(&site).arg("--store").arg(scratch.join("local"));
    local.read()?;
    row(
        "of which hashing and checking the site",
        median(bench.budget(), || cost(&mut local))?,
        None,
    );
    std::fs::remove_dir_all(scratch.join("local"))?;

    for (name, options) in
        [("rclone copy", &[][..]), ("rclone copy --transfers 32", &["--transfers", "32"])]
    {
        if bench.peers() {
            let minio = start_minio()?;
            let copy = || cost(rclone(&minio, "copy", &site)?.args(options));
            row(&format!("{name}, the first"), copy()?, Some(first));
            edit();
            row(&format!("{name}, one file changed"), copy()?, Some(changed));
            rclone(&minio, "check", &site)?.read()?;
        }
    }
    table.print();
    println!(
        "With `poll_secs = 1`, the service served a change at most {} after its publish.\n",
        time(live)
    );
    Ok(())
}

/// Files of 0.2 to 8 KB that all differ, each of them an asset.
fn write_site(scratch: &TestFolder) -> Result<std::path::PathBuf> {
    let mut random = fastrand::Rng::with_seed(1);
    for n in 0..FILES {
        let text: String = (0..random.usize(200..8000)).map(|_| random.alphanumeric()).collect();
        scratch.write(format!("site/files/{}/{n}.conf", n % 100), text);
    }
    let main = r#"directory "files" {
  path   = "/srv/files"
  source = asset("files")
}
file "large" {
  path   = "/srv/large.bin"
  source = asset("large.bin")
}
"#;
    scratch.write("site/main.hcl", main);
    write_gigabyte(&scratch.join("site/large.bin"))?;
    Ok(scratch.join("site"))
}

/// Starts an empty MinIO, once no earlier write is left to slow it.
fn start_minio() -> Result<Minio> {
    rustix::fs::sync();
    Ok(Minio::start_program(&MINIO.meet()?.join("minio")))
}

fn store() -> String {
    format!("s3://{}/site", Minio::BUCKET)
}

/// The longest wait, over a few changes, from the end of a publish until the service has loaded it.
fn time_to_live(
    bench: &Bench,
    scratch: &TestFolder,
    minio: &Minio,
    edit: &mut impl FnMut(),
) -> Result<Duration> {
    let source =
        format!("uri = \"{}\"\nendpoint = \"{}\"\npoll_secs = 1", store(), minio.endpoint());
    let _server = Server::serve(bench, scratch, &source, &CREDENTIALS)?;
    let mut longest = Duration::ZERO;
    for _ in 0..5 {
        edit();
        let printed =
            release(bench, minio, "publish").arg(scratch.join("site")).arg("--json").read()?;
        let published = Instant::now();
        let report: Value = serde_json::from_str(&printed)?;
        ensure!(report["uploaded_objects"].as_u64().is_some_and(|n| n <= 3), "too much: {report}");
        let digest = report["release"].as_str().context("no release was named")?;
        while !scratch.read("server.log").contains(digest) {
            ensure!(published.elapsed().as_secs() < 60, "{}", scratch.read("server.log"));
            std::thread::sleep(Duration::from_millis(5));
        }
        longest = longest.max(published.elapsed());
    }
    Ok(longest)
}

fn release(bench: &Bench, minio: &Minio, verb: &str) -> Command {
    let mut command = bench.rivet();
    command.env_clear().envs(CREDENTIALS).env("AWS_ENDPOINT_URL", minio.endpoint());
    command.args(["release", verb, "--store", &store(), "--environment", "production"]);
    command
}

fn rclone(minio: &Minio, verb: &str, site: &Path) -> Result<Command> {
    let mut command = Command::new(RCLONE.meet()?.join("rclone"));
    command.env_clear().envs(CREDENTIALS);
    command.args([verb, "--config", "/dev/null", "--s3-provider", "Minio"]);
    command.args(["--s3-endpoint", &minio.endpoint(), "--s3-access-key-id", Minio::KEY_ID]);
    command.args(["--s3-secret-access-key", Minio::SECRET]);
    command.arg(site).arg(format!(":s3:{}/site", Minio::BUCKET));
    Ok(command)
}
