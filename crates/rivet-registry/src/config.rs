//! The `state` block, and the database that it names.

use std::fmt;
use std::net::IpAddr;
use std::path::{Path, PathBuf};

use rivet_config::{Error, FilePath, Located};
use rustls::pki_types::CertificateDer;
use serde::Deserialize;
use tokio_postgres::config::{Host, SslMode};

/// The `state` block of the service's configuration.
#[derive(Clone, Deserialize)]
pub struct StateConfig {
    /// `sqlite:PATH`, or a `postgres://` URI.
    pub uri: Located<String>,
    /// Holds PostgreSQL's password, which then need not be in the URI.
    pub password_file: Option<FilePath>,
    /// The CAs of PostgreSQL's certificate, in place of the system's.
    pub ca_file: Option<FilePath>,
}

impl StateConfig {
    /// A block with nothing but a URI.
    pub fn new(uri: impl Into<String>) -> Self {
        Self { uri: uri.into().into(), password_file: None, ca_file: None }
    }
}

#[derive(PartialEq)]
pub(crate) enum Location {
    Sqlite(PathBuf),
    Postgres(Box<Server>),
}

/// How to reach a PostgreSQL database.
#[derive(PartialEq)]
pub(crate) struct Server {
    pub(crate) settings: tokio_postgres::Config,
    pub(crate) roots: Option<Vec<CertificateDer<'static>>>,
}

impl Location {
    pub(crate) fn new(config: &StateConfig) -> Result<Self, Error> {
        match config.uri.split_once(':') {
            Some(("sqlite", path)) => sqlite(config, path).map(Self::Sqlite),
            Some(("postgres" | "postgresql", rest)) if rest.starts_with("//") => {
                Ok(Self::Postgres(Box::new(Server::new(config)?)))
            }
            _ => Err(wrong_uri("it names neither SQLite nor PostgreSQL")
                .help(r#"write "sqlite:registry.db" or "postgres://USER@HOST/DATABASE""#)),
        }
    }
}

fn sqlite(config: &StateConfig, path: &str) -> Result<PathBuf, Error> {
    if let Some(file) = config.password_file.as_ref().or(config.ca_file.as_ref()) {
        return Err(file.error("this setting is for PostgreSQL, and `uri` names SQLite"));
    }
    // Other programs read `sqlite://a` and `sqlite:///a` as relative, absolute, or a host.
    if path.starts_with("//") || matches!(path, "" | ":memory:") || path.contains('?') {
        let error = config.uri.error("`sqlite:` takes the path of a file, and nothing else");
        return Err(error.help(r#"write "sqlite:/var/lib/rivet-server/registry.db""#));
    }
    std::path::absolute(config.uri.resolve(Path::new(path)))
        .map_err(|error| config.uri.error(error.to_string()))
}

impl Server {
    fn new(config: &StateConfig) -> Result<Self, Error> {
        // The driver knows only some of libpq's modes, so that parameter is read here.
        let (base, query) = config.uri.split_once('?').unwrap_or((&config.uri, ""));
        let (modes, others): (Vec<_>, Vec<_>) =
            query.split('&').partition(|pair| pair.starts_with("sslmode="));
        if others.iter().any(|pair| pair.starts_with("sslrootcert=")) {
            return Err(wrong_uri("it has `sslrootcert`").help("set `ca_file` in the block"));
        }
        let mut settings: tokio_postgres::Config =
            format!("{base}?{}", others.join("&"))
                .parse()
                .map_err(|error| wrong_uri(crate::sql::describe(&error)))?;
        if settings.get_hosts().is_empty() || settings.get_user().is_none() {
            return Err(wrong_uri("it lacks a user or a host")
                .help(r#"write "postgres://USER@HOST/DATABASE""#));
        }

        let is_local = settings.get_hosts().iter().all(is_local)
            && settings.get_hostaddrs().iter().all(IpAddr::is_loopback);
        settings.ssl_mode(match modes.last().map(|pair| &pair["sslmode=".len()..]) {
            None if is_local && config.ca_file.is_none() => SslMode::Disable,
            None | Some("require" | "verify-ca" | "verify-full") => SslMode::Require,
            Some("disable") => SslMode::Disable,
            Some(_) => {
                return Err(wrong_uri("its `sslmode` does not say whether to use TLS")
                    .help("write `sslmode=verify-full` or `sslmode=disable`"));
            }
        });
        if let (Some(file), SslMode::Disable) = (&config.ca_file, settings.get_ssl_mode()) {
            return Err(file.error("`ca_file` is set, and `uri` has `sslmode=disable`"));
        }

        if let Some(file) = &config.password_file {
            if settings.get_password().is_some() {
                return Err(file.error("`uri` holds a password too"));
            }
            let bytes = file.read_private()?;
            let text = std::str::from_utf8(&bytes)
                .map_err(|_| file.error("the password is not UTF-8 text"))?;
            settings.password(text.trim_start_matches('\u{feff}').trim_matches(['\r', '\n']));
        }
        if settings.get_application_name().is_none() {
            settings.application_name("rivet-server");
        }
        let roots = config.ca_file.as_ref().map(FilePath::read_certificates).transpose()?;
        Ok(Self { settings, roots })
    }
}

fn is_local(host: &Host) -> bool {
    match host {
        Host::Unix(_) => true,
        Host::Tcp(name) => {
            name == "localhost" || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
        }
    }
}

/// It points at no line, since the line may hold a password.
fn wrong_uri(why: impl fmt::Display) -> Error {
    Error::new(format!("the `uri` of the `state` block cannot be used: {why}"))
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let settings = match self {
            Self::Sqlite(path) => return write!(f, "sqlite:{}", path.display()),
            Self::Postgres(server) => &server.settings,
        };
        f.write_str("postgres://")?;
        match &settings.get_hosts()[0] {
            Host::Tcp(name) => f.write_str(name)?,
            Host::Unix(folder) => write!(f, "{}", folder.display())?,
        }
        if let Some(port) = settings.get_ports().first() {
            write!(f, ":{port}")?;
        }
        write!(f, "/{}", settings.get_dbname().unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mode(uri: &str) -> Result<SslMode, String> {
        let server = Server::new(&StateConfig::new(uri)).map_err(|error| error.to_string())?;
        Ok(server.settings.get_ssl_mode())
    }

    #[test]
    fn tls_is_demanded_unless_the_database_is_on_this_machine() {
        for (uri, want) in [
            ("postgres://u@db.example.com/d", SslMode::Require),
            ("postgres://u@localhost,db.example.com/d", SslMode::Require),
            ("postgres://u@db.example.com/d?sslmode=disable", SslMode::Disable),
            ("postgres://u@127.0.0.1/d?sslmode=verify-full&connect_timeout=3", SslMode::Require),
            ("postgresql://u@[::1]:5432/d", SslMode::Disable),
            ("postgres://u@%2Frun%2Fpostgresql/d", SslMode::Disable),
        ] {
            assert_eq!(mode(uri), Ok(want), "{uri}");
        }
    }

    #[test]
    fn a_wrong_uri_is_explained_without_its_password() {
        for (query, want) in [
            ("sslmode=prefer", "verify-full"),
            ("sslrootcert=a", "ca_file"),
            ("colour=1", "colour"),
        ] {
            let error =
                mode(&format!("postgres://u:hunter2@db.example.com/d?{query}")).unwrap_err();
            assert!(error.contains(want) && !error.contains("hunter2"), "{error}");
        }
    }
}
