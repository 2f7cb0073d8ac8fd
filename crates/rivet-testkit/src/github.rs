//! A GitHub Actions job, and the endpoint that gives it tokens.

use serde_json::json;

use crate::loopback::parameter;
use crate::{LoopbackServer, MINUTE, TestIssuer, TokenBuilder, respond};

const BEARER: &str = "request-token-of-the-job";

/// A job of `example/site`, with its token endpoint on loopback.
#[derive(Debug)]
pub struct GithubJob(LoopbackServer);

impl GithubJob {
    /// GitHub's `iss`.
    pub const ISSUER: &str = "https://token.actions.githubusercontent.com";

    /// Serves the job's tokens, signed by `github`.
    pub fn start(github: &TestIssuer) -> Self {
        let github = github.clone();
        Self(LoopbackServer::http(move |request| {
            let authorization = request.headers().get("authorization");
            if authorization.is_none_or(|found| *found != format!("Bearer {BEARER}")) {
                return respond(401, "unauthorized");
            }
            if request.uri().path() != "/idtoken" || parameter(&request, "api-version").is_none() {
                return respond(404, "not found");
            }
            let audience = parameter(&request, "audience");
            let token = Self::token(&github)
                .audience(audience.as_deref().unwrap_or("https://github.com/example"));
            respond(200, json!({"value": token.sign()}).to_string())
        }))
    }

    /// The variables that the runner sets for a job with `id-token: write`.
    pub fn variables(&self) -> [(&'static str, String); 2] {
        [
            ("ACTIONS_ID_TOKEN_REQUEST_URL", format!("{}/idtoken?api-version=2.0", self.0.url())),
            ("ACTIONS_ID_TOKEN_REQUEST_TOKEN", BEARER.into()),
        ]
    }

    /// Starts one of the job's tokens.
    pub fn token(github: &TestIssuer) -> TokenBuilder {
        let claims = [
            ("iss", Self::ISSUER),
            ("sub", "repo:example/site:environment:production"),
            ("repository", "example/site"),
            ("repository_id", "74"),
            ("repository_owner", "example"),
            ("repository_owner_id", "65"),
            ("workflow", "deploy"),
            ("run_id", "9001"),
            ("run_attempt", "1"),
            ("check_run_id", "31"),
            ("actor", "example-bot"),
            ("ref", "refs/heads/main"),
            ("head_ref", ""),
            ("environment", "production"),
            ("event_name", "push"),
            ("runner_environment", "self-hosted"),
            ("sha", "0123456789abcdef0123456789abcdef01234567"),
            ("job_workflow_ref", "example/site/.github/workflows/deploy.yml@refs/heads/main"),
        ];
        let token = github.token().lifetime(5 * MINUTE);
        claims.into_iter().fold(token, |token, (name, value)| token.claim(name, value))
    }
}
