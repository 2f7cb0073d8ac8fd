//! A file system that can be made full.

use std::path::{Path, PathBuf};

use rustix::fs::statvfs;
use rustix::mount::{MountFlags, UnmountFlags, mount, mount_remount, unmount};

use super::sandbox::Sandbox;
use crate::harness::wait_until;

/// A tmpfs, unmounted on drop.
pub(super) struct Disk(PathBuf);

impl Disk {
    /// What a program says of a full disk.
    pub(super) const FULL: &str = "No space left on device";

    pub(super) fn mount(_: &Sandbox, folder: &Path) -> Self {
        mount("tmpfs", folder, "tmpfs", MountFlags::empty(), c"mode=0700,size=2g").unwrap();
        Self(folder.to_owned())
    }

    /// Leaves only so many bytes free. Shrinking it costs less than writing to it.
    pub(super) fn fill(&self, room: u64) {
        // The kernel refuses if more has been written meanwhile.
        wait_until("the disk is full", || {
            let disk = statvfs(&self.0).unwrap();
            let used = (disk.f_blocks - disk.f_bfree) * disk.f_frsize;
            // A size of 0 would mean no limit.
            let size = format!("size={}", (used + room).max(1));
            mount_remount(&self.0, MountFlags::empty(), size).is_ok()
        });
    }

    pub(super) fn free(&self) {
        mount_remount(&self.0, MountFlags::empty(), "size=2g").unwrap();
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        let _ = unmount(&self.0, UnmountFlags::DETACH);
    }
}
