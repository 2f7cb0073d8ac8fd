//! `rivet release`, on a store in a folder.

use std::fs;

use anyhow::Result;
use rivet_testkit::TestFolder;

use super::within;
use crate::bench::Bench;
use crate::bench::support::fleet::Fleet;
use crate::bench::support::growth::Costs;
use crate::bench::support::measure::cost_of_printing;
use crate::bench::support::server::published;
use crate::process::Run;

const PUBLISH: &str = "publish site --environment production";

pub(super) fn large_release(bench: &Bench, factor: usize, costs: &mut Costs) -> Result<()> {
    let (scratch, files) = (TestFolder::new(), 200 * factor);
    write_assets(&scratch, files);
    let release =
        |words: &str| within(&scratch, bench.rivet(), &format!("release {words} --store store"));
    costs.add("rivet release publish, the first", || {
        fs::remove_dir_all(scratch.folder("store"))?;
        cost_of_printing(&mut release(PUBLISH), &format!("{} files; uploaded", files + 1))
    })?;
    let mut edits = 0;
    costs.add("rivet release publish, one file changed", || {
        edits += 1;
        scratch.write("site/files/0.conf", format!("edit {edits}\n"));
        cost_of_printing(&mut release(PUBLISH), "uploaded 2 new")
    })?;
    costs.command(
        "rivet release validate",
        &mut release("validate"),
        &format!("{} files intact", files + 1),
    )?;
    scratch.write("facts.json", r#"{"assets": true}"#);
    costs.command("rivet release compile", &mut release("compile --facts facts.json"), "/srv/files")
}

pub(super) fn many_releases(bench: &Bench, factor: usize, costs: &mut Costs) -> Result<()> {
    let scratch = TestFolder::new();
    Fleet(100).site(&scratch, "/srv/fleet".as_ref())?;
    let release =
        |words: &str| within(&scratch, bench.rivet(), &format!("release {words} --store store"));
    let publish = |number| {
        scratch.write("site/modules/app/static.txt", format!("release {number}\n"));
        published(&mut release(PUBLISH))
    };
    let first = publish(0)?;
    (1..10 * factor).try_for_each(|number| publish(number).map(drop))?;

    let short = &first["sha256:".len()..][..12];
    costs.command("rivet release list", &mut release("list"), short)?;
    costs.command(
        "rivet release prune, with none old enough",
        &mut release("prune"),
        " 0 releases",
    )?;
    let (mut promote, mut rollback) =
        (release(&format!("promote {short} --environment production")), release("rollback"));
    costs.command_after(
        "rivet release rollback",
        &mut promote,
        &mut rollback,
        &format!("in place of {short}"),
    )?;
    costs.add("rivet release promote", || {
        let cost = cost_of_printing(&mut promote, &format!("now uses {short}"))?;
        rollback.read().map(|_| cost)
    })
}

/// Adds to the site a folder of so many assets, for hosts that have the fact `assets`.
pub(super) fn write_assets(scratch: &TestFolder, count: usize) {
    for n in 0..count {
        scratch.write(format!("site/files/{n}.conf"), format!("setting {n}\n").repeat(200));
    }
    let block = r#"directory "files" {
  when   = can(facts.assets)
  path   = "/srv/files"
  source = asset("files")
}
"#;
    scratch.write("site/assets.hcl", block);
}
