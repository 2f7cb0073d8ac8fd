//! `rivet-server node explain`.

use rivet_config::Error;
use rivet_diagnostic::{Style, one_line};
use rivet_server::fleet::{Fleet, NodeExplanation};
use serde_json::{Map, json};

use super::Target;
use crate::cli::PluginOption;
use crate::output;
use crate::text::{indented, moment, table};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    target: Target,
    /// A dotted key of the site's data, such as `nginx.sites.www`
    key: Option<String>,
    #[command(flatten)]
    plugins: PluginOption,
}

pub(super) async fn run(Args { target, key, plugins }: &Args) -> Result<(), Error> {
    let fleet = Fleet::open(&target.config.path, plugins.lock.as_deref())?;
    let node = target.find(fleet.registry()).await?;
    let silent = || Error::new(format!("{} has not asked for a catalog", node.name));
    let check_in = node.check_in.as_ref().ok_or_else(silent)?;
    let NodeExplanation { standing, rules, reads, secrets, resources, catalog, key: layers } =
        fleet.explain(&node.name, check_in, key.as_deref()).await?;

    if let Some((key, layers)) = key.as_ref().zip(layers) {
        let hierarchies =
            layers.map_err(|problems| Error::new(rivet_server::describe(&problems)))?;
        if target.json {
            return output::json(&json!({"key": key, "hierarchies": hierarchies}));
        }
        let texts: Vec<_> = hierarchies.iter().map(|it| it.describe(key)).collect();
        return output::print(texts.join("\n\n"));
    }
    if target.json {
        let reads: Map<_, _> = reads.into_iter().map(|(path, it)| (path, json!(it))).collect();
        return output::json(&json!({
            "node": node.name, "check_in": check_in, "standing": standing, "rules": rules,
            "reads": reads, "secrets": secrets, "resources": resources,
            "catalog": catalog.as_ref().ok(),
            "errors": catalog.as_ref().err().map_or(json!([]), |problems| problems.to_json()),
        }));
    }

    let digest = match &catalog {
        Ok(digest) if check_in.catalog == Some(*digest) => digest.to_string(),
        Ok(digest) => format!("{digest} (not what it got: a secret, grant or limit has changed)"),
        Err(_) => "none: the release does not compile for it".into(),
    };
    let fields = [
        ("Node", node.name.clone()),
        ("Checked in", moment(check_in.at)),
        ("Environment", check_in.environment.to_string()),
        ("Admitted by", rules.join(", ")),
        ("Release", format!("{} ({standing})", check_in.release)),
        ("Catalog", digest),
    ];
    let mut parts = vec![table(fields.map(|(name, value)| [name.to_owned(), value]))];
    let reads = reads.into_iter().map(|(path, value)| {
        [path, value.map_or("(missing)".into(), |value| json!(value).to_string())]
    });
    let lines =
        |texts: &[String]| texts.iter().map(|it| one_line(it)).collect::<Vec<_>>().join("\n");
    let sections = [
        ("It depends on", table(reads)),
        ("Secrets", lines(&secrets)),
        ("Resources", lines(&resources)),
        ("Errors", catalog.err().map(|it| it.render(Style::Plain)).unwrap_or_default()),
    ];
    let filled = sections.iter().filter(|(_, body)| !body.is_empty());
    parts.extend(filled.map(|(title, body)| format!("{title}:\n{}", indented(body, 2))));
    output::print(parts.join("\n\n"))
}
