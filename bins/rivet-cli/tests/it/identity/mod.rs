//! Verified identity, from a host's credential to a file on that host.

mod full;
mod threat_model;
mod trusted;

use crate::harness::{Fleet, Host};

const ROLE: &str = "1.3.6.1.4.1.55555.1";
const ENVIRONMENT: &str = "1.3.6.1.4.1.55555.2";

/// A real server with these blocks and a rule for `principal`, and a host whose site writes the
/// value of `expression` to `root/identity.json`.
fn deploy(blocks: &str, principal: &str, expression: &str) -> (Fleet, Host) {
    let fleet = Fleet::start_with(&format!(
        r#"{blocks}
        allow "host" {{
          principal    = "{principal}"
          environments = ["production"]
        }}"#
    ));
    let host = Host::with_site(&format!(
        r#"file "identity" {{
          path    = "@ROOT@/identity.json"
          content = jsonencode({expression})
        }}"#
    ));
    fleet.publish(&host, "production");
    (fleet, host)
}

/// An `mtls` block with these files, that maps `role` and `environment`.
fn mtls_block(files: &str) -> String {
    format!(
        r#"authentication {{
          type = "mtls"
          {files}
          trusted_extensions {{
            role        = "{ROLE}"
            environment = "{ENVIRONMENT}"
          }}
        }}
        "#
    )
}
