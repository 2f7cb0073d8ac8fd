//! Starts a plugin's process, which inherits nothing from Rivet and cannot outlive it.

use std::io;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;
use std::sync::mpsc::{self, Sender};

use rustix::process::{Signal, set_parent_process_death_signal, setsid, umask};

use crate::image::Image;
use crate::locked;
use crate::sandbox::Sandbox;

/// The search path of a plugin on a host.
const PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

type Order = (Command, Sender<io::Result<Child>>);

pub(crate) fn spawn(image: &Image, sandbox: Option<Sandbox>) -> io::Result<Child> {
    // A script's interpreter opens this path too, so the descriptor stays open in the child.
    let descriptor = image.file.as_raw_fd();
    let mut command = Command::new(format!("/proc/self/fd/{descriptor}"));
    command.env_clear().current_dir("/");
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    if sandbox.is_none() {
        command.env("PATH", PATH).env("LANG", "C.UTF-8");
    }
    isolate(&mut command, descriptor, sandbox);
    from_lasting_thread(command)
}

/// The kernel sends the death signal when the parent *thread* ends, so all plugins are children
/// of one that lasts as long as the process.
fn from_lasting_thread(command: Command) -> io::Result<Child> {
    static PARENT: Mutex<Option<Sender<Order>>> = Mutex::new(None);
    let mut parent = locked(&PARENT);
    if parent.is_none() {
        let (sender, orders) = mpsc::channel::<Order>();
        std::thread::Builder::new().name("plugin-parent".into()).spawn(move || {
            for (mut command, reply) in orders {
                let _ = reply.send(command.spawn());
            }
        })?;
        *parent = Some(sender);
    }
    let (reply, started) = mpsc::channel();
    // An order that is not taken is dropped with its `reply`, which the wait below reports.
    if let Some(parent) = &*parent {
        let _ = parent.send((command, reply));
    }
    started.recv().map_err(io::Error::other)?
}

#[allow(unsafe_code, reason = "the standard library has no safe way to set these for a child")]
fn isolate(command: &mut Command, image: RawFd, mut sandbox: Option<Sandbox>) {
    let prepare = move || -> io::Result<()> {
        setsid()?;
        umask(rustix::fs::Mode::from_raw_mode(0o022));
        set_parent_process_death_signal(Some(Signal::KILL))?;
        // SAFETY: both calls take only integers, and only set a flag on descriptors.
        let closing = unsafe {
            let flags = libc::CLOSE_RANGE_CLOEXEC;
            let closing = libc::syscall(libc::SYS_close_range, 3, libc::c_uint::MAX, flags) == 0;
            libc::fcntl(image, libc::F_SETFD, 0);
            closing
        };
        match &mut sandbox {
            // An inherited descriptor would be a way out. Every kernel with Landlock has the call.
            Some(_) if !closing => Err(io::Error::from_raw_os_error(libc::ENOSYS)),
            Some(sandbox) => sandbox.enter(),
            None => Ok(()),
        }
    };
    // SAFETY: between fork and exec, `prepare` only makes system calls, on data that was
    // allocated before the fork. It takes no lock and allocates nothing.
    unsafe { command.pre_exec(prepare) };
}
