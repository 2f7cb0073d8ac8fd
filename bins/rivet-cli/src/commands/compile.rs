//! `rivet compile`: a site's catalog for one host.

use std::fmt::Write;
use std::path::PathBuf;

use rivet_catalog::{Asset, Catalog, Data, Resource};
use rivet_diagnostic::harmless;

use crate::exit::Exit;
use crate::failure;
use crate::options::SiteOptions;
use crate::output::{self, counted};

const HIDDEN: &str = "(sensitive)";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The site's folder
    #[arg(default_value = ".")]
    site: PathBuf,

    #[command(flatten)]
    options: SiteOptions,

    #[command(flatten)]
    presentation: Presentation,
}

pub(crate) fn run(args: Args) -> anyhow::Result<Exit> {
    let catalog = args.options.compile(&args.site);
    args.presentation.print(&failure::also_as_json(args.presentation.json, catalog)?)?;
    Ok(Exit::Success)
}

// How a catalog is printed.
#[derive(clap::Args)]
pub(crate) struct Presentation {
    /// Print the catalog as JSON
    #[arg(long)]
    pub(crate) json: bool,

    /// Print sensitive values too
    #[arg(long)]
    show_sensitive: bool,
}

impl Presentation {
    /// Writes `catalog` to stdout.
    pub(crate) fn print(&self, catalog: &Catalog) -> anyhow::Result<()> {
        if self.json {
            let mut json = match self.show_sensitive {
                true => catalog.to_json().to_vec(),
                false => catalog.to_redacted_json(),
            };
            json.push(b'\n');
            return output::raw(&json);
        }
        let mut text = String::new();
        for resource in catalog.resources() {
            self.write_resource(&mut text, resource)?;
        }
        for (name, output) in catalog.outputs() {
            let value = self.show(output.expose(), output.is_sensitive());
            writeln!(text, "output.{name} = {value}\n")?;
        }
        let count = counted(catalog.resources().len(), "resource", "resources");
        output::print(format_args!("{}{count}, digest {}", harmless(&text), catalog.digest()))
    }

    fn write_resource(&self, text: &mut String, resource: &Resource) -> std::fmt::Result {
        let attributes = &resource.attributes;
        let row = |(position, value)| {
            let shown = self.show(value, attributes.is_sensitive(position));
            (attributes.schema().attributes[position].name, shown)
        };
        let mut rows: Vec<_> = attributes.iter().map(row).collect();
        if !resource.tags.is_empty() {
            rows.push(("tags", format!("{:?}", resource.tags)));
        }
        if resource.noop {
            rows.push(("noop", "true".into()));
        }
        let width = rows.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
        writeln!(text, "{}", resource.address)?;
        rows.iter().try_for_each(|(name, value)| writeln!(text, "  {name:<width$} = {value}"))?;
        writeln!(text)
    }

    fn show(&self, value: &Data, sensitive: bool) -> String {
        match value {
            _ if sensitive && !self.show_sensitive => HIDDEN.into(),
            Data::Text(text) if text.trim_end().contains('\n') => {
                let lines =
                    text.lines().map(|line| format!("\n    | {}", line.replace('\t', "    ")));
                format!("({} bytes){}", text.len(), lines.collect::<String>())
            }
            Data::Asset(asset) => match &**asset {
                Asset::File(blob) => format!("(an asset of {} bytes, {})", blob.size, blob.digest),
                Asset::Folder(files) => {
                    format!("(an asset of {})", counted(files.len(), "file", "files"))
                }
                _ => serde_json::json!(value).to_string(),
            },
            _ => serde_json::json!(value).to_string(),
        }
    }
}
