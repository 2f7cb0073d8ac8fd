//! The agent's configuration file.

use std::path::{Path, PathBuf};

use rivet_assets::SourceConfig;
use rivet_catalog::Environment;
use rivet_config::{Error, FilePath, Located};
use serde::Deserialize;

use crate::attestation::AttestationConfig;
use crate::credential::AuthenticationConfig;
use crate::state::SYSTEM_STATE_DIR;

/// Where the configuration is unless the operator says otherwise.
pub const DEFAULT_CONFIG_FILE: &str = "/etc/rivet/agent.hcl";

/// A checked agent configuration. Loading it reads none of the files that it names.
#[derive(Debug)]
pub struct Config {
    /// The environment to ask for.
    pub environment: Environment,
    /// Holds the lock, the journal, saved catalogs, cached assets and reports.
    pub state_dir: PathBuf,
    /// The folder of custom facts, if it is not the default one.
    pub facts_dir: Option<PathBuf>,
    /// The lock file of approved plugins, if it is not the default one.
    pub plugin_lock: Option<PathBuf>,
    /// In source mode, the folder that holds a folder of secrets for each environment.
    pub secrets_dir: Option<PathBuf>,
    pub(crate) mode: Mode,
}

/// Where catalogs come from. A host has one mode, and never falls back to the other.
#[derive(Debug)]
pub(crate) enum Mode {
    Server { server: ServerConfig, authentication: AuthenticationConfig },
    Source(SourceConfig),
}

#[derive(Debug, Deserialize)]
pub(crate) struct ServerConfig {
    url: Located<String>,
    pub(crate) ca_file: Option<FilePath>,
}

#[derive(Deserialize)]
struct File {
    environment: Option<Environment>,
    state_dir: Option<FilePath>,
    facts_dir: Option<FilePath>,
    plugin_lock: Option<FilePath>,
    secrets_dir: Option<FilePath>,
    server: Option<Located<ServerConfig>>,
    authentication: Option<Located<AuthenticationConfig>>,
    attestation: Option<Located<AttestationConfig>>,
    source: Option<Located<SourceConfig>>,
}

impl Config {
    /// Reads the file at `path`, under the permission rules.
    pub fn load(path: &Path) -> Result<Self, Error> {
        let file: File = rivet_config::load(path)?;
        if let (Some(secrets_dir), Some(_)) = (&file.secrets_dir, &file.server) {
            return Err(secrets_dir
                .error("`secrets_dir` has no effect in server mode")
                .help("the service reads secrets from its own `secrets { dir }`; remove this"));
        }
        let owned = |setting: &FilePath| setting.path().to_owned();
        Ok(Self {
            environment: file.environment.clone().unwrap_or_default(),
            state_dir: file.state_dir.as_ref().map_or_else(|| SYSTEM_STATE_DIR.into(), owned),
            facts_dir: file.facts_dir.as_ref().map(owned),
            plugin_lock: file.plugin_lock.as_ref().map(owned),
            secrets_dir: file.secrets_dir.as_ref().map(owned),
            mode: file.into_mode(path)?,
        })
    }

    /// Names the server or store that catalogs come from.
    pub(crate) fn upstream(&self) -> String {
        match &self.mode {
            Mode::Server { server, .. } => server.url().to_owned(),
            Mode::Source(source) => source.uri.to_string(),
        }
    }
}

impl File {
    fn into_mode(self, path: &Path) -> Result<Mode, Error> {
        let attested = |block| AuthenticationConfig::Attested(Box::new(block));
        let (name, credential) = match (self.authentication, self.attestation) {
            (Some(_), Some(attestation)) => {
                return Err(attestation
                    .error("`authentication` and `attestation` are both set")
                    .help("a host proves who it is in one way; remove the other block"));
            }
            (None, Some(attestation)) => ("attestation", Some(attestation.map(attested))),
            (authentication, None) => ("authentication", authentication),
        };
        match (self.server, credential, self.source) {
            (Some(_), _, Some(source)) => {
                Err(source.error("`server` and `source` are both set").help(
                    "keep `server` to get catalogs from the service, or `source` to compile here",
                ))
            }
            (Some(server), None, None) => Err(server
                .error("`server` needs an `authentication` block")
                .help("add one with `type = \"mtls\"`, `\"gcp\"` or `\"oidc\"`, or an `attestation` block")),
            (Some(server), Some(authentication), None) => {
                check_url(&server.url, &["https"])?;
                authentication.check()?;
                let (server, authentication) = (server.into_inner(), authentication.into_inner());
                Ok(Mode::Server { server, authentication })
            }
            (None, Some(authentication), Some(_)) => {
                Err(authentication.error(format!("`{name}` has no effect in source mode")).help(
                    "the store is read with the host's own cloud credentials; remove this block",
                ))
            }
            (None, None, Some(source)) => Ok(Mode::Source(source.into_inner())),
            (None, _, None) => {
                Err(Error::new(format!("{} does not say where catalogs come from", path.display()))
                    .help("add `server { url = \"https://…\" }`, or `source { uri = \"s3://…\" }`"))
            }
        }
    }
}

impl ServerConfig {
    /// The URL that the protocol's paths are added to.
    pub(crate) fn url(&self) -> &str {
        self.url.trim_end_matches('/')
    }
}

/// Checks a URL that paths will be added to.
pub(crate) fn check_url(text: &Located<String>, schemes: &[&str]) -> Result<(), Error> {
    let refuse = |problem: &str| {
        Err(text.error(problem).help(format!("write it as \"{}://HOST:PORT\"", schemes[0])))
    };
    let url = match url::Url::parse(text) {
        Ok(url) if !text.contains(char::is_whitespace) => url,
        Ok(_) => return refuse("a URL cannot hold white space"),
        Err(error) => return refuse(&format!("this is not a URL: {error}")),
    };
    if !schemes.contains(&url.scheme()) {
        return refuse(&format!("the URL must start with {}://", schemes.join(":// or ")));
    }
    let signs_in = !url.username().is_empty() || url.password().is_some();
    if signs_in || url.query().is_some() || url.fragment().is_some() {
        return refuse("the URL cannot hold a user, a query or a fragment");
    }
    Ok(())
}
