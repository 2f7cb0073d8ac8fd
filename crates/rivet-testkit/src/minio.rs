//! A real MinIO server on loopback.

use std::fs::File;
use std::io::{Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use crate::TestFolder;

/// A server with one empty bucket, stopped on drop.
#[derive(Debug)]
pub struct Minio {
    program: PathBuf,
    process: Option<Child>,
    address: SocketAddr,
    data: TestFolder,
}

impl Minio {
    /// The bucket that exists.
    pub const BUCKET: &str = "rivet-test";
    /// The id of the access key.
    pub const KEY_ID: &str = "rivet-test-user";
    /// Its secret.
    pub const SECRET: &str = "rivet-test-password";

    /// Starts the `minio` in the folder that `RIVET_TEST_MINIO` names.
    pub fn start() -> Self {
        let folder = env::var_os("RIVET_TEST_MINIO");
        let folder = folder.expect("RIVET_TEST_MINIO is not set: run `cargo xtask test --full`");
        Self::start_program(&PathBuf::from(folder).join("minio"))
    }

    /// Starts this `minio`, and waits until it serves.
    pub fn start_program(program: &Path) -> Self {
        let data = TestFolder::new();
        data.folder(format!("data/{}", Self::BUCKET));
        // MinIO does not report a port that it chose.
        let free = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).and_then(|free| free.local_addr());
        let address = free.expect("a free port");
        let mut minio = Self { program: program.to_owned(), process: None, address, data };
        minio.resume();
        minio
    }

    /// Ends the server with SIGKILL.
    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            let _ = process.kill();
            let _ = process.wait();
        }
    }

    /// Starts it again on the same port, and waits until it serves.
    pub fn resume(&mut self) {
        let Self { program, address, data, .. } = &*self;
        let process = Command::new(program)
            .args(["server", "--quiet", "--address", &address.to_string(), "--certs-dir"])
            .args([data.join("certs"), data.join("data")])
            .env_clear()
            .env("HOME", data.path())
            .envs([("MINIO_UPDATE", "off"), ("MINIO_BROWSER", "off")])
            .envs([("MINIO_ROOT_USER", Self::KEY_ID), ("MINIO_ROOT_PASSWORD", Self::SECRET)])
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(File::create(data.join("log")).expect("a log can be made"))
            .spawn()
            .unwrap_or_else(|error| panic!("cannot start {}: {error}", program.display()));
        self.process = Some(process);
        let deadline = Instant::now() + Duration::from_secs(60);
        while !self.is_ready() {
            let running = self.process.as_mut().is_some_and(|it| matches!(it.try_wait(), Ok(None)));
            assert!(running && Instant::now() < deadline, "MinIO: {}", self.data.read("log"));
            thread::sleep(Duration::from_millis(100));
        }
    }

    /// The folder in which it keeps the bucket's objects, neither compressed nor encrypted.
    pub fn bucket_folder(&self) -> PathBuf {
        self.data.join("data").join(Self::BUCKET)
    }

    /// Where the server listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The value for a store's `endpoint`.
    pub fn endpoint(&self) -> String {
        format!("http://{}", self.address)
    }

    fn is_ready(&self) -> bool {
        let mut answer = String::new();
        let asked = TcpStream::connect(self.address).and_then(|mut stream| {
            stream.set_read_timeout(Some(Duration::from_secs(5)))?;
            stream.write_all(b"GET /minio/health/cluster HTTP/1.0\r\nHost: localhost\r\n\r\n")?;
            stream.read_to_string(&mut answer)
        });
        asked.is_ok() && answer.starts_with("HTTP/1.0 200")
    }
}

impl Drop for Minio {
    fn drop(&mut self) {
        self.kill();
    }
}
