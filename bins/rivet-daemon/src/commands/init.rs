//! `rivet-server init`.

use std::net::SocketAddr;
use std::path::PathBuf;

use rivet_config::Error;
use rivet_server::init::{self, Options};

use crate::output;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The folder to write to; no file in it is replaced
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// A DNS name or IP address by which hosts reach the service; may be repeated
    #[arg(long = "hostname", value_name = "NAME", required = true)]
    hostnames: Vec<String>,
    /// The address to listen on
    #[arg(long, value_name = "IP:PORT", default_value = "0.0.0.0:8443")]
    listen: SocketAddr,
    /// The first node's name
    #[arg(long, value_name = "NAME", default_value = "node-01")]
    node: String,
    /// Print what was made as JSON
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: Args) -> Result<(), Error> {
    let Args { folder, hostnames, listen, node, json } = args;
    let made = init::create(&folder, &Options { hostnames, listen, node })?;
    if json {
        return output::json(&made);
    }
    output::print(format_args!(
        "Set up a service at {url} and its first node, {node}. Next:

  rivet release publish SITE --store {store} --environment production
  rivet-server --config {server}
  rivet run --config {agent}

Another host joins with agent-join.hcl and a token from `rivet-server token create`.
The service does not need pki/server-ca-key.pem or pki/node-ca-key.pem: keep them somewhere safe.",
        url = made.url,
        node = made.node,
        store = made.store,
        server = made.server_config.display(),
        agent = made.agent_config.display(),
    ))
}
