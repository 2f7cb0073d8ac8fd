//! A path named in a configuration file, and readers for the kinds of file that one names.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use rustls_pki_types::pem::{self, PemObject};
use rustls_pki_types::{CertificateDer, CertificateRevocationListDer, PrivateKeyDer};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

use crate::{Error, Located, permissions};

/// Room for 50,000 `allow` rules or a CRL of a million entries.
pub(crate) const MAX_FILE_BYTES: u64 = 64 << 20;

/// A path from a configuration file. A relative one starts at that file's folder.
///
/// Each reader reads the file afresh, and its errors point at the setting.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FilePath(Located<PathBuf>);

impl FilePath {
    /// The resolved path.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// An error that points at the setting.
    pub fn error(&self, message: impl Into<String>) -> Error {
        self.0.error(message)
    }

    /// Reads a file that only root and the running user can change.
    pub fn read_protected(&self) -> Result<Vec<u8>, Error> {
        permissions::check_protected(self.path()).map_err(|error| self.0.blame(error))?;
        self.read()
    }

    /// As [`read_protected`](Self::read_protected), as text without a byte-order mark.
    pub fn read_protected_text(&self) -> Result<String, Error> {
        self.text(self.read_protected()?)
    }

    /// Reads a protected file that others cannot read either.
    pub fn read_private(&self) -> Result<Vec<u8>, Error> {
        permissions::check_private(self.path()).map_err(|error| self.0.blame(error))?;
        self.read()
    }

    /// Reads a protected PEM bundle of at least one certificate.
    pub fn read_certificates(&self) -> Result<Vec<CertificateDer<'static>>, Error> {
        self.pem_sections(&self.read_protected()?, "CERTIFICATE")
    }

    /// Reads a protected PEM bundle of at least one revocation list.
    pub fn read_crls(&self) -> Result<Vec<CertificateRevocationListDer<'static>>, Error> {
        self.pem_sections(&self.read_protected()?, "X509 CRL")
    }

    /// Reads a private PEM file that holds one unencrypted key: PKCS #8, PKCS #1 or SEC 1.
    pub fn read_private_key(&self) -> Result<PrivateKeyDer<'static>, Error> {
        let bytes = self.read_private()?;
        let path = self.path().display();
        let text = String::from_utf8_lossy(&bytes);
        if text.contains("BEGIN ENCRYPTED PRIVATE KEY") || text.contains("Proc-Type: 4,ENCRYPTED") {
            return Err(self
                .error(format!("the key in {path} is encrypted"))
                .help("decrypt it with `openssl pkey`, into a file with mode 0600"));
        }
        let mut keys = self.pem_sections(&bytes, "PRIVATE KEY")?;
        if keys.len() > 1 {
            return Err(self
                .error(format!("{path} holds {} private keys", keys.len()))
                .help("keep only the one that belongs to the certificate"));
        }
        Ok(keys.remove(0))
    }

    /// Reads a token, without the white space around it.
    ///
    /// The permission rules do not apply: a workload identity agent, running as a user of its
    /// own, usually writes this file, and whoever changes it gains nothing on this host.
    pub fn read_token(&self) -> Result<String, Error> {
        let text = self.text(self.read()?)?;
        let (token, path) = (text.trim(), self.path().display());
        if token.is_empty() {
            return Err(self.error(format!("{path} is empty")).help("it must hold the token"));
        }
        if token.contains(|c: char| c.is_whitespace() || c.is_control()) {
            return Err(self
                .error(format!("{path} holds more than one word"))
                .help("it must hold the token alone, on one line"));
        }
        Ok(token.to_owned())
    }

    fn read(&self) -> Result<Vec<u8>, Error> {
        let read = || {
            let mut bytes = Vec::new();
            File::open(self.path())?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
            if bytes.len() as u64 > MAX_FILE_BYTES {
                return Err(io::Error::other(format!("it is over {} MiB", MAX_FILE_BYTES >> 20)));
            }
            Ok(bytes)
        };
        read().map_err(|error| self.0.blame(Error::unreadable(self.path(), &error)))
    }

    fn text(&self, bytes: Vec<u8>) -> Result<String, Error> {
        let mut text = String::from_utf8(bytes).map_err(|error| {
            self.error(format!("{} is not UTF-8 text: {error}", self.path().display()))
                .help("save it as UTF-8")
        })?;
        if text.starts_with('\u{feff}') {
            text.remove(0);
        }
        Ok(text)
    }

    fn pem_sections<T: PemObject>(&self, bytes: &[u8], label: &str) -> Result<Vec<T>, Error> {
        let path = self.path().display();
        // Joining files that an editor saved leaves a byte-order mark before any `BEGIN` line,
        // and the parser would skip that section in silence.
        let text = String::from_utf8_lossy(bytes).replace('\u{feff}', "");
        let sections: Vec<T> =
            T::pem_slice_iter(text.as_bytes()).collect::<Result<_, _>>().map_err(|error| {
                // The parser's own messages quote the input, which may be a key.
                let cause = match error {
                    pem::Error::MissingSectionEnd { .. } => "a section has no `-----END` line",
                    pem::Error::IllegalSectionStart { .. } => "a `-----BEGIN` line is malformed",
                    _ => "a section is not base64",
                };
                self.error(format!("{path} is not valid PEM: {cause}"))
            })?;
        if sections.is_empty() {
            return Err(self
                .error(format!("{path} has no `-----BEGIN {label}-----` section"))
                .help("the file must be PEM; `openssl` converts from DER and PKCS #12"));
        }
        Ok(sections)
    }
}

impl From<PathBuf> for FilePath {
    fn from(path: PathBuf) -> Self {
        Self(path.into())
    }
}

impl AsRef<Path> for FilePath {
    fn as_ref(&self) -> &Path {
        self.path()
    }
}

impl<'de> Deserialize<'de> for FilePath {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let written = Located::<String>::deserialize(deserializer)?;
        if written.is_empty() {
            return Err(D::Error::custom("the path is empty"));
        }
        let path = written.resolve(Path::new(written.as_str()));
        Ok(Self(written.map(|_| path)))
    }
}
