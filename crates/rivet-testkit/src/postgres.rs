//! A real PostgreSQL server on loopback.

use std::fs::{self, File, Permissions};
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use crate::{TestCertificate, TestFolder};

/// Where Debian installs each version's programs.
const VERSIONS: &str = "/usr/lib/postgresql";
/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;

/// A server with one empty database, stopped on drop.
#[derive(Debug)]
pub struct Postgres {
    programs: PathBuf,
    folder: TestFolder,
    port: u16,
    options: Vec<&'static str>,
    process: Option<Child>,
}

impl Postgres {
    /// The password of the user `rivet`.
    pub const PASSWORD: &str = "rivet-test-password";

    /// Starts a server that has no TLS.
    pub fn start() -> Self {
        let mut postgres = Self::create();
        postgres.resume();
        postgres
    }

    /// Starts a server that offers TLS with this certificate.
    pub fn start_with_tls(certificate: &TestCertificate) -> Self {
        let mut postgres = Self::create();
        postgres.give("data/server.crt", certificate.chain_pem());
        postgres.give("data/server.key", certificate.key_pem());
        postgres.options.push("--ssl=on");
        postgres.resume();
        postgres
    }

    /// The value for `state { uri }`, with the password.
    pub fn uri(&self) -> String {
        format!("postgres://rivet:{}@127.0.0.1:{}/postgres", Self::PASSWORD, self.port)
    }

    /// The port that it listens on.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// Runs SQL with `psql`, and returns the rows as text.
    pub fn sql(&self, sql: &str) -> String {
        let mut psql = self.command("psql");
        let output = psql.args(["-XqAt", "-c", sql, &self.uri()]).output().expect("psql runs");
        assert!(output.status.success(), "{sql}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).trim().to_owned()
    }

    /// Ends the server as a crash would: with no checkpoint, and no word to its clients.
    pub fn crash(&mut self) {
        let Some(mut process) = self.process.take() else { return };
        let stop = ["stop", "--silent", "--mode=immediate", "--pgdata=data"];
        if !self.command("pg_ctl").args(stop).status().is_ok_and(|status| status.success()) {
            let _ = process.kill();
        }
        let _ = process.wait();
    }

    /// Starts it again on the same port, and waits until it serves.
    pub fn resume(&mut self) {
        let port = format!("--port={}", self.port);
        let process = self
            .command("postgres")
            .args([
                "-D",
                "data",
                "--listen_addresses=127.0.0.1",
                "--unix_socket_directories=",
                &port,
            ])
            .args(&self.options)
            .stderr(File::create(self.folder.join("log")).expect("a log can be made"))
            .spawn();
        let mut probe = self.command("pg_isready");
        probe.args(["--quiet", "--host=127.0.0.1", "--username=rivet", "--dbname=postgres", &port]);
        let process = self.process.insert(process.expect("postgres runs"));
        let deadline = Instant::now() + Duration::from_secs(60);
        while !probe.status().expect("pg_isready runs").success() {
            let running = process.try_wait().is_ok_and(|exit| exit.is_none());
            assert!(
                running && Instant::now() < deadline,
                "PostgreSQL: {}",
                self.folder.read("log")
            );
            thread::sleep(Duration::from_millis(100));
        }
    }

    fn create() -> Self {
        let versions = fs::read_dir(VERSIONS).into_iter().flatten().flatten();
        let programs = versions
            .map(|version| version.path().join("bin"))
            .filter(|programs| programs.join("initdb").exists())
            .max()
            .expect("PostgreSQL is not installed: run `cargo xtask test --full`");
        let free = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).and_then(|free| free.local_addr());
        let (folder, port) = (TestFolder::new(), free.expect("a free port").port());
        let postgres = Self { programs, folder, port, options: Vec::new(), process: None };
        chown(postgres.folder.path(), user(), user()).expect("the folder is ours");
        postgres.give("password", Self::PASSWORD);
        let output = postgres
            .command("initdb")
            .args(["--username=rivet", "--pwfile=password", "--auth=scram-sha-256"])
            .args(["--encoding=UTF8", "--no-sync", "data"])
            .output()
            .expect("initdb runs");
        assert!(output.status.success(), "initdb: {}", String::from_utf8_lossy(&output.stderr));
        postgres
    }

    /// Writes a file that only the server can read.
    fn give(&self, name: &str, text: &str) {
        let path = self.folder.join(name);
        fs::write(&path, text)
            .and_then(|()| fs::set_permissions(&path, Permissions::from_mode(0o600)))
            .and_then(|()| chown(&path, user(), user()))
            .expect("the folder is writable");
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(self.programs.join(program));
        command.env_clear().current_dir(self.folder.path()).stdin(Stdio::null());
        if let Some(user) = user() {
            command.uid(user).gid(user);
        }
        command
    }
}

/// Whom the server runs as, if not as the tests do.
fn user() -> Option<u32> {
    fs::metadata("/proc/self").is_ok_and(|process| process.uid() == 0).then_some(NOBODY)
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.crash();
    }
}
