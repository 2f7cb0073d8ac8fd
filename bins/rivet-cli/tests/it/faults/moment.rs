//! Catching a run at a chosen step, so that a fault strikes while there is something to break.

use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::mpsc::Receiver;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
use rustix::process::Signal;

use crate::harness::{Held, Proxy, Running};

/// How soon a wait notices that the run has ended.
const PAUSE: Duration = Duration::from_millis(20);

/// A step that is yet to come.
pub(super) enum Moment {
    /// A piece of traffic.
    Traffic(Receiver<Held>),
    /// A name that comes or goes in a folder, after so many others.
    Change { watch: OwnedFd, after: u32 },
}

/// A process that stands still, and the traffic that it was caught by. Both go on when dropped.
pub(super) struct Caught<'a> {
    pub(super) run: &'a Running,
    pub(super) held: Option<Held>,
}

impl Moment {
    pub(super) fn traffic(proxy: &Proxy, after: u32) -> Self {
        Self::Traffic(proxy.trap(after))
    }

    /// In this folder, or in one that is now under it.
    pub(super) fn change(folder: &Path, after: u32) -> Self {
        let watch = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).unwrap();
        let changes = WatchFlags::CREATE | WatchFlags::MOVED_TO | WatchFlags::DELETE;
        let entries = walkdir::WalkDir::new(folder).into_iter().flatten();
        for folder in entries.filter(|entry| entry.file_type().is_dir()) {
            inotify::add_watch(&watch, folder.path(), changes).unwrap();
        }
        Self::Change { watch, after }
    }

    /// `None` if the process ends first.
    pub(super) fn catch(mut self, run: &Running) -> Option<Caught<'_>> {
        while !run.has_ended() {
            let held = match &mut self {
                Self::Traffic(trap) => trap.recv_timeout(PAUSE).ok().map(Some),
                Self::Change { watch, after } => {
                    let left = after.checked_sub(changes(watch));
                    left.map(|left| *after = left).is_none().then_some(None)
                }
            };
            if let Some(held) = held {
                return run.freeze().then(|| Caught { run, held });
            }
        }
        None
    }
}

/// How many changes have come, after a short wait for the first.
fn changes(watch: &OwnedFd) -> u32 {
    let pause = Timespec::try_from(PAUSE).unwrap();
    let _ = poll(&mut [PollFd::new(watch, PollFlags::IN)], Some(&pause));
    let mut buffer = [MaybeUninit::uninit(); 4096];
    let (mut events, mut count) = (inotify::Reader::new(watch, &mut buffer), 0);
    while events.next().is_ok() {
        count += 1;
    }
    count
}

impl Drop for Caught<'_> {
    fn drop(&mut self) {
        self.run.signal(Signal::CONT);
    }
}
