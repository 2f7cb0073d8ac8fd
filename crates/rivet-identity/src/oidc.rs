//! `type = "oidc"`: a token from a configured OpenID Connect issuer.

use rivet_config::Error;

use crate::identity::is_name;
use crate::jwt::{JwtVerifier, KeyCache, TokenPolicy, UnverifiedToken};
use crate::{Mechanism, OidcConfig, Rejection, UnixTime, VerifiedIdentity};

#[derive(Debug)]
pub(crate) struct OidcVerifier(JwtVerifier);

impl OidcVerifier {
    pub(crate) fn new(config: &OidcConfig) -> Result<Self, Error> {
        let issuer = &config.issuer;
        if !is_name(issuer) || issuer.contains(char::is_whitespace) {
            return Err(issuer
                .error("the issuer is empty, too long, or holds white space")
                .help("copy the `iss` claim of one of its tokens"));
        }
        let policy = TokenPolicy::new(issuer, &config.audience)?;
        let keys = KeyCache::configured(config.jwks_url.clone(), config.jwks_ca_file.as_ref())?;
        Ok(Self(JwtVerifier::new(policy, keys)))
    }

    pub(crate) fn jwt(&self) -> &JwtVerifier {
        &self.0
    }

    pub(crate) async fn verify(
        &self,
        token: UnverifiedToken<'_>,
        now: UnixTime,
    ) -> Result<VerifiedIdentity, Rejection> {
        let token = self.0.verify(token, now).await?;
        let name = format!("oidc:{}:{}", self.0.issuer(), token.name("sub")?);
        Ok(VerifiedIdentity::new(Mechanism::Oidc, &name, &name, token.into_lasting_claims()))
    }
}
