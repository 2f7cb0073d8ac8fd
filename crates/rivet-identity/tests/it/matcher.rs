//! The claims matcher.

use rivet_identity::{ClaimsMatcher, InvalidPattern};
use serde_json::{Value, json};

fn matcher(groups: Value) -> Result<ClaimsMatcher, InvalidPattern> {
    ClaimsMatcher::new(serde_json::from_value(groups).unwrap())
}

#[test]
fn claims_must_hold_all_of_any_one_group() {
    let claims = json!({
        "extensions": {"role": "web", "tier": "1"},
        "groups": ["ops", "web"],
        "grants": [{"zone": "a", "level": 1}, {"zone": "b", "level": 2}],
        "number": 9_007_199_254_740_993_u64,
        "count": 1,
        "verified": true,
    });
    let claims = claims.as_object().unwrap();
    for (groups, want) in [
        (json!([{"extensions": {"role": "web"}}]), true),
        (json!([{"extensions": {"role": "Web"}}]), false),
        (json!([{"role": "web"}]), false),
        (json!([{"extensions.role": "web"}]), false),
        (json!([{"extensions": "web"}]), false),
        (json!([{"extensions": {"role": "web"}, "verified": false}]), false),
        (json!([{"verified": false}, {"count": 1}]), true),
        (json!([{"extensions": {"tier": 1}}]), false),
        (json!([{"count": "1"}]), false),
        (json!([{"count": 1.0}]), true),
        (json!([{"count": true}]), false),
        (json!([{"verified": "true"}]), false),
        (json!([{"number": 9_007_199_254_740_993_u64}]), true),
        (json!([{"number": 9_007_199_254_740_992_u64}]), false),
        (json!([{"groups": "ops"}]), true),
        (json!([{"groups": ["web", "ops"]}]), true),
        (json!([{"groups": ["web", "db"]}]), false),
        (json!([{"count": [1]}]), false),
        (json!([{"grants": {"zone": "b", "level": 2}}]), true),
        (json!([{"grants": {"zone": "a", "level": 2}}]), false),
    ] {
        assert_eq!(matcher(groups.clone()).unwrap().matches(claims), want, "{groups}");
    }
}

#[test]
fn a_pattern_that_demands_nothing_is_refused() {
    use InvalidPattern::*;

    for (groups, want) in [
        (json!([]), NoGroups),
        (json!([{"a": 1}, {}]), EmptyGroup(2)),
        (json!([{"extensions": {}}]), EmptyValue("extensions".into())),
        (json!([{"groups": []}]), EmptyValue("groups".into())),
        (json!([{"a": {"b": null}}]), EmptyValue("a.b".into())),
    ] {
        assert_eq!(matcher(groups), Err(want));
    }
}
