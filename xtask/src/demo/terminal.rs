//! Runs commands as a person at a shell would, showing each before its output.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

const START_TIMEOUT: Duration = Duration::from_secs(60);

/// Announces the next part of the story.
pub(super) fn step(title: &str) {
    println!("\n# {title}");
}

pub(super) struct Terminal {
    binaries: PathBuf,
    folder: PathBuf,
}

/// A process in the background, ended on drop.
pub(super) struct Background(Child);

impl Terminal {
    pub(super) fn open(binaries: &Path, folder: &Path) -> Self {
        println!("$ PATH={}:\"$PATH\"", quote(&binaries.to_string_lossy()));
        println!("$ cd {}", quote(&folder.to_string_lossy()));
        Self { binaries: binaries.to_owned(), folder: folder.to_owned() }
    }

    pub(super) fn folder(&self) -> &Path {
        &self.folder
    }

    /// Runs a command that must exit with `status`, and shows and returns all that it printed.
    pub(super) fn run(&self, words: &[&str], status: i32) -> Result<String> {
        let output = self.finish(words, "", status)?;
        print!("{output}");
        Ok(output)
    }

    /// Runs a command that must succeed, and whose output has been seen before.
    pub(super) fn run_quietly(&self, words: &[&str]) -> Result<()> {
        self.finish(words, " > /dev/null 2>&1", 0).map(drop)
    }

    /// Starts the server, and waits until its log says that it listens.
    pub(super) fn serve(&self, words: &[&str], log: &str) -> Result<Background> {
        let mut command = self.command(words, &format!(" 2> {log} &"))?;
        let log = self.folder.join(log);
        let mut server = Background(command.stderr(File::create(&log)?).spawn()?);
        let deadline = Instant::now() + START_TIMEOUT;
        loop {
            let running = server.0.try_wait()?.is_none();
            let text = fs::read_to_string(&log)?;
            ensure!(running && Instant::now() < deadline, "the server did not start:\n{text}");
            if text.contains("listening") {
                return Ok(server);
            }
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    fn finish(&self, words: &[&str], suffix: &str, status: i32) -> Result<String> {
        // One pipe for both streams keeps their lines in order.
        let (mut reader, writer) = io::pipe()?;
        let child = self.command(words, suffix)?.stdout(writer.try_clone()?).stderr(writer).spawn();
        let mut child = child.with_context(|| format!("cannot start `{}`", words[0]))?;
        let mut output = String::new();
        reader.read_to_string(&mut output)?;
        let ended = child.wait()?;
        ensure!(ended.code() == Some(status), "`{}` ended with {ended}:\n{output}", words[0]);
        Ok(output)
    }

    fn command(&self, words: &[&str], suffix: &str) -> Result<Command> {
        println!(
            "$ {}{suffix}",
            words.iter().map(|word| quote(word)).collect::<Vec<_>>().join(" ")
        );
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        let path = [self.binaries.clone()].into_iter().chain(std::env::split_paths(&inherited));
        let mut command = Command::new(words[0]);
        command.args(&words[1..]).current_dir(&self.folder).stdin(Stdio::null());
        command.env("PATH", std::env::join_paths(path)?).env("NO_PROXY", "127.0.0.1");
        Ok(command)
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        // These fail only if it has already ended.
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// A word as a shell would read it.
fn quote(word: &str) -> String {
    if word.chars().all(|c| c.is_ascii_alphanumeric() || "_-+=/.,:".contains(c)) {
        word.to_owned()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}
