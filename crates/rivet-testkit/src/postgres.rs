//! A real PostgreSQL server on loopback.

use std::fs::{self, File, Permissions};
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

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
        let mut postgres = Self::create(None);
        postgres.resume();
        postgres
    }

    /// The same, with its data in this empty folder, which everyone must be able to reach.
    pub fn start_in(data: &Path) -> Self {
        let mut postgres = Self::create(Some(data));
        postgres.resume();
        postgres
    }

    /// Starts a server that offers TLS with this certificate.
    pub fn start_with_tls(certificate: &TestCertificate) -> Self {
        let mut postgres = Self::create(None);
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
        self.ask("psql", &["-XqAt", "-c", sql])
    }

    /// The whole database as SQL, in which text inside a `bytea` can be read.
    pub fn dump(&self) -> String {
        self.ask("pg_dump", &[])
    }

    /// What it has logged, through all its starts.
    pub fn log(&self) -> String {
        self.folder.read("log")
    }

    /// Ends every process of the server with SIGKILL.
    pub fn kill(&mut self) {
        let Some(mut process) = self.process.take() else { return };
        // Stopped, it can neither replace its children nor free their ids for other processes.
        let server = Pid::from_child(&process);
        kill_process(server, Signal::STOP).expect("it is our child");
        // A new server refuses to start while any of them still has the shared memory.
        while let children @ [_, ..] = &living_children(server)[..] {
            for &child in children {
                let _ = kill_process(child, Signal::KILL);
            }
            thread::sleep(Duration::from_millis(10));
        }
        process.kill().and_then(|()| process.wait()).expect("it is our child");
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
        let log = File::options().create(true).append(true).open(self.folder.join("log"));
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
            .stderr(log.expect("a log can be made"))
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

    fn create(data: Option<&Path>) -> Self {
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
        if let Some(data) = data {
            chown(data, user(), user())
                .and_then(|()| symlink(data, postgres.folder.join("data")))
                .expect("the folder is ours");
        }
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

    /// What a client program prints, which must succeed.
    fn ask(&self, program: &str, arguments: &[&str]) -> String {
        let mut client = self.command(program);
        client.env("PGOPTIONS", "-c bytea_output=escape").args(arguments).arg(self.uri());
        let output = client.output().expect("the client runs");
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{program} {arguments:?}: {said}");
        String::from_utf8_lossy(&output.stdout).trim().to_owned()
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

/// Each has a session of its own, so no one signal reaches them all.
fn living_children(parent: Pid) -> Vec<Pid> {
    let mark = format!("\nPPid:\t{}\n", parent.as_raw_nonzero());
    let child = |entry: fs::DirEntry| {
        let id = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let status = fs::read_to_string(entry.path().join("status")).ok()?;
        (status.contains(&mark) && !status.contains("\nState:\tZ")).then_some(id)
    };
    fs::read_dir("/proc").expect("/proc is mounted").flatten().filter_map(child).collect()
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
