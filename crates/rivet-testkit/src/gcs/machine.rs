//! What a program on a Google VM uses in place of a key: the metadata service, and IAM's `signBlob`.

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use josekit::jws::JwsSigner;
use serde_json::{Value, json};

use super::json_api::{error, is_authorized};
use super::{ACCOUNT, State};
use crate::{Request, Response, respond};

pub(super) fn metadata(state: &State, request: &Request) -> Response {
    let mut response = match request.uri().path().trim_end_matches('/').rsplit('/').next() {
        Some("email") => respond(200, ACCOUNT),
        Some("universe-domain") => respond(200, "googleapis.com"),
        Some("token") => {
            let token = format!("vm.{}", BASE64_URL_SAFE_NO_PAD.encode(sign(state, b"vm")));
            let token = json!({"access_token": token, "expires_in": 3599, "token_type": "Bearer"});
            respond(200, token.to_string())
        }
        _ => respond(404, ""),
    };
    response.headers_mut().insert("metadata-flavor", http::HeaderValue::from_static("Google"));
    response
}

pub(super) fn sign_blob(state: &State, request: &Request) -> Response {
    let own = format!("/v1/projects/-/serviceAccounts/{ACCOUNT}:signBlob");
    if !is_authorized(state, request) || request.method() != "POST" || request.uri().path() != own {
        return error(403, "Permission 'iam.serviceAccounts.signBlob' denied on resource.");
    }
    let body: Value = serde_json::from_slice(request.body()).unwrap_or_default();
    let Some(Ok(payload)) = body["payload"].as_str().map(|text| BASE64_STANDARD.decode(text))
    else {
        return error(400, "Invalid payload.");
    };
    let signature = BASE64_STANDARD.encode(sign(state, &payload));
    respond(200, json!({"keyId": "key-1", "signedBlob": signature}).to_string())
}

fn sign(state: &State, message: &[u8]) -> Vec<u8> {
    state.signer.sign(message).expect("the key can sign")
}
