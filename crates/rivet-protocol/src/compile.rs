//! `POST /v1/compile`.

use rivet_catalog::{Digest, Environment};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

use crate::{AssetLocations, Ticket};

/// A host's request for its catalog. It has no field for identity: that comes from the credential.
///
/// `Facts` is whatever form of a JSON object suits each side.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CompileRequest<Facts = serde_json::Value> {
    /// The environment whose release is compiled.
    pub environment: Environment,
    /// What the host says of itself.
    pub facts: Facts,
    /// The digest of a catalog that the host holds, with all of its assets.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub known_digest: Option<Digest>,
}

/// The answer to a [`CompileRequest`]. It borrows from the body, so read it with `from_slice`.
#[derive(Debug)]
pub enum CompileResponse<'a> {
    /// The catalog differs from the known one, or none was known.
    Catalog(CatalogAnswer<'a>),
    /// The catalog's digest is the request's `known_digest`.
    Unchanged(UnchangedAnswer),
}

/// A catalog and the means to fetch its assets.
#[derive(Debug)]
pub struct CatalogAnswer<'a> {
    /// The catalog's JSON, not yet verified.
    pub catalog: &'a RawValue,
    /// All that is particular to this answer.
    pub delivery: Delivery,
}

/// The fields that stand beside `catalog` in an answer.
#[derive(Clone, Debug, Serialize)]
pub struct Delivery {
    /// The release that was compiled.
    pub release: Digest,
    /// Where each asset of the catalog is.
    pub assets: AssetLocations,
    /// For downloads from the service, and for one refresh of `assets`.
    pub ticket: Ticket,
}

impl Delivery {
    /// The bytes that go before and after a catalog's JSON to make a whole answer, so that a
    /// cached catalog is sent without being copied.
    pub fn envelope(&self) -> (&'static [u8], Vec<u8>) {
        let mut tail = serde_json::to_vec(self).expect("strings and string-keyed maps serialize");
        tail[0] = b',';
        (br#"{"catalog":"#, tail)
    }
}

/// Says that the host's catalog is still current.
#[derive(Clone, Debug, Serialize)]
pub struct UnchangedAnswer {
    unchanged: bool,
    /// The release that was compiled, which may be newer than the one that gave the host's catalog.
    pub release: Digest,
}

impl UnchangedAnswer {
    /// The answer for a host whose catalog `release` also yields.
    pub fn new(release: Digest) -> Self {
        Self { unchanged: true, release }
    }
}

impl<'de> Deserialize<'de> for CompileResponse<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // An untagged enum would buffer the whole catalog, and cannot yield a `RawValue`.
        #[derive(Deserialize)]
        struct Fields<'a> {
            #[serde(default)]
            unchanged: bool,
            release: Digest,
            #[serde(borrow)]
            catalog: Option<&'a RawValue>,
            assets: Option<AssetLocations>,
            ticket: Option<Ticket>,
        }

        let Fields { unchanged, release, catalog, assets, ticket } =
            Fields::deserialize(deserializer)?;
        match (unchanged, catalog) {
            (true, None) => Ok(Self::Unchanged(UnchangedAnswer::new(release))),
            (true, Some(_)) => Err(D::Error::custom("an unchanged answer carries a catalog")),
            (false, None) => Err(D::Error::missing_field("catalog")),
            (false, Some(catalog)) => {
                let assets = assets.ok_or_else(|| D::Error::missing_field("assets"))?;
                let ticket = ticket.ok_or_else(|| D::Error::missing_field("ticket"))?;
                let delivery = Delivery { release, assets, ticket };
                Ok(Self::Catalog(CatalogAnswer { catalog, delivery }))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::AssetLocation;

    #[test]
    fn an_envelope_around_a_catalog_reads_back() {
        let delivery = Delivery {
            release: Digest::of(b"release"),
            assets: [(Digest::of(b"asset"), AssetLocation::Service)].into(),
            ticket: Ticket::new("t"),
        };
        let (head, tail) = delivery.envelope();
        let body = [head, br#"{"format":1}"#, &tail].concat();
        let CompileResponse::Catalog(answer) = serde_json::from_slice(&body).unwrap() else {
            panic!("not a catalog");
        };
        assert_eq!(answer.catalog.get(), r#"{"format":1}"#);
        assert_eq!(answer.delivery.assets, delivery.assets);
        assert_eq!(answer.delivery.ticket.expose(), "t");
    }

    #[test]
    fn an_answer_is_unchanged_only_if_it_says_so() {
        let release = Digest::of(b"release");
        let body = serde_json::to_string(&UnchangedAnswer::new(release)).unwrap();
        assert_eq!(body, format!(r#"{{"unchanged":true,"release":"{release}"}}"#));
        assert!(matches!(serde_json::from_str(&body), Ok(CompileResponse::Unchanged(_))));

        let bare = format!(r#"{{"release":"{release}"}}"#);
        let error = serde_json::from_str::<CompileResponse>(&bare).unwrap_err();
        assert!(error.to_string().contains("missing field `catalog`"), "{error}");
    }

    #[test]
    fn a_request_cannot_carry_trusted() {
        let body = r#"{"environment":"production","facts":{},"trusted":{}}"#;
        let error = serde_json::from_str::<CompileRequest>(body).unwrap_err();
        assert!(error.to_string().contains("unknown field `trusted`"), "{error}");
    }
}
