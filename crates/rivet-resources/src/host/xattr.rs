//! Carries ACLs, labels and other extended attributes over to a file's replacement.

use std::fs::File;
use std::path::{Path, PathBuf};

use rustix::fs::{self, Mode, XattrFlags};
use rustix::io::{Errno, Result};

use super::Host;
use crate::command::Command;

const ACL: &[u8] = b"system.posix_acl_access";

/// These vouch for the old bytes, and the kernel drops or redoes them on any write.
const BOUND_TO_CONTENT: [&[u8]; 3] = [b"security.capability", b"security.ima", b"security.evm"];

/// The kernel's limit on a value, and on the list of names.
const MAX_BYTES: usize = 64 * 1024;

/// Gives `new` the attributes of `old`. Its permissions never exceed `mode` meanwhile.
pub(super) fn copy(old: &File, new: &File, mode: u32) -> Result<()> {
    let mut names = vec![0; MAX_BYTES];
    let length = match fs::flistxattr(old, &mut names[..]) {
        Err(Errno::NOTSUP) => return Ok(()),
        length => length?,
    };
    // The directory's default ACL may have given it one that the old file did not have.
    match fs::fremovexattr(new, ACL) {
        Ok(()) | Err(Errno::NODATA | Errno::NOTSUP) => {}
        Err(error) => return Err(error),
    }
    let mut acl = None;
    for name in names[..length].split(|byte| *byte == 0) {
        if name.is_empty() || BOUND_TO_CONTENT.contains(&name) {
            continue;
        }
        let value = get(old, name)?;
        if name == ACL {
            acl = Some(value);
        } else if get(new, name).ok().as_ref() != Some(&value) {
            match fs::fsetxattr(new, name, &value, XattrFlags::empty()) {
                // Anyone but root needs write permission to set a user attribute.
                Err(Errno::ACCESS) => {
                    fs::fchmod(new, Mode::from_raw_mode(mode & 0o400 | 0o200))?;
                    fs::fsetxattr(new, name, &value, XattrFlags::empty())?;
                }
                set => set?,
            }
        }
    }
    if let Some(mut acl) = acl {
        fit_acl(&mut acl, mode);
        fs::fsetxattr(new, ACL, &acl, XattrFlags::empty())?;
    }
    Ok(())
}

fn get(file: &File, name: &[u8]) -> Result<Vec<u8>> {
    let mut value = vec![0; MAX_BYTES];
    let length = fs::fgetxattr(file, name, &mut value[..])?;
    value.truncate(length);
    Ok(value)
}

/// Does to an ACL what `chmod` would, since setting it also sets the mode.
///
/// The layout is that of `linux/posix_acl_xattr.h`: a version, then entries of a tag, permissions
/// and an id. A stored ACL always has a mask, which the group bits stand for.
fn fit_acl(acl: &mut [u8], mode: u32) {
    const OWNER: u8 = 0x01;
    const MASK: u8 = 0x10;
    const OTHER: u8 = 0x20;
    for entry in acl.get_mut(4..).unwrap_or_default().chunks_exact_mut(8) {
        let shift = match entry[0] {
            OWNER => 6,
            MASK => 3,
            OTHER => 0,
            _ => continue,
        };
        entry[2] = (mode >> shift & 7) as u8;
    }
}

impl Host<'_> {
    /// Gives new objects the SELinux label that the policy has for their paths. The kernel gave
    /// them only the one that follows from their directory.
    pub(super) fn label(&self, created: &[PathBuf]) {
        if created.is_empty()
            || self.uid != 0
            || !*self.selinux.get_or_init(|| Path::new("/sys/fs/selinux/enforce").exists())
        {
            return;
        }
        for paths in created.chunks(256) {
            let restorecon = Command::new("restorecon").arg("--").args(paths);
            if let Err(failure) = self.query(&restorecon).and_then(|ended| ended.success()) {
                self.warn(format!("new files may lack their SELinux label: {}", failure.message()));
            }
        }
    }
}
