//! The EC2 instance identity document, and the PKCS #7 envelope that it comes in.

use std::rc::Rc;

use base64::prelude::{BASE64_STANDARD, Engine};
use rivet_protocol::{Proof, Token};
use rivet_testkit::{Applicant, AwsRegion, manifest};
use serde_json::{Value, json};

use crate::service::Service;
use crate::{Entry, der};

const ACCOUNT: &str = "123456789012";

pub(super) fn entries() -> Vec<Entry> {
    let (service, region, host) = (Service::new(), AwsRegion::new(2048), Applicant::new("v"));
    service.folder.write("aws.pem", region.pem());
    let spec = json!({"AWSIID": {}, "requiredMetadata": [{"awsiid:account:id": ACCOUNT}]});
    let by = service.attestor(&manifest("Verifier", "v", &spec)).expect("a sound manifest");
    let show = Rc::new(move |text: &str| {
        service.attest(&by, &host.attest(Proof::AwsIid { document: Token::new(text) }))
    });

    let document = AwsRegion::document(ACCOUNT, "i-0123456789abcdef0");
    let genuine = region.sign(&document);
    let identity = show(&genuine).expect("the genuine document is accepted");
    let altered = |name, bytes, encode: fn(&[u8]) -> String| {
        let (show, identity) = (show.clone(), identity.clone());
        Entry::tampered(name, bytes, move |bytes| {
            let found = show(&encode(bytes));
            found.inspect(|found| assert_eq!(*found, identity, "it is another's")).is_some()
        })
    };
    let envelope = BASE64_STANDARD.decode(genuine.replace('\n', "")).expect("base64");
    let loose = der::loosen(&envelope).expect("OpenSSL writes DER");
    let mut entries = vec![
        altered("altered text", genuine.into(), |text| String::from_utf8_lossy(text).into_owned()),
        altered("altered bytes", envelope, |bytes| BASE64_STANDARD.encode(bytes)),
        altered("altered fields", loose, |loose| BASE64_STANDARD.encode(der::tighten(loose))),
    ];
    entries.push(Entry::text("document", [document.to_string()], move |text| {
        let Ok(document) = text.parse::<Value>() else { return false };
        let Some(identity) = show(&region.sign(&document)) else { return false };
        let [account, region, instance] = ["accountId", "region", "instanceId"].map(|field| {
            document[field].as_str().map_or_else(|| document[field].to_string(), str::to_owned)
        });
        assert_eq!(account, ACCOUNT, "another account is accepted");
        assert_eq!(identity.node().as_str(), format!("attested:v:{account}/{region}/{instance}"));
        true
    }));
    entries
}
