//! The shape of `server.hcl`.

mod limits;
mod within;

use std::net::SocketAddr;
use std::path::PathBuf;

use rivet_assets::SourceConfig;
use rivet_authz::AllowRule;
use rivet_config::{Error, FilePath, Labelled, Located};
use rivet_identity::AuthenticationConfig;
use rivet_identity::attest::AttestationConfig;
use rivet_registry::StateConfig;
use serde::Deserialize;

pub(crate) use limits::Limits;

#[derive(Deserialize)]
pub(crate) struct Config {
    pub(crate) listen: Located<String>,
    pub(crate) source: Located<SourceConfig>,
    pub(crate) tls: TlsConfig,
    #[serde(default)]
    pub(crate) authentication: Vec<AuthenticationConfig>,
    pub(crate) attestation: Option<Located<AttestationConfig>>,
    #[serde(default)]
    pub(crate) allow: Vec<Labelled<AllowRule>>,
    #[serde(default)]
    pub(crate) signed_assets: Located<bool>,
    pub(crate) signed_asset_ttl_secs: Option<Located<u64>>,
    pub(crate) state: Option<StateConfig>,
    secrets: Option<SecretsConfig>,
    monitoring: Option<MonitoringConfig>,
    #[serde(default)]
    pub(crate) limits: Limits,
}

#[derive(Deserialize)]
struct MonitoringConfig {
    listen: Located<String>,
}

#[derive(Deserialize)]
struct SecretsConfig {
    dir: FilePath,
}

#[derive(Deserialize)]
pub(crate) struct TlsConfig {
    pub(crate) cert_file: FilePath,
    pub(crate) key_file: FilePath,
}

impl Config {
    pub(crate) fn secrets_dir(&self) -> Result<Option<PathBuf>, Error> {
        let Some(SecretsConfig { dir }) = &self.secrets else { return Ok(None) };
        // Through `.`, which is found only in a folder that this user may enter.
        dir.path().join(".").metadata().map_err(|error| {
            dir.error(format!("cannot open the folder {}: {error}", dir.path().display()))
                .help("it holds a folder of secrets for each environment")
        })?;
        Ok(Some(dir.path().to_owned()))
    }

    pub(crate) fn address(&self) -> Result<Located<SocketAddr>, Error> {
        address(&self.listen, 8443)
    }

    pub(crate) fn monitoring_address(&self) -> Result<Option<Located<SocketAddr>>, Error> {
        self.monitoring.as_ref().map(|block| address(&block.listen, 8080)).transpose()
    }
}

fn address(listen: &Located<String>, usual: u16) -> Result<Located<SocketAddr>, Error> {
    let address: SocketAddr = listen.parse().map_err(|_| {
        listen.error("`listen` takes an IP address and a port").help(format!(
            r#"write "0.0.0.0:{usual}", "[::]:{usual}" or, for this machine only, "127.0.0.1:{usual}""#
        ))
    })?;
    Ok(listen.clone().map(|_| address))
}
