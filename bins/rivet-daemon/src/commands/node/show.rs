//! `rivet-server node show`.

use rivet_config::Error;
use rivet_diagnostic::one_line;
use rivet_identity::store::{NodeRecord, NodeStore};
use rivet_protocol::{CompileRequest, ResourceStatus};
use rivet_registry::{Inputs, Node, Run, timestamp};
use serde_json::{Value, json};

use super::{Target, status, unavailable};
use crate::output;
use crate::text::{indented, moment, table};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    target: Target,
    /// Show this many runs in full, the latest first. `--json` has all that are kept
    #[arg(long, value_name = "COUNT", default_value_t = 1, conflicts_with = "json")]
    runs: usize,
    /// Print only its last facts, in the form that `rivet compile --facts` reads
    #[arg(long, conflicts_with = "runs")]
    facts: bool,
}

/// Earlier runs that are listed, one to a line.
const MOST_LISTED: usize = 10;

pub(super) async fn run(args: &Args) -> Result<(), Error> {
    let registry = rivet_server::open_registry(&args.target.config.path)?;
    let node = args.target.find(&registry).await?;
    let inputs = match &node.check_in {
        Some(it) => registry.inputs(&node.name, &it.environment).await.map_err(unavailable)?,
        None => None,
    };
    if args.facts {
        let unrecorded = || Error::new(format!("no facts of {} are recorded", node.name));
        return output::json(&inputs.as_ref().and_then(facts).ok_or_else(unrecorded)?);
    }
    let trusted: Option<Value> =
        inputs.as_ref().and_then(|it| serde_json::from_str(&it.trusted).ok());
    let record = registry.node(&node.name).await.map_err(unavailable)?;
    let runs = registry.runs(&node.name).await.map_err(unavailable)?;
    if args.target.json {
        let mut json = super::json(&node);
        json["attestation"] = json!(record.as_ref().map(attestation));
        json["trusted"] = json!(trusted);
        json["facts"] = json!(inputs.as_ref().and_then(facts));
        json["runs"] = json!(runs);
        return output::json(&json);
    }

    let mut parts = vec![table(fields(&node, trusted.as_ref(), record.as_ref()))];
    let (whole, earlier) = runs.split_at(args.runs.min(runs.len()));
    parts.extend(whole.iter().map(in_full));
    if !earlier.is_empty() {
        let headings = ["EARLIER RUN", "RELEASE", "RESOURCES", "FAILURE"].map(String::from);
        let rows = earlier.iter().take(MOST_LISTED).map(|Run { finished_at, report }| {
            let release = report.release.map_or("-".into(), |it| it.short());
            let failure = report.failure().unwrap_or_default();
            [format!("{finished_at:.0}"), release, report.summary.to_string(), failure]
        });
        parts.push(table([headings].into_iter().chain(rows)));
    }
    output::print(parts.join("\n\n"))
}

fn facts(inputs: &Inputs) -> Option<Value> {
    serde_json::from_slice(inputs.request.as_ref()?).ok().map(|it: CompileRequest| it.facts)
}

fn attestation(record: &NodeRecord) -> Value {
    json!({
        "verifier": record.verifier,
        "origin": record.origin,
        "key": record.key.to_string(),
        "bound": record.bound,
        "claims": record.claims,
        "enrolled_at": timestamp(record.enrolled_at),
    })
}

fn fields(node: &Node, trusted: Option<&Value>, record: Option<&NodeRecord>) -> Vec<[String; 2]> {
    let check_in = node.check_in.as_ref();
    let claims = trusted.map(|it| it["claims"].clone()).or(record.map(|it| json!(it.claims)));
    let fields = [
        ("Node", Some(node.name.clone())),
        ("Status", Some(status(node).into())),
        ("Revoked", node.revoked_at.map(moment)),
        ("Principal", trusted.and_then(|it| it["principal"].as_str()).map(String::from)),
        ("Claims", claims.map(|it| it.to_string())),
        ("Origin", record.map(|it| it.origin.clone())),
        ("Key", record.map(|it| format!("{}{}", it.key, if it.bound { " (bound)" } else { "" }))),
        ("Enrolled", record.and_then(|it| timestamp(it.enrolled_at)).map(moment)),
        ("Attested", node.attested_at.map(moment)),
        ("Checked in", check_in.map(|it| moment(it.at))),
        ("Environment", check_in.map(|it| it.environment.to_string())),
        ("Release", check_in.map(|it| it.release.to_string())),
        ("Catalog", check_in.and_then(|it| it.catalog).map(|it| it.to_string())),
        ("Compile error", check_in.and_then(|it| it.compile_error.clone())),
    ];
    fields.into_iter().filter_map(|(name, value)| Some([name.to_owned(), value?])).collect()
}

fn in_full(Run { finished_at, report }: &Run) -> String {
    let release = report.release.map(|it| format!(", of {}", it.short())).unwrap_or_default();
    let mut lines = vec![format!("Run of {}{release}: {}", moment(*finished_at), report.summary)];
    for resource in &report.resources {
        let status = match resource.status {
            ResourceStatus::Failed => "failed ",
            ResourceStatus::Changed => "changed",
            ResourceStatus::Noop => "noop   ",
            ResourceStatus::Skipped => "skipped",
        };
        lines.push(format!("  {status}  {}", one_line(&resource.address)));
        let texts = [&resource.message].into_iter().chain(&resource.details);
        lines.extend(texts.filter(|it| !it.is_empty()).map(|it| indented(it.trim_end(), 11)));
    }
    lines.extend(report.errors.iter().map(|it| format!("  error    {}", one_line(it))));
    lines.extend(report.warnings.iter().map(|it| format!("  warning  {}", one_line(it))));
    lines.join("\n")
}
