//! The service with what only a whole machine has: the default lock file, and a machine id.

use std::fs;

use rivet_testkit::{Throwaway, binary};

/// A host with `rivet-server`, and what its `init` makes in `/srv/rivet`.
fn initialized() -> Throwaway {
    let host = Throwaway::boot();
    host.write("/usr/local/bin/rivet-server", fs::read(binary("rivet-server")).unwrap());
    host.sh("chmod 755 /usr/local/bin/rivet-server && umask 022 && mkdir /srv/site
             rivet-server init /srv/rivet --hostname 127.0.0.1 --listen 127.0.0.1:8443");
    host
}

fn serve(host: &Throwaway) {
    host.sh("umask 022
             rivet release publish /srv/site --store /srv/rivet/store --environment production
             systemd-run --unit=server -p Type=notify rivet-server --config /srv/rivet/server.hcl");
}

const RUN: &str = "rivet run --config /srv/rivet/agent.hcl --json";

#[test]
#[ignore = "needs root and a throwaway host"]
fn the_service_takes_its_plugins_from_the_default_lock_file() {
    let host = initialized();
    host.write("/srv/mail", fs::read(binary("rivet-plugin-mail")).unwrap());
    host.sh("umask 022 && rivet plugin approve /srv/mail && test -s /etc/rivet/plugins.lock.json");
    host.write(
        "/srv/site/main.hcl",
        "rivet {\n  plugin \"mail\" { version = \"*\" }\n}\n\
         output \"domain\" { value = mail::domain(\"a@EXAMPLE.org\") }\n",
    );
    serve(&host);
    assert!(host.sh(RUN).contains("\"example.org\""));
}

#[test]
#[ignore = "needs root and a throwaway host"]
fn a_rule_with_a_hosts_printed_identity_admits_that_machine_alone() {
    let host = initialized();
    host.write("/srv/site/main.hcl", "output \"node\" { value = trusted.node }\n");
    host.sh(r#"bound="target_identity = \"$(rivet facts target.identity)\""
               sed -i "/^allow \"nodes\"/a $bound" /srv/rivet/server.hcl"#);
    serve(&host);
    assert!(host.sh(RUN).contains("urn:rivet:node:node-01"));

    host.sh("echo 0123456789abcdef0123456789abcdef > /srv/other-id
             mount --bind /srv/other-id /etc/machine-id");
    let refused = host.try_sh(RUN);
    assert!(String::from_utf8_lossy(&refused.stderr).contains("403"), "{refused:?}");
}
