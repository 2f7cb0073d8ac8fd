//! `rivet-server token`.

use serde_json::json;

use super::*;

#[test]
fn a_token_is_shown_once_counts_its_uses_and_can_be_revoked() {
    let joining = Joining::new();
    let fleet = Fleet::start_with(&format!("{SQLITE}{}", joining.blocks()));
    let made =
        operator(&fleet, "token create --uses 3 --claim role=a=b --json").ran().succeeds().json();
    let token = made["token"].as_str().unwrap();
    let first = joiner(&fleet, token, "web");
    let release = fleet.publish(&first, "production");
    first.run().ran().succeeds();
    wait_for_check_ins(&fleet, &release, 1);
    let shown = show(&fleet, &listed(&fleet, "")[0]);
    assert_eq!(shown["trusted"]["claims"]["extensions"], json!({"role": "a=b"}));
    operator(&fleet, "token list").ran().succeeds().prints("active  1/3").never_shows(token);
    for file in ["registry.db", "registry.db-wal"] {
        let bytes = std::fs::read(fleet.folder.join(file)).unwrap();
        assert!(!String::from_utf8_lossy(&bytes).contains(token));
    }

    let name = made["name"].as_str().unwrap();
    for given in [token, name] {
        operator(&fleet, "token revoke")
            .arg(given)
            .ran()
            .succeeds()
            .prints(name)
            .never_shows(token);
    }
    joiner(&fleet, token, "web").run().ran().exits(1);
    first.run().ran().succeeds();
    operator(&fleet, "token list").ran().succeeds().prints("revoked  1/3");
}

#[test]
fn a_token_that_could_not_work_is_not_made() {
    let joining = Joining::new();
    let fleet = Fleet::start_with(&format!("{SQLITE}{}", joining.blocks()));
    for (options, code, text) in [
        ("--workload-id web --uses 2", 1, "enrols one node"),
        ("--claim a=1 --claim a=2", 1, "given twice"),
        ("--verifier jion", 1, "jion"),
        ("--claim role", 64, "KEY=VALUE"),
        ("--uses 0", 64, "--uses"),
        ("--ttl 0s", 64, "the least is 1s"),
    ] {
        operator(&fleet, &format!("token create {options}")).ran().exits(code).says(text);
    }
    operator(&fleet, "token revoke token-0").ran().fails_with("no such token");
    assert_eq!(
        operator(&fleet, "token list --json").ran().succeeds().json(),
        json!({"tokens": []})
    );
}
