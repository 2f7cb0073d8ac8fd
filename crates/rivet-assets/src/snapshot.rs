//! A site read from its folder, ready to be checked and published.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use rayon::prelude::*;
use rivet_catalog::{
    Blob, Digest, FolderTree, Hasher, MAX_SOURCE_BYTES, SourceTree, TreeError, is_source_only,
};
use rivet_diagnostic::{Source, parse_hcl};

use crate::manifest::{File, MAX_MANIFEST_BYTES, MAX_TOTAL_SOURCE_BYTES, Manifest, Pack};
use crate::store::{Content, Upload};
use crate::{Error, Release, Result, layout};

/// A pack holds this many files on average, or about [`PACK_BYTES`] if they are large.
const PACK_FILES: u64 = 128;
const PACK_BYTES: u64 = 2 << 20;
/// What a file takes in the manifest besides its path: at least its digest.
const LEAST_ENTRY_BYTES: usize = 64;

/// A site as it was at one moment. What is checked through [`Snapshot::release`] is what gets
/// published, whatever happens to the folder meanwhile.
#[derive(Debug)]
pub struct Snapshot {
    root: PathBuf,
    release: Arc<Release>,
    manifest: Bytes,
}

impl Snapshot {
    /// Reads and hashes every file, on all cores. A site that holds a server configuration is
    /// refused.
    pub fn of(site: &FolderTree) -> Result<Self> {
        // Before anything is read into memory. A file that has no size is reported when it is read.
        let size = |path| site.root().join(path).metadata().map_or(0, |status| status.len());
        let listed = site.paths().iter().map(|path| path.len() + LEAST_ENTRY_BYTES).sum();
        check_manifest(site.root(), site.paths().len(), listed)?;
        check_sources(site.root(), site.paths().par_iter().map(size))?;

        let files = site.paths().par_iter().map(|path| read(site, path));
        let (mut files, contents): (Vec<_>, Vec<_>) =
            files.collect::<Result<Vec<_>>>()?.into_iter().unzip();
        // They may have grown meanwhile.
        check_sources(site.root(), files.par_iter().map(|file| file.size))?;
        for (file, content) in files.iter().zip(&contents) {
            if content.as_ref().is_some_and(|content| is_server_config(&file.path, content)) {
                let cause = "it is a server configuration, which must not be published; \
                             move it out of the site";
                return Err(Error::invalid(site.root().join(&file.path).display(), cause));
            }
        }
        let packs = pack(&mut files, &contents);
        let manifest = Manifest { format: layout::FORMAT, plugins: BTreeMap::new(), packs, files };
        Self::seal(site.root().to_owned(), manifest, contents)
    }

    /// Records the version requirement of each plugin that the site needs.
    pub fn requiring_plugins(self, plugins: BTreeMap<String, String>) -> Result<Self> {
        if plugins == self.release.manifest.plugins {
            return Ok(self);
        }
        let manifest = Manifest { plugins, ..self.release.manifest.clone() };
        Self::seal(self.root, manifest, self.release.contents.clone())
    }

    /// The release that publishing will make.
    pub fn release(&self) -> &Arc<Release> {
        &self.release
    }

    pub(crate) fn root(&self) -> &Path {
        &self.root
    }

    pub(crate) fn manifest_json(&self) -> Bytes {
        self.manifest.clone()
    }

    /// The packs and assets that have these keys.
    pub(crate) fn uploads(&self, mut keys: HashSet<String>) -> Vec<Upload> {
        let Release { manifest, contents, .. } = &*self.release;
        let mut uploads = Vec::new();
        for Pack { blob, files } in manifest.packs() {
            if let Some(key) = keys.take(&layout::pack_key(blob.digest)) {
                let members = files.iter().filter_map(|&place| contents[place].as_deref());
                let content = Content::Bytes(members.collect::<Vec<_>>().concat().into());
                uploads.push(Upload { key, content });
            }
        }
        for (file, content) in manifest.files.iter().zip(contents) {
            if let Some(key) = keys.take(&layout::asset_key(file.sha256)) {
                let content = match content {
                    Some(bytes) => Content::Bytes(Bytes::from_owner(bytes.clone())),
                    None => {
                        let path = self.root.join(&file.path);
                        Content::File { path, size: file.size, digest: file.sha256 }
                    }
                };
                uploads.push(Upload { key, content });
            }
        }
        uploads
    }

    fn seal(root: PathBuf, manifest: Manifest, contents: Vec<Option<Arc<[u8]>>>) -> Result<Self> {
        let json = layout::encode(&manifest);
        check_manifest(&root, manifest.files.len(), json.len())?;
        let release = Arc::new(Release::new(Digest::of(&json), manifest, contents));
        Ok(Self { root, release, manifest: json })
    }
}

fn check_manifest(root: &Path, files: usize, bytes: usize) -> Result<()> {
    if bytes as u64 > MAX_MANIFEST_BYTES {
        let cause = format!("{files} files are too many for one release");
        return Err(Error::invalid(root.display(), cause));
    }
    Ok(())
}

fn check_sources(root: &Path, sizes: impl ParallelIterator<Item = u64>) -> Result<()> {
    if sizes.filter(|size| *size <= MAX_SOURCE_BYTES).sum::<u64>() > MAX_TOTAL_SOURCE_BYTES {
        let cause = format!(
            "its files of up to {} MiB, which the service keeps in memory, come to more than {} \
             MiB; deliver some as an archive or with `external_asset()`",
            MAX_SOURCE_BYTES >> 20,
            MAX_TOTAL_SOURCE_BYTES >> 20
        );
        return Err(Error::invalid(root.display(), cause));
    }
    Ok(())
}

fn read(site: &FolderTree, path: &str) -> Result<(File, Option<Arc<[u8]>>)> {
    let refused = |cause: &dyn std::fmt::Display| Error::invalid(site.root().display(), cause);
    let (blob, content) = match site.read(path) {
        Ok(bytes) => (Blob { digest: Digest::of(&bytes), size: bytes.len() as u64 }, Some(bytes)),
        Err(TreeError::TooLarge(_)) if is_source_only(path) => {
            return Err(refused(&format_args!(
                "`{path}` is larger than the {} MiB that the compiler reads, and code, data and \
                 tests cannot be assets; split it or move it",
                MAX_SOURCE_BYTES >> 20
            )));
        }
        Err(TreeError::TooLarge(_)) => (site.blob(path).map_err(|error| refused(&error))?, None),
        Err(error) => return Err(refused(&error)),
    };
    let (path, executable) = (path.to_owned(), site.is_executable(path));
    Ok((File { path, sha256: blob.digest, size: blob.size, executable, pack: None }, content))
}

/// Groups the small files into packs, so that loading a release takes few requests.
///
/// Whether a file ends its pack depends on that file alone. Editing, adding or removing one thus
/// changes one pack, or two if a boundary moves, and all others are shared with the last release.
fn pack(files: &mut [File], contents: &[Option<Arc<[u8]>>]) -> Vec<Digest> {
    let mut packs = Vec::new();
    let mut open: Option<Hasher> = None;
    for (file, content) in files.iter_mut().zip(contents) {
        let Some(content) = content else { continue };
        file.pack = Some(packs.len());
        open.get_or_insert_default().update(content);
        let [a, b, c, d, ..] = *Digest::of(&file.path).as_bytes();
        let draw = u64::from(u32::from_be_bytes([a, b, c, d])) % PACK_BYTES;
        if draw < PACK_BYTES / PACK_FILES + file.size {
            packs.extend(open.take().map(Hasher::finish));
        }
    }
    packs.extend(open.map(Hasher::finish));
    packs
}

/// Judges by shape, whatever the file's name. A template that renders one is not one: a site may
/// well manage the server that compiles it.
fn is_server_config(path: &str, content: &[u8]) -> bool {
    let Ok(text) = str::from_utf8(content) else { return false };
    let opens = |word| text.lines().any(|line| line.trim_start().starts_with(word));
    let template = || !path.ends_with(".hcl") && (text.contains("${") || text.contains("%{"));
    if !text.contains("uri") || !(opens("tls") || opens("listen") || opens("allow")) || template() {
        return false;
    }
    Source::from_text_file(path, content).and_then(|source| parse_hcl(&source)).is_ok_and(|body| {
        body.has_blocks("source")
            && (body.has_attribute("listen") || body.has_blocks("tls") || body.has_blocks("allow"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_files_that_are_held_in_memory_count_toward_their_limit() {
        let beside_a_gibibyte =
            |bytes| check_sources(Path::new("site"), [4 << 20; 256].into_par_iter().chain([bytes]));
        beside_a_gibibyte(0).unwrap();
        beside_a_gibibyte((4 << 20) + 1).unwrap();
        assert!(beside_a_gibibyte(1).unwrap_err().to_string().contains("more than 1024 MiB"));
    }
}
