//! Sets up a working deployment in one folder: the service, its store and a first node.

mod pki;

use std::fs::{DirBuilder, OpenOptions};
use std::io::{self, Write};
use std::net::{Ipv6Addr, SocketAddr};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use hcl_edit::expr::Expression;
use rivet_assets::StoreUri;
use rivet_config::{Error, permissions};
use rivet_identity::NODE_URI_PREFIX;
use rustls::pki_types::ServerName;
use serde::Serialize;

const PUBLIC: u32 = 0o644;
const PRIVATE: u32 = 0o600;
/// RFC 5280's bound on a common name.
const LONGEST_NODE_NAME: usize = 64;

/// What differs from one new deployment to another.
#[derive(Clone, Debug)]
pub struct Options {
    /// The DNS names and IP addresses by which hosts reach the service. The first node uses the first.
    pub hostnames: Vec<String>,
    /// The address to listen on.
    pub listen: SocketAddr,
    /// The first node's name.
    pub node: String,
}

/// What [`create`] made.
#[derive(Clone, Debug, Serialize)]
pub struct Deployment {
    /// The service's configuration file.
    pub server_config: PathBuf,
    /// The first node's configuration file.
    pub agent_config: PathBuf,
    /// The URI to publish releases to.
    pub store: String,
    /// Where hosts reach the service.
    pub url: String,
    /// The first node's identity.
    pub node: String,
}

/// Writes the deployment into `folder`, which is made if need be. No file is ever replaced.
pub fn create(folder: &Path, options: &Options) -> Result<Deployment, Error> {
    let url = url(options)?;
    let node = node_uri(&options.node)?;
    let folder = std::path::absolute(folder).map_err(|error| cannot_create(folder, &error))?;
    make_folder(&folder, 0o755)?;
    permissions::check_protected(&folder)?;
    let folder = folder.canonicalize().map_err(|error| cannot_create(&folder, &error))?;
    let store = StoreUri::folder(folder.join("store")).to_string();

    let server = include_str!("server.hcl")
        .replace("@LISTEN@", &quoted(&options.listen.to_string()))
        .replace("@STORE@", &quoted(&store))
        .replace("@URL@", &quoted(&url));
    let agent = include_str!("agent.hcl").replace("@URL@", &quoted(&url));
    let mut files = key_material(options, &node)
        .map_err(|error| Error::new(format!("cannot make the certificates: {error}")))?;
    let joining = include_str!("agent-join.hcl").replace("@URL@", &quoted(&url));
    let verifier = include_str!("join-token.yaml").to_owned();
    files.extend([
        ("manifests/join-token.yaml".into(), verifier, PUBLIC),
        ("agent-join.hcl".into(), joining, PUBLIC),
        ("agent.hcl".into(), agent, PUBLIC),
        ("server.hcl".into(), server, PUBLIC),
    ]);

    let mut paths = files.iter().rev().map(|(name, ..)| folder.join(name));
    if let Some(taken) = paths.find(|path| path.symlink_metadata().is_ok()) {
        return Err(Error::new(format!("{} already exists", taken.display()))
            .help("nothing was changed; choose another folder"));
    }
    make_folder(&folder.join("pki"), 0o755)?;
    make_folder(&folder.join("facts.d"), 0o755)?;
    // Manifests and releases may hold secrets.
    make_folder(&folder.join("manifests"), 0o700)?;
    make_folder(&folder.join("store"), 0o700)?;
    for (name, text, mode) in files {
        let path = folder.join(name);
        write_new(&path, &text, mode).map_err(|error| cannot_create(&path, &error))?;
    }
    let (server_config, agent_config) = (folder.join("server.hcl"), folder.join("agent.hcl"));
    Ok(Deployment { server_config, agent_config, store, url, node })
}

/// Each certificate and key as a file's name, text and mode. The CAs are separate, so that whoever
/// can certify a node cannot pose as the service.
fn key_material(options: &Options, node: &str) -> Result<Vec<(String, String, u32)>, rcgen::Error> {
    let (server_ca, server) = pki::server(&options.hostnames)?;
    let (node_ca, node) = pki::node(&options.node, node)?;
    let pairs = [
        ("server-ca", server_ca),
        ("server", server),
        ("node-ca", node_ca),
        ("node", node),
        ("attestation-ca", pki::attestation_ca()?),
    ];
    let files = pairs.into_iter().flat_map(|(stem, pair)| {
        [
            (format!("pki/{stem}.pem"), pair.certificate, PUBLIC),
            (format!("pki/{stem}-key.pem"), pair.key, PRIVATE),
        ]
    });
    Ok(files.collect())
}

fn url(options: &Options) -> Result<String, Error> {
    if let Some(bad) =
        options.hostnames.iter().find(|name| ServerName::try_from(name.as_str()).is_err())
    {
        return Err(Error::new(format!("{bad:?} is not a DNS name or an IP address"))
            .help("give the name alone, such as rivet.example.com, with no scheme or port"));
    }
    let host = options.hostnames.first().ok_or_else(|| Error::new("a hostname is required"))?;
    let port = options.listen.port();
    Ok(match host.parse::<Ipv6Addr>() {
        Ok(_) => format!("https://[{host}]:{port}"),
        Err(_) => format!("https://{host}:{port}"),
    })
}

fn node_uri(name: &str) -> Result<String, Error> {
    let plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte));
    if !plain || name.is_empty() || name.len() > LONGEST_NODE_NAME {
        return Err(Error::new(format!("{name:?} is not a node name"))
            .help(format!("use up to {LONGEST_NODE_NAME} letters, digits, `-`, `.` and `_`")));
    }
    Ok(format!("{NODE_URI_PREFIX}{name}"))
}

fn quoted(text: &str) -> String {
    Expression::from(text).to_string()
}

fn make_folder(path: &Path, mode: u32) -> Result<(), Error> {
    DirBuilder::new()
        .recursive(true)
        .mode(mode)
        .create(path)
        .map_err(|error| cannot_create(path, &error))
}

fn write_new(path: &Path, text: &str, mode: u32) -> io::Result<()> {
    let mut file = OpenOptions::new().write(true).create_new(true).mode(mode).open(path)?;
    file.write_all(text.as_bytes())?;
    file.sync_all()
}

fn cannot_create(path: &Path, cause: &io::Error) -> Error {
    Error::new(format!("cannot create {}: {cause}", path.display()))
}
