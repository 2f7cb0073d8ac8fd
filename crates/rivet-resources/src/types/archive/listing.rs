//! Reads a whole archive and checks every member, before anything is extracted.

use std::collections::BTreeMap;
use std::io::{Read, Seek};
use std::path::{Component, Path, PathBuf};

use rivet_catalog::Digest;
use rivet_catalog::schema::PATH_MAX;

use super::format::{self, Header, MemberKind, damaged};
use super::record::{Entry, Item, Name};
use crate::failure::{Failure, Result};
use crate::host::{DIRECTORY_MODE, FILE_MODE, Host, digest_of};

const MAX_MEMBERS: usize = 1_000_000;

/// The most that one archive's files may add up to.
const MAX_BYTES: u64 = 256 << 30;

/// The most directories above a member.
const MAX_DEPTH: usize = 128;

/// What the archive with this `digest` holds, each entry after its directory.
pub(super) fn scan(host: &Host<'_>, digest: &Digest, strip: usize) -> Result<Vec<Entry>> {
    let mut file = host.open_asset(digest)?;
    let mut buffer = vec![0; 64 * 1024];
    if digest_of(&mut file, &mut buffer).map_err(damaged)? != *digest {
        return Err(Failure::new("`source` does not match its checksum, so nothing was extracted"));
    }
    file.rewind().map_err(damaged)?;

    let mut members = BTreeMap::new();
    let mut total = 0_u64;
    format::each_member(file, &mut |position, header, bytes| {
        host.check_stop()?;
        total = total.saturating_add(header.size);
        check_size(position + 1, total)?;
        check_names(&header)?;
        let path = inside(&header.path).ok_or_else(|| refuse(&header.path, "leads outside"))?;
        if path.components().count() > MAX_DEPTH {
            return Err(refuse(&path, &format!("is over {MAX_DEPTH} directories deep")));
        }
        let item = item(position, header, bytes, &members, &mut buffer)?;
        // As with tar, the last of one name wins.
        members.insert(path, item);
        Ok(())
    })?;

    let mut tree = BTreeMap::new();
    for (path, item) in members {
        let path: PathBuf = path.components().skip(strip).collect();
        if path.as_os_str().is_empty() {
            continue;
        }
        for above in path.ancestors().skip(1).filter(|above| !above.as_os_str().is_empty()) {
            let directory = Item::Directory { mode: DIRECTORY_MODE };
            if !tree.entry(above.to_owned()).or_insert(directory).is_directory() {
                return Err(refuse(&path, "is inside a link or a file"));
            }
        }
        let is_directory = item.is_directory();
        if tree.insert(path.clone(), item).is_some_and(|old| old.is_directory() != is_directory) {
            return Err(refuse(&path, "is both a directory and not one"));
        }
    }
    for (path, item) in &tree {
        if matches!(item, Item::Link { target } if leads_out(&tree, path, &target.0)) {
            return Err(refuse(path, "is a link that leads outside"));
        }
    }
    if tree.is_empty() {
        let after = if strip > 0 { " once `strip_components` is applied" } else { "" };
        return Err(Failure::new(format!("`source` holds nothing to extract{after}")));
    }
    Ok(tree.into_iter().map(|(path, item)| Entry { path: Name(path), item }).collect())
}

fn check_size(members: usize, bytes: u64) -> Result<()> {
    if members > MAX_MEMBERS || bytes > MAX_BYTES {
        let limit = format!("{MAX_MEMBERS} members or {} GiB", MAX_BYTES >> 30);
        return Err(Failure::new(format!("`source` holds more than {limit}")));
    }
    Ok(())
}

/// Before any is kept or shown.
fn check_names(header: &Header) -> Result<()> {
    let long = |path: &Path| path.as_os_str().len() >= PATH_MAX;
    if long(&header.path)
        || matches!(&header.kind, MemberKind::Link(to) | MemberKind::HardLink(to) if long(to))
    {
        return Err(Failure::new("`source` has a member with a name or a link of 4 KiB or more"));
    }
    Ok(())
}

fn item(
    position: usize,
    header: Header,
    bytes: &mut dyn Read,
    earlier: &BTreeMap<PathBuf, Item>,
    buffer: &mut [u8],
) -> Result<Item> {
    // Nothing from an archive is setuid or writable by others, and its owner can always check it.
    let mode = |default, least| header.mode.unwrap_or(default) & 0o755 | least;
    Ok(match header.kind {
        MemberKind::Directory => Item::Directory { mode: mode(DIRECTORY_MODE, 0o700) },
        MemberKind::Link(target) => Item::Link { target: Name(target) },
        MemberKind::File => {
            let mut bytes = bytes.take(header.size.saturating_add(1));
            let digest = digest_of(&mut bytes, buffer).map_err(damaged)?;
            if bytes.limit() != 1 {
                return Err(damaged(format!("{} is cut short", header.path.display())));
            }
            Item::File { mode: mode(FILE_MODE, 0o400), size: header.size, digest, position }
        }
        MemberKind::HardLink(target) => inside(&target)
            .and_then(|target| earlier.get(&target).filter(|it| !it.is_directory()).cloned())
            .ok_or_else(|| refuse(&header.path, "is a hard link that leads outside"))?,
        MemberKind::Special => return Err(refuse(&header.path, "is a device or a FIFO")),
    })
}

fn refuse(member: &Path, why: &str) -> Failure {
    let member = member.display();
    Failure::new(format!("the archive's member `{member}` {why}, so nothing was extracted"))
}

/// `path` without `.` segments, unless it is absolute or has a `..`.
fn inside(path: &Path) -> Option<PathBuf> {
    let parts = path.components().filter(|part| *part != Component::CurDir);
    parts.map(|part| matches!(part, Component::Normal(_)).then_some(part)).collect()
}

/// Whether the link at `path` may lead out of `tree`. Every link is checked, so following one
/// stays inside; but where `..` leads after that depends on the link, and is not trusted.
fn leads_out(tree: &BTreeMap<PathBuf, Item>, path: &Path, target: &Path) -> bool {
    let mut here = path.parent().unwrap_or(path).to_owned();
    let mut through_link = false;
    for part in target.components() {
        match part {
            Component::CurDir => {}
            Component::Normal(name) => {
                here.push(name);
                through_link |= matches!(tree.get(&here), Some(Item::Link { .. }));
            }
            Component::ParentDir if !through_link && here.pop() => {}
            _ => return true,
        }
    }
    target.as_os_str().is_empty()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn members_and_bytes_each_have_a_limit() {
        assert!(check_size(1_000_000, 256 << 30).is_ok());
        for (members, bytes) in
            [(1_000_001, 0), (usize::MAX, 0), (1, (256 << 30) + 1), (1, u64::MAX)]
        {
            assert!(check_size(members, bytes).is_err(), "{members} of {bytes}");
        }
    }
}
