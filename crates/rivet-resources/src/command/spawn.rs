//! Starts a command in a session of its own, with nothing inherited from Rivet.

use std::ffi::{CString, OsStr};
use std::fs::File;
use std::io::{self, PipeReader, Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{self, Child, Stdio};

use nix::unistd::{self, Gid, Uid};
use rustix::fs::{self, MemfdFlags, Mode};

use super::{Command, PATH};
use crate::failure::{Failure, Result};
use crate::host::Account;

/// A started command.
pub(super) struct Running {
    pub(super) child: Child,
    /// Its standard error, and its standard output too unless that is captured.
    pub(super) output: PipeReader,
    pub(super) captured: Option<PipeReader>,
}

struct Credentials {
    uid: Uid,
    gid: Gid,
    groups: Vec<Gid>,
}

/// Starts `command`, which messages call `name`. `own` is the account that Rivet runs as.
pub(super) fn spawn(command: &Command, name: &str, own: Option<&Account>) -> Result<Running> {
    let uid = Uid::effective().as_raw();
    let switch = command.user.as_ref().filter(|user| uid == 0 || user.uid != uid);
    if let Some(user) = switch.filter(|_| uid != 0) {
        return Err(Failure::new(format!("only root can run {name} as {}", user.name)));
    }
    let cwd = command.cwd.as_deref().unwrap_or(Path::new("/"));
    if !cwd.is_dir() {
        return Err(Failure::missing(format!("{} is not a directory to run in", cwd.display())));
    }
    start(command, cwd, command.user.as_ref().or(own), switch).map_err(|error| {
        let message = format!("cannot run {name}: {error}");
        if error.kind() == io::ErrorKind::NotFound {
            Failure::missing(message)
        } else {
            Failure::new(message)
        }
    })
}

fn start(
    command: &Command,
    cwd: &Path,
    account: Option<&Account>,
    switch: Option<&Account>,
) -> io::Result<Running> {
    let launcher = command.launcher.iter().map(OsStr::new);
    let mut arguments = launcher.chain(command.argv.iter().map(OsStr::new));
    let program = arguments.next().ok_or(io::ErrorKind::InvalidInput)?;
    let mut process = process::Command::new(program);
    process.args(arguments).env_clear().env("PATH", PATH).env("LANG", "C.UTF-8");
    if let Some(Account { name, home, .. }) = account {
        process.env("HOME", home).env("USER", name).env("LOGNAME", name);
    }
    process.envs(command.env.iter().map(|(name, value)| (name, value)));

    let pipe = || -> io::Result<_> {
        let (reader, writer) = io::pipe()?;
        if let Some(user) = switch {
            // Or it could not open /dev/stdout and /dev/stderr.
            fs::fchown(&writer, Some(fs::Uid::from_raw(user.uid)), None)?;
        }
        Ok((reader, writer))
    };
    let (output, writer) = pipe()?;
    let (captured, stdout) = if command.capture {
        pipe().map(|(reader, writer)| (Some(reader), writer))?
    } else {
        (None, writer.try_clone()?)
    };
    process.stdout(stdout).stderr(writer).stdin(match &command.stdin {
        Some(bytes) => in_memory(bytes)?.into(),
        None => Stdio::null(),
    });

    let credentials = switch.map(credentials_of).transpose()?;
    isolate(&mut process, credentials, CString::new(cwd.as_os_str().as_bytes())?);
    Ok(Running { child: process.spawn()?, output, captured })
}

fn credentials_of(user: &Account) -> io::Result<Credentials> {
    let gid = Gid::from_raw(user.gid);
    let groups = unistd::getgrouplist(&CString::new(&*user.name)?, gid)?;
    Ok(Credentials { uid: Uid::from_raw(user.uid), gid, groups })
}

/// A file that never reaches a disk, and that a command can read at its own pace.
fn in_memory(bytes: &[u8]) -> io::Result<File> {
    let mut file = File::from(fs::memfd_create(c"rivet-input", MemfdFlags::CLOEXEC)?);
    file.write_all(bytes)?;
    file.rewind()?;
    Ok(file)
}

/// Reads and discards what a command's background children go on printing, for as long as they
/// live. Closing the pipe would kill them with SIGPIPE at their next line.
pub(super) fn drain_in_background(pipe: PipeReader) -> io::Result<()> {
    let mut cat = process::Command::new("cat");
    cat.env_clear().env("PATH", PATH).stdin(pipe).stdout(Stdio::null()).stderr(Stdio::null());
    isolate(&mut cat, None, c"/".to_owned());
    let mut cat = cat.spawn()?;
    std::thread::Builder::new().stack_size(64 * 1024).spawn(move || cat.wait())?;
    Ok(())
}

#[allow(unsafe_code, reason = "the standard library has no safe way to set these for a child")]
fn isolate(process: &mut process::Command, credentials: Option<Credentials>, cwd: CString) {
    let prepare = move || -> io::Result<()> {
        // No terminal to prompt on or to take Ctrl-C from, and one process group to kill.
        unistd::setsid()?;
        rustix::process::umask(Mode::from_raw_mode(0o022));
        if let Some(Credentials { uid, gid, groups }) = &credentials {
            unistd::setgroups(groups)?;
            unistd::setgid(*gid)?;
            unistd::setuid(*uid)?;
        }
        // As the user, who must not start in a directory that is closed to them.
        rustix::process::chdir(cwd.as_c_str())?;
        // Rivet's own descriptors close on exec; this covers those that it inherited.
        // SAFETY: both calls take only integers, and only set a flag on descriptors.
        unsafe {
            let flags = libc::CLOSE_RANGE_CLOEXEC;
            if libc::syscall(libc::SYS_close_range, 3, libc::c_uint::MAX, flags) != 0 {
                // Before Linux 5.11.
                for fd in 3..1024 {
                    libc::fcntl(fd, libc::F_SETFD, libc::FD_CLOEXEC);
                }
            }
        }
        Ok(())
    };
    // SAFETY: between fork and exec, `prepare` only makes system calls, on data that was
    // allocated before the fork. It takes no lock and allocates nothing.
    unsafe { process.pre_exec(prepare) };
}
