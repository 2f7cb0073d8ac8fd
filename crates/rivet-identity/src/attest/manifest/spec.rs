//! Manifests as they are written. The doc comments here are the JSON Schema's descriptions.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::Claims;

/// The JSON Schema of a manifest, for editors.
pub fn schema() -> String {
    /// A Rivet attestation manifest.
    #[derive(JsonSchema)]
    #[serde(untagged)]
    #[expect(dead_code, reason = "only its schema is used")]
    enum Manifest {
        Verifier(Box<VerifierManifest>),
        JoinToken(Box<JoinTokenManifest>),
    }

    let mut schema = schemars::schema_for!(Manifest).to_value();
    schema.sort_all_objects();
    format!("{schema:#}\n")
}

/// What tells how to read the rest of a document.
#[derive(Deserialize)]
pub(super) struct Header {
    pub(super) kind: Kind,
    pub(super) metadata: Metadata,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
pub(super) enum Kind {
    Verifier,
    JoinToken,
}

#[derive(Deserialize, JsonSchema)]
enum ApiVersion {
    #[serde(rename = "auth.riptides.io/v1alpha1")]
    V1Alpha1,
}

/// A way for hosts to prove who they are.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct VerifierManifest {
    #[serde(rename = "apiVersion")]
    _api_version: ApiVersion,
    #[serde(rename = "kind")]
    #[schemars(with = "String", extend("const" = "Verifier"))]
    _kind: Kind,
    #[serde(rename = "metadata")]
    _metadata: Metadata,
    pub(super) spec: VerifierSpec,
}

/// A secret that lets hosts join.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct JoinTokenManifest {
    #[serde(rename = "apiVersion")]
    _api_version: ApiVersion,
    #[serde(rename = "kind")]
    #[schemars(with = "String", extend("const" = "JoinToken"))]
    _kind: Kind,
    pub(super) metadata: Metadata,
    pub(super) spec: JoinTokenSpec,
}

/// Kubernetes object metadata. Other members, such as `namespace` and `labels`, have no effect.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Metadata {
    /// Unique among manifests of its kind, across namespaces.
    pub(super) name: String,
    /// On a JoinToken, `riptides.io/created-by` becomes the label `jointoken:created-by:email`.
    #[serde(default)]
    pub(super) annotations: BTreeMap<String, String>,
}

/// Exactly one type of verifier, and what all types share.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct VerifierSpec {
    /// A pre-shared token.
    #[serde(rename = "joinToken")]
    pub(crate) join_token: Option<NoSettings>,
    /// An EC2 instance identity document.
    #[serde(rename = "AWSIID")]
    pub(crate) aws_iid: Option<NoSettings>,
    /// A Compute Engine identity token.
    #[serde(rename = "GCPIIT")]
    pub(crate) gcp_iit: Option<ProviderSpec>,
    /// An Azure managed identity's token.
    #[serde(rename = "AzureIMDS")]
    pub(crate) azure_imds: Option<ProviderSpec>,
    /// A GitHub Actions job's token.
    #[serde(rename = "GitHubActions")]
    pub(crate) github_actions: Option<ProviderSpec>,
    /// A projected Kubernetes service account token.
    #[serde(rename = "K8sSAT")]
    pub(crate) k8s_sat: Option<K8sSatSpec>,
    /// A token of any issuer.
    #[serde(rename = "JWT")]
    pub(crate) jwt: Option<JwtSpec>,
    /// An X.509 certificate and its key.
    #[serde(rename = "X509CertPOP")]
    pub(crate) x509_cert_pop: Option<X509CertPopSpec>,
    /// An OpenSSH host certificate and its key.
    #[serde(rename = "SSHCertPOP")]
    pub(crate) ssh_cert_pop: Option<SshCertPopSpec>,
    /// Groups of labels. A host must have every label of some one group.
    #[serde(rename = "requiredMetadata", default, deserialize_with = "present")]
    pub(crate) required_metadata: Option<Vec<BTreeMap<String, String>>>,
    /// A Go template that makes the workload ID from labels: `{{ index . "LABEL" }}`.
    #[serde(rename = "workloadIDTemplate")]
    pub(crate) workload_id_template: Option<String>,
}

/// Write `{}`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct NoSettings {}

/// Settings for a public provider's tokens.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct ProviderSpec {
    /// The tokens' `aud`. AzureIMDS needs it; otherwise it defaults to the service's audience.
    pub(crate) audience: Option<String>,
    /// The tokens' `iss`, for a sovereign cloud or GitHub Enterprise.
    pub(crate) issuer: Option<String>,
    /// Where the issuer's keys are, if not at the provider's usual address.
    #[serde(rename = "jwksURL")]
    pub(crate) jwks_url: Option<String>,
    /// The PEM CAs to trust for the keys' URL, in place of the system's.
    #[serde(rename = "jwksCABundle")]
    pub(crate) jwks_ca_bundle: Option<String>,
    /// How long fetched keys are used, such as `5m`.
    #[serde(rename = "jwksCacheTTL")]
    pub(crate) jwks_cache_ttl: Option<String>,
    /// How far the issuer's clock may be ahead, such as `1m`.
    pub(crate) iat_leeway: Option<String>,
}

/// Settings for one cluster's tokens.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct K8sSatSpec {
    /// Your name for the cluster. It becomes the label `k8ssat:cluster:id`.
    #[serde(rename = "clusterID")]
    pub(crate) cluster_id: String,
    pub(crate) jwks_source: JwksSource,
    /// The tokens' `aud`. It defaults to the service's audience.
    pub(crate) audience: Option<String>,
    /// The tokens' `iss`. Without it, the keys alone identify the cluster.
    pub(crate) issuer: Option<String>,
    /// How far the issuer's clock may be ahead, such as `1m`.
    pub(crate) iat_leeway: Option<String>,
}

/// Settings for one issuer's tokens.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct JwtSpec {
    /// The tokens' `iss`, byte for byte.
    pub(crate) issuer: String,
    pub(crate) jwks_source: JwksSource,
    /// The tokens' `aud`. It defaults to the service's audience.
    pub(crate) audience: Option<String>,
    /// More labels: for each `jwt:NAME`, its name and the dotted path of its claim.
    #[serde(default)]
    pub(crate) metadata_map: BTreeMap<String, String>,
    /// How far the issuer's clock may be ahead, such as `1m`.
    pub(crate) iat_leeway: Option<String>,
}

/// The issuer's keys: exactly one of `inline` and `remote`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct JwksSource {
    /// A JWKS, as a JSON string or as a mapping.
    pub(crate) inline: Option<Value>,
    pub(crate) remote: Option<RemoteJwks>,
}

/// A JWKS to fetch.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct RemoteJwks {
    /// An HTTPS URL.
    pub(crate) url: String,
    /// The least time between two fetches, such as `30s`.
    pub(crate) min_refresh_interval: Option<String>,
    /// The PEM CAs to trust for the URL, in place of the system's.
    pub(crate) ca_bundle: Option<String>,
    /// The absolute path of a bearer token to send, read at each fetch.
    pub(crate) token_file: Option<String>,
}

/// Settings for X.509 certificates.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct X509CertPopSpec {
    /// The CAs, in PEM.
    pub(crate) ca_bundle: String,
    /// The extensions to expose in `trusted.claims.extensions`: each one's name and dotted OID.
    #[serde(default)]
    pub(crate) trusted_extensions: BTreeMap<String, String>,
}

/// Settings for OpenSSH host certificates.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct SshCertPopSpec {
    /// The CAs' OpenSSH public keys, one to a line.
    pub(crate) ca_bundle: String,
}

/// A join token and its terms.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct JoinTokenSpec {
    /// The secret: 22 random characters or more.
    pub(super) token: String,
    /// The ID of the one node that it enrols.
    #[serde(rename = "workloadID")]
    pub(super) workload_id: Option<String>,
    /// When it stops enrolling, such as `2030-01-01T00:00:00Z`.
    pub(super) expire_at: Option<String>,
    /// How many nodes it may enrol. The default is 1.
    #[schemars(range(min = 1))]
    pub(super) max_uses: Option<u32>,
    /// Becomes `trusted.claims.extensions`.
    #[serde(default)]
    pub(super) claims: Claims,
    /// The verifier that takes it. It may be left out when only one is of type `joinToken`.
    pub(super) verifier: Option<String>,
}

/// A key with nothing after it is an empty list, and so is refused, not taken for "no scope".
fn present<'de, D, T>(deserializer: D) -> Result<Option<Vec<T>>, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de>,
{
    Ok(Some(Option::deserialize(deserializer)?.unwrap_or_default()))
}
