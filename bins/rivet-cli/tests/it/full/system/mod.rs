//! Packages, repositories and services on throwaway hosts. A test whose name starts with a case's
//! id, such as `p1`, covers that kind of fault that users of other tools have met.

mod apt;
mod crashes;
mod debs;
mod dnf;
mod example_site;
mod repository;
mod service;

use rivet_testkit::{HostRun, Throwaway};

/// A `package` block, labelled by its name with `_` for what a label cannot hold.
fn package(name: &str, body: &str) -> String {
    format!("package \"{}\" {{\nname = \"{name}\"\n{body}\n}}\n", name.replace(['.', '+'], "_"))
}

/// Has the unit `holder` keep a POSIX lock on a file, as dpkg, apt and rpm do.
fn hold_lock(host: &Throwaway, path: &str) {
    let hold = "import fcntl, signal, sys; file = open(sys.argv[1], 'a'); fcntl.lockf(file, fcntl.LOCK_EX); \
                open('/tmp/held', 'w'); signal.pause()";
    host.sh(&format!("rm -f /tmp/held && systemd-run --unit=holder python3 -c \"{hold}\" {path}"));
    host.wait_until("test -e /tmp/held");
}

/// Applies the declared site, waiting this many seconds for the package manager's locks.
fn apply_with_patience(host: &Throwaway, seconds: u32) -> HostRun {
    let script = format!("RIVET_PACKAGE_LOCK_SECS={seconds} rivet apply /srv/site --json");
    HostRun::from_output(&host.try_sh(&script))
}

/// Makes a signing key, and puts its public half in the site as `NAME.asc`.
fn make_key(host: &Throwaway, name: &str) {
    host.sh(&format!(
        "gpg --batch --passphrase '' --quick-generate-key {name} rsa2048 sign never
         mkdir -p /srv/site && gpg --armor --export {name} > /srv/site/{name}.asc"
    ));
}

/// The programs that an apply of the declared site starts, when it has nothing to do.
fn programs_started(host: &Throwaway) -> Vec<String> {
    host.sh("strace -f -z -e trace=execve -o /tmp/trace rivet apply /srv/site --detailed-exitcode");
    let trace = host.read("/tmp/trace");
    let paths = trace.lines().filter_map(|line| line.split_once("execve(\"")?.1.split('"').next());
    paths.skip(1).filter_map(|path| path.rsplit('/').next()).map(str::to_owned).collect()
}
