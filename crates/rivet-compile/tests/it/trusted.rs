//! Claims as values: their types, their sensitivity and their part in the digest.

use serde_json::json;

use crate::support::site;

#[test]
fn a_claim_keeps_its_type_and_changes_the_digest_through_an_output() {
    let main = r#"
output "project_number" {
  type  = number
  value = trusted.claims.google.compute_engine.project_number
}"#;
    let vm = |project: u64, zone: &str| {
        let instance = json!({"project_number": project, "zone": zone});
        site(main).trusted(json!({"claims": {"google": {"compute_engine": instance}}}))
    };
    let first = vm(123_456_789_012, "a");
    assert_eq!(first.output("project_number").unwrap(), 123_456_789_012_u64);
    assert_eq!(vm(123_456_789_012, "b").catalog().digest(), first.catalog().digest());
    assert_ne!(vm(1, "a").catalog().digest(), first.catalog().digest());
}

#[test]
fn a_claim_is_sensitive_only_if_the_site_says_so() {
    let site = site("").trusted(json!({"claims": {"email": "a@example.com"}}));
    assert_eq!(
        site.evaluate("[trusted.claims.email, sensitive(trusted.claims.email)]").unwrap(),
        json!(["a@example.com", "(sensitive)"])
    );
}
