//! One run at a time.

use std::fs::{File, TryLockError};
use std::os::unix::fs::OpenOptionsExt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::{State, files};
use crate::{Error, Notice, Observer};

const POLL: Duration = Duration::from_millis(50);
/// `rivet disable` writes without the lock, so a young partial file may still be in use.
const ABANDONED_AFTER: Duration = Duration::from_secs(60);

/// The right to change the host and the state folder, until dropped.
///
/// It is the kernel's lock, which ends with the process however that ends. The file means nothing
/// by itself and is never removed, and commands do not inherit it.
pub(crate) struct Lock(#[expect(dead_code, reason = "held for its lock")] File);

impl State {
    /// Takes the lock, waiting at most `limit` for another run to end.
    pub(crate) fn lock(
        &self,
        limit: Duration,
        stop: &AtomicBool,
        observer: &dyn Observer,
    ) -> Result<Lock, Error> {
        let path = self.dir.join("lock");
        let file = File::options().write(true).create(true).truncate(false).mode(0o600).open(&path);
        let file = file.map_err(Error::io("open", &path))?;
        let mut waiting_since = None;
        loop {
            match file.try_lock() {
                Ok(()) => break,
                Err(TryLockError::Error(cause)) => return Err(Error::io("lock", &path)(cause)),
                Err(TryLockError::WouldBlock) => {}
            }
            if waiting_since.is_none() && !limit.is_zero() {
                observer.notice(Notice::WaitingForLock { limit });
            }
            if waiting_since.get_or_insert_with(Instant::now).elapsed() >= limit {
                return Err(Error::Locked { path, waited: limit });
            }
            if stop.load(Ordering::Relaxed) {
                return Err(Error::Interrupted);
            }
            std::thread::sleep(POLL);
        }
        files::sweep(&self.dir, ABANDONED_AFTER);
        Ok(Lock(file))
    }
}
