//! Who is admitted, to what.

use rivet_authz::{Authorizer, Denial};
use rivet_identity::VerifiedIdentity;
use serde_json::json;

use crate::support::{ISSUER, NODES, Scene, exact, machine, prefix, rule};

/// The names of the admitting rules, with spaces between.
fn decide(
    rules: &Authorizer,
    who: &VerifiedIdentity,
    environment: &str,
    target: Option<&str>,
) -> Result<String, Denial> {
    let permit = rules.authorize(who, &environment.parse().unwrap(), target)?;
    Ok(permit.rules().collect::<Vec<_>>().join(" "))
}

#[tokio::test]
async fn only_a_named_principal_gets_only_a_listed_environment() {
    let scene = Scene::new();
    let rules = rule("web", &[&exact(&format!("{NODES}web-01"))])
        + &rule("rack", &[&prefix(&format!("{NODES}rack/"))]);
    let rules = scene.rules(&rules).unwrap();
    for (node, environment, want) in [
        ("web-01", "production", Ok("web")),
        ("web-01", "staging", Err(Denial::Environment)),
        ("web-010", "production", Err(Denial::UnknownPrincipal)),
        ("web-01/a", "production", Err(Denial::UnknownPrincipal)),
        ("WEB-01", "production", Err(Denial::UnknownPrincipal)),
        ("rack/7/web", "production", Ok("rack")),
        ("rack/7", "staging", Err(Denial::Environment)),
        ("racket", "production", Err(Denial::UnknownPrincipal)),
    ] {
        let got = decide(&rules, &scene.node(node).await, environment, None);
        assert_eq!(got, want.map(String::from), "{node}");
    }

    let lookalike = scene.bearer(scene.issuer.token().subject(&format!("{NODES}web-01"))).await;
    assert_eq!(decide(&rules, &lookalike, "production", None), Err(Denial::UnknownPrincipal));
    let (none, web) = (scene.rules("").unwrap(), scene.node("web-01").await);
    assert_eq!(decide(&none, &web, "production", None), Err(Denial::UnknownPrincipal));
}

#[tokio::test]
async fn target_identity_narrows_a_rule_and_never_replaces_the_credential() {
    let scene = Scene::new();
    let bound = format!("target_identity = {:?}", machine(1));
    let rules = scene.rules(&rule("web", &[&exact(&format!("{NODES}web-01")), &bound])).unwrap();
    for (node, target, want) in [
        ("web-01", Some(machine(1)), Ok("web".into())),
        ("web-01", Some(machine(2)), Err(Denial::TargetIdentity)),
        ("web-01", None, Err(Denial::TargetIdentity)),
        ("db-01", Some(machine(1)), Err(Denial::UnknownPrincipal)),
    ] {
        assert_eq!(decide(&rules, &scene.node(node).await, "production", target.as_deref()), want);
    }
}

#[tokio::test]
async fn claims_pick_a_fleet_out_of_an_issuer() {
    let scene = Scene::new();
    let claims = r#"claims = [{ groups = "web", org = { id = 7 } }, { admin = true }]"#;
    let rules = scene.rules(&rule("fleet", &[&prefix(ISSUER), claims])).unwrap();
    let member = || scene.issuer.token().claim("groups", json!(["ops", "web"]));
    for (token, want) in [
        (member().claim("org/id", 7), Ok("fleet".into())),
        (member().claim("org/id", "7"), Err(Denial::Claims)),
        (member(), Err(Denial::Claims)),
        (scene.issuer.token().claim("org/id", 7), Err(Denial::Claims)),
        (scene.issuer.token().claim("admin", true), Ok("fleet".into())),
    ] {
        assert_eq!(decide(&rules, &scene.bearer(token).await, "production", None), want);
    }
}

#[tokio::test]
async fn only_rules_that_admitted_the_request_grant_secrets() {
    let scene = Scene::new();
    let (all, web) = (prefix(NODES), exact(&format!("{NODES}web-01")));
    let rules = [
        rule("all", &[&all, r#"secrets = ["shared/**", "tls/web-*.key"]"#]),
        rule("web", &[&web, r#"secrets = ["db/*"]"#]),
        rule("unmet", &[&all, r#"secrets = ["**"]"#, "claims = [{ a = 1 }]"]),
        rule("elsewhere", &[&web, r#"secrets = ["**"]"#]).replace("production", "staging"),
    ];
    let (rules, web) = (scene.rules(&rules.concat()).unwrap(), scene.node("web-01").await);
    let permit = rules.authorize(&web, &"production".parse().unwrap(), None).unwrap();
    for name in ["db/password", "shared/a", "shared/a/b", "tls/web-01.key"] {
        assert!(permit.allows_secret(name), "{name}");
    }
    for name in ["db", "db/", "db/..", "db/a/b", "dbx/a", "shared", "shared/../root", "tls/db.key"]
    {
        assert!(!permit.allows_secret(name), "{name}");
    }
}

#[tokio::test]
async fn the_index_agrees_with_trying_every_rule() {
    struct Model {
        principal: String,
        environment: &'static str,
        target: Option<String>,
        groups: Vec<(u8, u8)>,
    }

    let (scene, mut random) = (Scene::new(), fastrand::Rng::with_seed(5));
    let (subjects, environments) =
        (["a/", "a/b:", "a/b:c", "a/d", "e/f"], ["production", "staging"]);
    let (mut models, mut text) = (Vec::new(), String::new());
    for name in 0..40 {
        let model = Model {
            principal: format!("{ISSUER}{}", random.choice(subjects).unwrap()),
            environment: random.choice(environments).unwrap(),
            target: random.bool().then(|| machine(random.u8(..3))),
            groups: (0..random.u8(..3)).map(|_| (random.u8(..3), random.u8(..3))).collect(),
        };
        let name_it = if model.principal.ends_with([':', '/']) { prefix } else { exact };
        let target = model.target.as_ref().map(|target| format!("target_identity = {target:?}"));
        let groups = model.groups.iter().map(|(x, y)| json!({"x": x, "n": {"y": y}}));
        let claims = format!("claims = {}", serde_json::Value::from_iter(groups));
        let claims = if model.groups.is_empty() { "" } else { &claims };
        let settings = [&name_it(&model.principal), &target.unwrap_or_default(), claims];
        text += &rule(&name.to_string(), &settings).replace("production", model.environment);
        models.push(model);
    }
    let rules = scene.rules(&text).unwrap();

    let mut admitted = 0;
    for _ in 0..200 {
        let (subject, environment) =
            (random.choice(subjects), random.choice(environments).unwrap());
        let (x, ys) = (random.u8(..3), [random.u8(..4), random.u8(..4)]);
        let target = random.bool().then(|| machine(random.u8(..3)));
        let token = scene.issuer.token().subject(subject.unwrap()).claim("x", x);
        let who = scene.bearer(token.claim("n/y", json!(ys))).await;
        let admits = |model: &Model| {
            let principal = who.principal().as_str();
            let is_prefix = model.principal.ends_with([':', '/']);
            (principal == model.principal || is_prefix && principal.starts_with(&model.principal))
                && model.environment == environment
                && (model.target.is_none() || model.target == target)
                && (model.groups.is_empty()
                    || model.groups.iter().any(|group| group.0 == x && ys.contains(&group.1)))
        };
        let want = (0..models.len()).filter(|&id| admits(&models[id])).map(|id| id.to_string());
        let got = decide(&rules, &who, environment, target.as_deref());
        admitted += usize::from(got.is_ok());
        assert_eq!(got.unwrap_or_default(), want.collect::<Vec<_>>().join(" "));
    }
    assert!((20..190).contains(&admitted), "both outcomes are tried: {admitted}");
}
