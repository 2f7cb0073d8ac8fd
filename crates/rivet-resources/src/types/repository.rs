//! `repository`: a source of packages for apt or dnf, and the key that signs it.
//!
//! It only writes files. The package index notices them, and is refreshed before it is next used.

use std::io::Read;
use std::path::{Path, PathBuf};

use rivet_catalog::spec::{self, Ensure, Repository};

use super::file::asset_content;
use super::package::Family;
use crate::failure::{Failure, Result};
use crate::host::{Access, Content, FILE_MODE, Host, Kind};
use crate::plan::{Files, Plan, WantedFile};

/// Debian's whole archive keyring is a tenth of this.
const MAX_KEY_BYTES: u64 = 1 << 20;

const ARMOR: &str = "-----BEGIN PGP PUBLIC KEY BLOCK-----";

/// The first byte of a public-key packet, in each of its framings (RFC 9580, section 4.2).
const PUBLIC_KEY_PACKETS: [u8; 4] = [0x98, 0x99, 0x9a, 0xc6];

const HEADER: &str = "# Managed by Rivet, which undoes any change made here.\n";

impl Files for Repository<'_> {
    fn subject(&self) -> &str {
        self.name
    }

    fn plan(&self, host: &Host<'_>, plan: &mut Plan) -> Result<()> {
        let family = Family::of(host)?;
        let paths = Paths::of(self.name, family);
        let mut key_path = None;
        if self.ensure == Ensure::Absent {
            plan.absent(host, &paths.definition, Kind::File, false)?;
        } else {
            // The key comes first, so that the definition never names one that is not there.
            if let Some(key) = self.key {
                let (path, bytes) = key_file(host, key, &paths)?;
                // apt checks signatures as the user `_apt`.
                let access = Access { mode: Some(FILE_MODE), ..Access::default() };
                let content = Some(Content::Bytes(bytes.into()));
                plan.file(host, &WantedFile { access, ..WantedFile::new(path, content) })?;
                key_path = Some(path);
            }
            let text = match family {
                Family::Apt => apt_definition(self, key_path)?,
                Family::Dnf => dnf_definition(self, key_path),
            };
            // A URL may hold a password.
            let sensitive = host.resource().is_sensitive_attribute("url");
            let access = Access {
                mode: Some(if sensitive { 0o600 } else { FILE_MODE }),
                ..Access::default()
            };
            let content = Some(Content::Bytes(text.into_bytes().into()));
            plan.file(
                host,
                &WantedFile { access, sensitive, ..WantedFile::new(&paths.definition, content) },
            )?;
        }
        let mut unused = paths.keys().filter(|path| Some(*path) != key_path);
        unused.try_for_each(|path| plan.absent(host, path, Kind::File, false))
    }

    fn claims(&self, host: &Host<'_>) -> Vec<PathBuf> {
        let Ok(paths) = Family::of(host).map(|family| Paths::of(self.name, family)) else {
            return Vec::new();
        };
        paths.keys().chain([&*paths.definition]).map(Path::to_owned).collect()
    }
}

/// A repository's files. Its keys are named so that no one else's can be taken for them.
struct Paths {
    definition: PathBuf,
    armored_key: PathBuf,
    /// apt tells the two forms apart by their extensions; rpm takes only armored keys.
    binary_key: Option<PathBuf>,
}

impl Paths {
    fn of(name: &str, family: Family) -> Self {
        match family {
            Family::Apt => Self {
                definition: format!("/etc/apt/sources.list.d/{name}.sources").into(),
                armored_key: format!("/etc/apt/keyrings/rivet-{name}.asc").into(),
                binary_key: Some(format!("/etc/apt/keyrings/rivet-{name}.gpg").into()),
            },
            Family::Dnf => Self {
                definition: format!("/etc/yum.repos.d/{name}.repo").into(),
                armored_key: format!("/etc/pki/rpm-gpg/RPM-GPG-KEY-rivet-{name}").into(),
                binary_key: None,
            },
        }
    }

    fn keys(&self) -> impl Iterator<Item = &Path> {
        std::iter::once(&*self.armored_key).chain(self.binary_key.as_deref())
    }
}

fn read_key(key: impl Read) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = key.take(MAX_KEY_BYTES + 1).read_to_end(&mut bytes);
    read.map_err(|error| Failure::new(format!("cannot read `key`: {error}")))?;
    if bytes.len() as u64 > MAX_KEY_BYTES {
        return Err(Failure::new("`key` is over 1 MiB, too large for an OpenPGP key"));
    }
    Ok(bytes)
}

/// Where the key goes, and its bytes there.
fn key_file<'p>(
    host: &Host<'_>,
    key: spec::Content<'_>,
    paths: &'p Paths,
) -> Result<(&'p Path, Vec<u8>)> {
    let content = match key {
        spec::Content::Text(text) => Content::Bytes(text.as_bytes().into()),
        spec::Content::Asset(asset) => {
            asset_content(asset).ok_or_else(|| Failure::new("`key` is a folder, not one file"))?
        }
    };
    let bytes = read_key(host.open(&content)?)?;
    if bytes.first().is_some_and(|first| PUBLIC_KEY_PACKETS.contains(first)) {
        let advice = "dnf needs `key` in its text form, as `gpg --export --armor` prints it";
        return Ok((paths.binary_key.as_deref().ok_or_else(|| Failure::new(advice))?, bytes));
    }
    let text = String::from_utf8_lossy(&bytes);
    if text.contains("PRIVATE KEY") {
        return Err(Failure::new("`key` holds a private key; a host needs only the public one"));
    }
    let start = text.find(ARMOR).ok_or_else(|| {
        Failure::new(format!("`key` is not an OpenPGP public key, whose text starts with {ARMOR}"))
    })?;
    // Neither apt nor rpm reads a key that is indented or has a byte-order mark or CRLF.
    let lines: Vec<_> = text[start..].trim_end().lines().map(str::trim).chain([""]).collect();
    Ok((&paths.armored_key, lines.join("\n").into_bytes()))
}

/// In the deb822 form of sources.list(5). Each value is one word, so none can add a field.
fn apt_definition(repository: &Repository<'_>, key: Option<&Path>) -> Result<String> {
    let Repository { url, suites, components, .. } = repository;
    // A suite that ends in a slash is a folder of packages, which has no components.
    let flat = suites.iter().filter(|suite| suite.ends_with('/')).count();
    if suites.is_empty() {
        return Err(Failure::new(
            "apt needs `suites`, such as [facts.os.codename], or [\"./\"] for a flat repository",
        ));
    }
    if flat > 0 && (flat < suites.len() || !components.is_empty()) {
        return Err(Failure::new(
            "a suite that ends in `/` goes with no `components` and no other kind of suite",
        ));
    }
    // One entry that apt cannot parse stops it from reading any other.
    let url = url.filter(|url| url.contains(':'));
    let url = url.ok_or_else(|| Failure::new("`url` needs a scheme, such as https:// or file:"))?;
    let mut text = format!("{HEADER}Types: deb\nURIs: {url}\nSuites: {}\n", suites.join(" "));
    if flat == 0 {
        let components =
            if components.is_empty() { "main".to_owned() } else { components.join(" ") };
        text += &format!("Components: {components}\n");
    }
    if let Some(key) = key {
        text += &format!("Signed-By: {}\n", key.display());
    }
    Ok(text)
}

/// As in dnf.conf(5). Without a key of its own, it is checked against those that rpm has.
fn dnf_definition(repository: &Repository<'_>, key: Option<&Path>) -> String {
    let (name, url) = (repository.name, repository.url.unwrap_or_default());
    let key = key.map(|key| format!("gpgkey=file://{}\n", key.display())).unwrap_or_default();
    format!("{HEADER}[{name}]\nname={name}\nbaseurl={url}\nenabled=1\ngpgcheck=1\n{key}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_has_a_limit() {
        let read = |bytes| read_key(std::io::repeat(0).take(bytes)).ok().map(|key| key.len());
        assert_eq!([1 << 20, (1 << 20) + 1, u64::MAX].map(read), [Some(1 << 20), None, None]);
    }
}
