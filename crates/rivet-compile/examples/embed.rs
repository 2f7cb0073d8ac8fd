//! Compiles one site for two hosts, with no server and no network.
//!
//! The site is held in memory; `Program::load_folder` reads one from disk.

use std::{error::Error, sync::Arc};

use rivet_catalog::Spec;
use rivet_compile::{Environment, Input, MemoryTree, Program, Value};

const SITE: &str = r#"
file "motd" {
  path    = "/etc/motd"
  content = templatefile("motd.tpl", { greeting = "Welcome" })
}
"#;

fn main() -> Result<(), Box<dyn Error>> {
    let files =
        [("main.hcl", SITE), ("motd.tpl", "${greeting} to ${facts.name} in ${environment}.\n")];
    let program = Program::load(Arc::new(MemoryTree::from_iter(files)))?;
    let environment: Environment = "staging".parse()?;

    for name in ["web-01", "web-02"] {
        let facts = Value::from(&serde_json::json!({ "name": name }));
        let catalog = program.compile(&Input::new(&environment, &facts))?.catalog;
        println!("{name} gets the catalog {}", catalog.digest());
        for resource in catalog.resources() {
            if let Spec::File(file) = resource.spec() {
                println!("  {} holds {:?}", file.path, file.content.unwrap_or_default());
            }
        }
    }

    // A mistake is data: it has a code and a place, and prints as `rivet` prints it.
    if let Err(mistakes) = program.compile(&Input::new(&environment, &Value::default())) {
        println!("\nA host with no facts gets:\n{mistakes}");
    }
    Ok(())
}
