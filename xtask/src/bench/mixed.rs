//! A run with nothing to do on a real host with 200 files, 100 packages, 20 services and 20 users,
//! beside `puppet apply`.

use anyhow::{Context, Result, ensure};
use rivet_testkit::Throwaway;

use super::Bench;
use super::support::measure::{cost, median};
use super::support::table::{Table, memory, ratio, time};
use crate::needs::Need;
use crate::workspace::fixture;

/// Each tool's name, and a run of it that exits with 0 only if it changed nothing, or 2 if it did.
const TOOLS: [(&str, &[&str]); 2] = [
    ("rivet apply", &["rivet", "apply", "/srv/site", "--detailed-exitcode"]),
    (
        "puppet apply",
        &["puppet", "apply", "/srv/site/site.pp", "--detailed-exitcodes", "--no-report"],
    ),
];

/// Breaks one resource of each type. `hello` is the one package that the tree lacks.
const DRIFT: &str = "
    echo drift > /srv/mixed/file-199.conf
    dpkg --purge hello
    systemctl stop mixed-19
    userdel mixed-19";

const CONVERGED: &str = "
    grep -qx 'value = 199' /srv/mixed/file-199.conf
    test $(ls /srv/mixed | wc -l) = 200
    hello
    test $(systemctl is-active mixed-{0..19} | grep -cx active) = 20
    id mixed-{0..19}";

pub(super) fn run(bench: &Bench) -> Result<()> {
    let host = Throwaway::boot_tree(&Need::Trees.meet()?.join("tools"), &bench.binary("rivet"));
    host.copy_in(&fixture("bench/mixed"), Throwaway::SITE);
    host.sh("/srv/site/prepare.sh && rivet apply /srv/site");

    let mut table = Table::new(
        "Nothing to do on a host with 200 files, 100 packages, 20 services and 20 users",
        &["", "Time", "Ratio", "CPU", "Memory"],
    );
    let mut baseline = None;
    for (name, argv) in TOOLS.into_iter().take(if bench.peers() { 2 } else { 1 }) {
        let mut command = host.command(argv[0]);
        command.args(&argv[1..]);
        host.sh(DRIFT);
        let repair = command.output()?;
        ensure!(
            repair.status.code() == Some(2) && host.holds(CONVERGED),
            "{name} did not repair the host:\n{}{}",
            String::from_utf8_lossy(&repair.stdout),
            String::from_utf8_lossy(&repair.stderr),
        );
        let quiet = median(3 * bench.budget(), || cost(&mut command)).context(name)?;
        let rivet = *baseline.get_or_insert(quiet.wall);
        table.row([
            name.into(),
            time(quiet.wall),
            ratio(quiet.wall, rivet),
            time(quiet.cpu),
            memory(quiet.memory),
        ]);
    }
    table.print();
    Ok(())
}
