//! `type = "aws_iid"`: an EC2 instance's signed identity document, by IMDSv2.

use async_trait::async_trait;
use rivet_config::Located;
use rivet_http::{ErrorKind, Method, StatusCode};
use rivet_protocol::{Proof, ProofKind, Token};
use serde::Deserialize;

use super::{Claim, Claimer, Settings};
use crate::Error;
use crate::credential::metadata;
use crate::retry::Retry;

const METADATA_URL: &str = "http://169.254.169.254";
const SESSION_PATH: &str = "/latest/api/token";
const DOCUMENT_PATH: &str = "/latest/dynamic/instance-identity/rsa2048";

#[derive(Debug, Deserialize)]
pub(crate) struct AwsIid {
    verifier: Located<String>,
    metadata_url: Option<Located<String>>,
}

#[async_trait(?Send)]
impl Claimer for AwsIid {
    fn settings(&self) -> Settings<'_> {
        Settings {
            metadata_url: self.metadata_url.as_ref(),
            ..Settings::new(ProofKind::AwsIid, &self.verifier)
        }
    }

    async fn claim(&self, _: &str, retry: Retry<'_>) -> Result<Claim, Error> {
        let (base, client) = (self.settings().metadata_base(METADATA_URL), metadata::client()?);
        let attempt = async |left| {
            let request = client.request(Method::PUT, &format!("{base}{SESSION_PATH}"));
            let request = request.header("X-aws-ec2-metadata-token-ttl-seconds", "60");
            let session = metadata::text(request.header("content-length", "0"), left).await?;
            let request = client.get(&format!("{base}{DOCUMENT_PATH}"));
            metadata::text(request.header("X-aws-ec2-metadata-token", session), left).await
        };
        let document = retry.run(async |left| attempt(left).await.map_err(explain)).await?;
        Ok(Claim::Ready(Proof::AwsIid { document: Token::new(document) }))
    }
}

fn explain(cause: rivet_http::Error) -> Error {
    let hint = match cause.kind() {
        ErrorKind::Status(StatusCode::UNAUTHORIZED) => {
            return Error::MetadataNotReady { cause, hint: "the IMDSv2 session was refused" };
        }
        ErrorKind::Status(_) => "check that the instance's metadata service is enabled",
        ErrorKind::Timeout => "in a container, raise the instance's metadata hop limit to 2",
        _ => "`type = \"aws_iid\"` works only on an EC2 instance",
    };
    Error::Metadata { cause, hint }
}
