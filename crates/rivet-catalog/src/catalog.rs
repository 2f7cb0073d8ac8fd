//! The catalog: all that one host is to be.

use std::{
    collections::BTreeMap,
    fmt,
    sync::{Arc, OnceLock},
};

use crate::{Asset, Data, Digest, Resource, wire};

/// The far end of an edge.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Link {
    /// A position in [`Catalog::resources`].
    Resource(u32),
    /// A position in [`Catalog::groups`]: every member of that group.
    Group(u32),
}

/// The value of a root module's `output`.
#[derive(Clone, PartialEq)]
pub struct Output {
    value: Data,
    sensitive: bool,
}

impl Output {
    /// An output.
    pub fn new(value: Data, sensitive: bool) -> Self {
        Self { value, sensitive }
    }

    /// Whether it must stay out of all output.
    pub fn is_sensitive(&self) -> bool {
        self.sensitive
    }

    /// The value, even if it is sensitive.
    pub fn expose(&self) -> &Data {
        &self.value
    }

    /// The value, or `"(sensitive)"` in its place.
    pub fn redacted(&self) -> Data {
        if self.sensitive { wire::REDACTED.into() } else { self.value.clone() }
    }
}

impl fmt::Debug for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.redacted().fmt(f)
    }
}

/// Resources in the order in which a host applies them, and the site's outputs.
#[derive(Clone)]
pub struct Catalog {
    resources: Vec<Resource>,
    groups: Vec<Vec<Link>>,
    outputs: BTreeMap<Arc<str>, Output>,
    encoded: OnceLock<(Vec<u8>, Digest)>,
}

/// Why some bytes are not a catalog.
#[derive(Debug, thiserror::Error)]
pub enum CatalogError {
    /// They are not JSON of the right shape. The parser's words are left out, since they may quote a secret.
    #[error("the catalog is malformed or cut short at line {line}, column {column}")]
    Malformed {
        /// Counted from 1.
        line: usize,
        /// Counted from 1.
        column: usize,
    },
    /// They are of a format that this version does not read.
    #[error("the catalog has format {0}, and this version of Rivet reads format {known}; upgrade it", known = Catalog::FORMAT)]
    Format(u32),
    /// A resource or a group breaks its schema or the order.
    #[error("the catalog's `{}` is invalid: {reason}", address.escape_debug())]
    Invalid {
        /// The resource.
        address: String,
        /// What is wrong with it.
        reason: String,
    },
    /// The content does not have the digest that it claims.
    #[error("the catalog claims the digest {claimed}, but its content has {actual}")]
    Digest {
        /// What it says.
        claimed: Digest,
        /// What it is.
        actual: Digest,
    },
}

impl Catalog {
    /// The version of the JSON form.
    pub const FORMAT: u32 = 1;

    /// Puts a catalog together, checking that every edge points back to something earlier.
    pub fn new(
        resources: Vec<Resource>,
        groups: Vec<Vec<Link>>,
        outputs: BTreeMap<Arc<str>, Output>,
    ) -> Result<Self, CatalogError> {
        let disorder = |address: String| CatalogError::Invalid {
            address,
            reason: "an edge does not point back".into(),
        };
        // For each group, how many resources must have run before it is whole.
        let mut ends: Vec<u32> = Vec::with_capacity(groups.len());
        let end = |ends: &[u32], link| match link {
            Link::Resource(position) => position.saturating_add(1),
            Link::Group(position) => ends.get(position as usize).copied().unwrap_or(u32::MAX),
        };
        for (position, members) in groups.iter().enumerate() {
            let last = members.iter().map(|link| end(&ends, *link)).max().unwrap_or(0);
            if last as usize > resources.len() {
                return Err(disorder(format!("group {position}")));
            }
            ends.push(last);
        }
        for (position, resource) in resources.iter().enumerate() {
            if resource.predecessors().any(|link| end(&ends, link) as usize > position) {
                return Err(disorder(resource.address.to_string()));
            }
        }
        Ok(Self { resources, groups, outputs, encoded: OnceLock::new() })
    }

    /// Reads a catalog and verifies all of it: format, schemas, order and digest.
    pub fn from_json(json: &[u8]) -> Result<Self, CatalogError> {
        let (catalog, claimed) = wire::decode(json)?;
        let actual = catalog.digest();
        if actual == claimed { Ok(catalog) } else { Err(CatalogError::Digest { claimed, actual }) }
    }

    /// Like [`from_json`](Self::from_json) for a catalog written by hand, as in a test: `digest` may be left out, and
    /// is not compared.
    pub fn from_unsigned_json(json: &[u8]) -> Result<Self, CatalogError> {
        wire::decode(json).map(|(catalog, _)| catalog)
    }

    /// The resources, in the order of application.
    pub fn resources(&self) -> &[Resource] {
        &self.resources
    }

    /// Sets of resources and earlier groups. An edge between two modules goes through a group, so that it costs the
    /// sum of their sizes and not the product.
    pub fn groups(&self) -> &[Vec<Link>] {
        &self.groups
    }

    /// The positions of the resources that `links` stand for, ascending.
    pub fn expand(&self, links: impl IntoIterator<Item = Link>) -> Vec<usize> {
        let mut pending: Vec<Link> = links.into_iter().collect();
        let mut seen = std::collections::BTreeSet::new();
        let mut found = Vec::new();
        while let Some(link) = pending.pop() {
            match link {
                _ if !seen.insert(link) => {}
                Link::Resource(position) => found.push(position as usize),
                Link::Group(position) => pending.extend(&self.groups[position as usize]),
            }
        }
        found.sort_unstable();
        found
    }

    /// The root module's outputs.
    pub fn outputs(&self) -> &BTreeMap<Arc<str>, Output> {
        &self.outputs
    }

    /// The assets that its resources name, repeats included.
    pub fn assets(&self) -> impl Iterator<Item = &Asset> {
        self.resources.iter().flat_map(|resource| resource.attributes.iter()).filter_map(
            |(_, value)| match value {
                Data::Asset(asset) => Some(&**asset),
                _ => None,
            },
        )
    }

    /// The semantic digest: the SHA-256 of the canonical JSON of all that a host acts on.
    pub fn digest(&self) -> Digest {
        self.encoded().1
    }

    /// The canonical JSON, sensitive values included.
    pub fn to_json(&self) -> &[u8] {
        &self.encoded().0
    }

    /// [`to_json`](Self::to_json) and [`digest`](Self::digest), without a copy.
    pub fn into_json(mut self) -> (Vec<u8>, Digest) {
        self.encoded.take().unwrap_or_else(|| wire::encode(&self))
    }

    /// The JSON for people: the true digest, and `"(sensitive)"` in place of each sensitive value.
    pub fn to_redacted_json(&self) -> Vec<u8> {
        wire::encode_redacted(self)
    }

    fn encoded(&self) -> &(Vec<u8>, Digest) {
        self.encoded.get_or_init(|| wire::encode(self))
    }
}

impl fmt::Debug for Catalog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { resources, groups, outputs, .. } = self;
        f.debug_struct("Catalog")
            .field("resources", resources)
            .field("groups", groups)
            .field("outputs", outputs)
            .finish()
    }
}
