//! `type = "github_actions"`: the OpenID Connect token of the job that runs Rivet.

use async_trait::async_trait;
use rivet_config::Located;
use rivet_http::Client;
use rivet_protocol::{Proof, ProofKind};
use serde::Deserialize;
use url::{Position, Url};

use super::{Claim, Claimer, Settings};
use crate::Error;
use crate::credential::metadata;
use crate::retry::Retry;

const PERMISSION: &str = "run in a GitHub Actions job that has `permissions: id-token: write`";

#[derive(Debug, Deserialize)]
pub(crate) struct GithubActions {
    verifier: Located<String>,
    audience: Option<Located<String>>,
    metadata_url: Option<Located<String>>,
}

#[async_trait(?Send)]
impl Claimer for GithubActions {
    fn settings(&self) -> Settings<'_> {
        Settings {
            kind: ProofKind::GithubActions,
            verifier: &self.verifier,
            audience: self.audience.as_ref(),
            metadata_url: self.metadata_url.as_ref(),
        }
    }

    async fn claim(&self, service_url: &str, retry: Retry<'_>) -> Result<Claim, Error> {
        let unusable = |name| {
            let problem = format!("the variable {name} is missing or unusable");
            rivet_config::Error::new(problem).help(format!("{PERMISSION}; `sudo` needs `-E`"))
        };
        let variable = |name| std::env::var(name).ok().filter(|it| !it.is_empty());
        let [url, bearer] = ["ACTIONS_ID_TOKEN_REQUEST_URL", "ACTIONS_ID_TOKEN_REQUEST_TOKEN"];
        let mut url =
            variable(url).and_then(|it| Url::parse(&it).ok()).ok_or_else(|| unusable(url))?;
        let bearer = variable(bearer).ok_or_else(|| unusable(bearer))?;

        let audience = self.settings().audience_or(service_url);
        url.query_pairs_mut().append_pair("audience", audience);
        let base = self.settings().metadata_base(&url[..Position::BeforePath]);
        let target = format!("{base}{}", &url[Position::BeforePath..]);
        // Unlike a cloud's metadata service, this is an ordinary host, so proxies apply.
        let client = Client::builder().allow_http().proxy_from_environment();
        let client = client.build().map_err(Error::Tls)?;
        let attempt = async |left| {
            let answer = metadata::text(client.get(&target).bearer(&bearer), left).await;
            answer.map_err(|cause| Error::Metadata { cause, hint: PERMISSION })
        };
        let token = metadata::token_in(&retry.run(attempt).await?, "value", base)?;
        Ok(Claim::Ready(Proof::GithubActions { token }))
    }
}
