//! An Azure VM with a managed identity, and a metadata service as strict as the documented one.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::time::Duration;

use http::Method;
use serde_json::json;

use crate::loopback::parameter;
use crate::{LoopbackServer, Request, Response, TestIssuer, TokenBuilder, respond};

/// A VM. The default has a system-assigned identity.
#[derive(Clone, Debug)]
pub struct AzureVm {
    /// The identity's tenant.
    pub tenant: String,
    /// The end of `xms_mirid`: the provider, type and name of what holds the identity.
    pub resource: String,
    /// The VM's id.
    pub vm_id: String,
}

impl Default for AzureVm {
    fn default() -> Self {
        Self {
            tenant: Self::TENANT.into(),
            resource: "Microsoft.Compute/virtualMachines/web-01".into(),
            vm_id: "44444444-4444-4444-4444-444444444444".into(),
        }
    }
}

impl AzureVm {
    /// The default VM's tenant.
    pub const TENANT: &str = "11111111-1111-1111-1111-111111111111";
    /// Every VM's identity's object id.
    pub const OBJECT: &str = "22222222-2222-2222-2222-222222222222";
    /// The one resource for which the metadata service issues tokens.
    pub const AUDIENCE: &str = "api://rivet";

    /// Starts this VM's version 1 token.
    pub fn token(&self, entra: &TestIssuer) -> TokenBuilder {
        let group = "/subscriptions/55555555-5555-5555-5555-555555555555/resourcegroups/Prod-RG";
        (entra.token().without("jti").lifetime(Duration::from_secs(86_700)))
            .audience(Self::AUDIENCE)
            .subject(Self::OBJECT)
            .claim("iss", format!("https://sts.windows.net/{}/", self.tenant))
            .claim("tid", self.tenant.as_str())
            .claim("oid", Self::OBJECT)
            .claim("appid", "33333333-3333-3333-3333-333333333333")
            .claim("idtyp", "app")
            .claim("xms_mirid", format!("{group}/providers/{}", self.resource))
    }

    /// Starts this VM's metadata service. It first answers with these statuses, as one does that
    /// is being updated.
    pub fn metadata_server(&self, entra: &TestIssuer, failures: &[u16]) -> LoopbackServer {
        // The platform caches a token for a day.
        let (token, vm_id) = (self.token(entra).sign(), self.vm_id.clone());
        let failures = Mutex::new(VecDeque::from(failures.to_vec()));
        LoopbackServer::http(move |request| {
            match failures.lock().expect("no holder panics").pop_front() {
                Some(status) => respond(status, "failing on purpose"),
                None => answer(&request, &token, &vm_id),
            }
        })
    }
}

fn answer(request: &Request, token: &str, vm_id: &str) -> Response {
    let refuse = |error| respond(400, json!({ "error": error }).to_string());
    let headers = request.headers();
    if headers.get("metadata").is_none_or(|flag| flag != "true")
        || headers.contains_key("x-forwarded-for")
        || parameter(request, "api-version").is_none()
    {
        return refuse("invalid_request");
    }
    let is = |name, value| parameter(request, name).is_some_and(|found| found == value);
    match request.uri().path() {
        _ if request.method() != Method::GET => respond(405, "method not allowed"),
        "/metadata/identity/oauth2/token" if is("resource", AzureVm::AUDIENCE) => {
            let answer =
                json!({"access_token": token, "expires_in": "86399", "token_type": "Bearer"});
            respond(200, answer.to_string())
        }
        "/metadata/identity/oauth2/token" => refuse("invalid_resource"),
        "/metadata/instance/compute/vmId" if is("format", "text") => respond(200, vm_id.to_owned()),
        _ => refuse("invalid_request"),
    }
}
