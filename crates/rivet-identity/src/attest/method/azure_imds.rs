//! `AzureIMDS`: the token of an Azure managed identity.

use async_trait::async_trait;
use rivet_protocol::{Proof, ProofKind};
use serde_json::Value;

use super::{Attempt, Evidence, Method, tokens};
use crate::Rejection;
use crate::attest::Refusal;
use crate::attest::labels::{Labels, SELF_REPORTED};
use crate::attest::manifest::ProviderSpec;
use crate::attest::template::Template;
use crate::jwt::{JwtVerifier, KeyCache, VerifiedToken};
use crate::rejection::quote;

/// Microsoft's own placeholder for a token's `tid`.
const TENANT_PLACEHOLDER: &str = "{tenantid}";
/// Of version 1 and version 2 tokens. The audience's registration chooses between them.
const ISSUERS: [&str; 2] =
    ["https://sts.windows.net/{tenantid}/", "https://login.microsoftonline.com/{tenantid}/v2.0"];
const JWKS_URL: &str = "https://login.microsoftonline.com/common/discovery/keys";

const TENANT: &str = "azureimds:tenant:id";
const CLIENT: &str = "azureimds:identity:client_id";
const SUBSCRIPTION: &str = "azureimds:subscription:id";
const GROUP: &str = "azureimds:resource_group";
const VM: &str = "azureimds:instance:name";
const CLAIMS: [(&str, &str); 4] = [
    (TENANT, "tid"),
    ("azureimds:identity:object_id", "oid"),
    ("azureimds:token:subject", "sub"),
    ("azureimds:token:issuer", "iss"),
];
/// The label for the name of each type of resource that `xms_mirid` may hold.
const RESOURCES: [(&str, &str); 3] = [
    (VM, "Microsoft.Compute/virtualMachines"),
    ("azureimds:instance:scale_set", "Microsoft.Compute/virtualMachineScaleSets"),
    ("azureimds:identity:name", "Microsoft.ManagedIdentity/userAssignedIdentities"),
];

#[derive(Debug)]
pub(super) struct AzureImds {
    jwt: JwtVerifier,
    issuers: Vec<String>,
    /// Whether the template puts the self-reported id in the node's name.
    names_by_vm_id: bool,
}

impl AzureImds {
    pub(super) fn new(spec: &ProviderSpec, template: Option<&Template>) -> Result<Self, String> {
        let audience = spec.audience.as_deref().ok_or(
            "`AzureIMDS` needs `audience`, since Azure issues tokens only for resources that it \
             knows; use the application ID URI of an app registration",
        )?;
        let issuers = spec.issuer.clone().map_or(ISSUERS.map(String::from).into(), |it| vec![it]);
        let mut policy = tokens::policy(&issuers[0], audience, spec.iat_leeway.as_deref())?;
        // Real ones last 24 hours and 5 minutes.
        (policy.max_lifetime, policy.any_issuer) = (2 * tokens::DAY, true);
        Ok(Self {
            jwt: JwtVerifier::new(policy, tokens::provider_keys(spec, JWKS_URL)?),
            issuers,
            names_by_vm_id: template.is_some_and(|it| it.labels().any(|it| it == SELF_REPORTED)),
        })
    }

    /// All tenants share the signing keys, so `iss` must be that of the token's own tenant.
    fn check_issuer(&self, token: &VerifiedToken, tenant: &str) -> Result<(), Rejection> {
        let found = token.name("iss")?;
        match self.issuers.iter().any(|it| it.replace(TENANT_PLACEHOLDER, tenant) == found) {
            true => Ok(()),
            false => Err(Rejection::WrongIssuer { found: quote(found) }),
        }
    }
}

#[async_trait]
impl Method for AzureImds {
    fn kind(&self) -> ProofKind {
        ProofKind::AzureImds
    }

    fn labels(&self) -> Vec<&str> {
        let listed = CLAIMS.iter().chain(&RESOURCES).map(|(label, _)| *label);
        listed.chain([CLIENT, SUBSCRIPTION, GROUP, SELF_REPORTED]).collect()
    }

    fn tenant_labels(&self) -> Vec<&str> {
        vec![TENANT, SUBSCRIPTION]
    }

    fn ignores_case(&self) -> bool {
        true
    }

    fn keys(&self) -> Option<&KeyCache> {
        Some(self.jwt.keys())
    }

    async fn verify(&self, proof: &Proof, attempt: &Attempt<'_>) -> Result<Evidence, Rejection> {
        let Proof::AzureImds { token, vm_id } = proof else { return Err(self.wrong_type(proof)) };
        let token = tokens::verify(&self.jwt, token, attempt.now).await?;
        let id = |claim| {
            token.required(claim, "a GUID", |value| value.as_str().filter(|text| is_id(text)))
        };
        let (tenant, object) = (id("tid")?, id("oid")?);
        self.check_issuer(&token, tenant)?;
        // A person who signs in to the application gets a token for the same audience.
        if token.get("scp").is_some() || token.get("idtyp").is_some_and(|kind| kind != "app") {
            return Err(Refusal::Unidentified("is a user's token, not a managed identity's").into());
        }

        let mut labels = tokens::labels(&token, CLAIMS);
        labels.set(CLIENT, token.get("appid").or(token.get("azp")).and_then(Value::as_str));
        if let Some(resource) = token.get("xms_mirid").and_then(Value::as_str) {
            read_resource(resource, &mut labels);
        }
        // Only one VM's own identity tells that VM from others.
        if labels.get(VM).is_some() && !self.names_by_vm_id {
            return Ok(Evidence::new(labels, format!("{tenant}/{object}")));
        }
        let vm_id = vm_id.as_deref().filter(|id| is_id(id)).ok_or(Refusal::Unidentified(
            "is of an identity that VMs may share, and has no usable VM id",
        ))?;
        labels.set(SELF_REPORTED, Some(vm_id));
        Ok(Evidence { bound: true, ..Evidence::new(labels, format!("{tenant}/{object}/{vm_id}")) })
    }
}

/// `/subscriptions/S/resourcegroups/G/providers/PROVIDER/TYPE/NAME`, in any case.
fn read_resource(resource: &str, labels: &mut Labels) {
    let ["", first, subscription, second, group, third, provider, kind, name, ref rest @ ..] =
        resource.split('/').collect::<Vec<_>>()[..]
    else {
        return;
    };
    if [first, second, third].map(str::to_lowercase)
        != ["subscriptions", "resourcegroups", "providers"]
    {
        return;
    }
    labels.set(SUBSCRIPTION, Some(subscription));
    labels.set(GROUP, Some(group));
    let kind = format!("{provider}/{kind}");
    let known = RESOURCES.iter().find(|(_, known)| known.eq_ignore_ascii_case(&kind));
    if let Some((label, _)) = known.filter(|(label, _)| *label != VM || rest.is_empty()) {
        labels.set(label, Some(name));
    }
}

/// Whether it has only what a GUID has room for, and so cannot spell another part of a name.
fn is_id(text: &str) -> bool {
    (1..=36).contains(&text.len()) && text.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-')
}
