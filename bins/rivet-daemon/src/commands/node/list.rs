//! `rivet-server node list`.

use std::time::Duration;

use jiff::Timestamp;
use rivet_catalog::Environment;
use rivet_config::Error;
use rivet_registry::Node;
use serde::{Serialize, Serializer};

use super::{json, status, unavailable};
use crate::cli::ConfigOption;
use crate::output;
use crate::text::{relative, table};

/// `node show` has the rest.
const LONGEST_FAILURE: usize = 120;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    config: ConfigOption,
    /// Only nodes whose last compile or run failed
    #[arg(long)]
    failed: bool,
    /// Only nodes that have been silent for this long
    #[arg(long, value_name = "DURATION", num_args = 0..=1, default_missing_value = "2h", value_parser = humantime::parse_duration)]
    stale: Option<Duration>,
    /// Only nodes that last got this release: its digest, or the first digits
    #[arg(long, value_name = "DIGEST", value_parser = digits)]
    release: Option<String>,
    /// Only nodes that last asked for this environment
    #[arg(long, value_name = "NAME")]
    environment: Option<Environment>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub(super) async fn run(args: &Args) -> Result<(), Error> {
    let registry = rivet_server::open_registry(&args.config.path)?;
    let mut nodes = registry.nodes().await.map_err(unavailable)?;
    let (known, now) = (nodes.len(), Timestamp::now());
    nodes.retain(|node| args.selects(node, now));
    if args.json {
        return output::json(&Listing { nodes });
    }
    if nodes.is_empty() {
        output::status(if known == 0 { "No node has been seen." } else { "No node matches." });
        return Ok(());
    }
    let headings = ["NODE", "ENVIRONMENT", "RELEASE", "SEEN", "STATUS", "DETAIL"].map(String::from);
    output::print(table([headings].into_iter().chain(nodes.iter().map(row))))
}

#[derive(Serialize)]
struct Listing {
    #[serde(serialize_with = "one_by_one")]
    nodes: Vec<Node>,
}

/// A node as a JSON value takes ten times the memory of its text, so only one is held.
fn one_by_one<S: Serializer>(nodes: &[Node], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(nodes.iter().map(json))
}

impl Args {
    fn selects(&self, node: &Node, now: Timestamp) -> bool {
        let is_silent = |least: Duration| {
            let silence = |seen| Duration::try_from(now.duration_since(seen)).unwrap_or_default();
            node.seen_at().is_none_or(|seen| silence(seen) >= least)
        };
        let check_in = node.check_in.as_ref();
        // A revoked node needs nobody's attention.
        let is_active = node.revoked_at.is_none();
        (!self.failed || is_active && node.failure().is_some())
            && self.stale.is_none_or(|least| is_active && is_silent(least))
            && (self.release.as_ref()).is_none_or(|digits| {
                check_in.is_some_and(|it| it.release.hex().starts_with(digits))
            })
            && (self.environment.as_ref())
                .is_none_or(|name| check_in.is_some_and(|it| it.environment == *name))
    }
}

fn row(node: &Node) -> [String; 6] {
    let or_dash = |text: Option<String>| text.unwrap_or_else(|| "-".into());
    let detail = match (node.failure(), &node.last_run) {
        (Some(why), _) if why.len() > LONGEST_FAILURE => {
            format!("{}...", &why[..why.floor_char_boundary(LONGEST_FAILURE)])
        }
        (Some(why), _) => why.to_owned(),
        (None, Some(run)) if run.summary.changed > 0 => format!("{} changed", run.summary.changed),
        (None, _) => String::new(),
    };
    [
        node.name.clone(),
        or_dash(node.check_in.as_ref().map(|it| it.environment.to_string())),
        or_dash(node.check_in.as_ref().map(|it| it.release.short())),
        or_dash(node.seen_at().map(relative)),
        status(node).into(),
        detail,
    ]
}

fn digits(text: &str) -> Result<String, &'static str> {
    let digits = text.trim().trim_start_matches("sha256:").to_ascii_lowercase();
    let is_digest =
        (6..=64).contains(&digits.len()) && digits.bytes().all(|it| it.is_ascii_hexdigit());
    is_digest
        .then_some(digits)
        .ok_or("give a release's digest, or at least six of its first digits")
}
