//! The catalog's JSON form.
//!
//! The form is canonical, so one pass yields both the bytes to send and the digest, which covers all that follows the
//! `digest` member. An edge is a resource's position, or `{"group": N}`.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use serde::{Deserialize, Serialize};

use crate::{
    Attributes, Catalog, CatalogError, Data, Digest, Link, Output, Resource, plugin::PluginType,
    quote::quote, schema::Schema,
};

pub(crate) const REDACTED: &str = "(sensitive)";

pub(crate) fn encode(catalog: &Catalog) -> (Vec<u8>, Digest) {
    let mut writer = Writer::new(catalog, false);
    let head = writer.out.len();
    writer.body(catalog);
    let digest = Digest::of(&writer.out[head..]);
    writer.out[..head].copy_from_slice(header(digest).as_bytes());
    (writer.out, digest)
}

pub(crate) fn encode_redacted(catalog: &Catalog) -> Vec<u8> {
    let mut writer = Writer::new(catalog, true);
    writer.out.copy_from_slice(header(catalog.digest()).as_bytes());
    writer.body(catalog);
    writer.out
}

fn header(digest: Digest) -> String {
    format!(r#"{{"format":{},"digest":"{digest}","#, Catalog::FORMAT)
}

struct Writer {
    out: Vec<u8>,
    redact: bool,
}

impl Writer {
    /// Starts with room for the header, and a guess at the rest that spares most catalogs a reallocation.
    fn new(catalog: &Catalog, redact: bool) -> Self {
        let text = |resource: &Resource| -> usize {
            resource.attributes.iter().filter_map(|(_, value)| value.as_str()).map(str::len).sum()
        };
        let size: usize =
            catalog.resources().iter().map(|it| it.address.len() + text(it) * 9 / 8 + 112).sum();
        let mut out = Vec::with_capacity(size + 256);
        out.extend_from_slice(header(Digest::from_bytes([0; 32])).as_bytes());
        Self { out, redact }
    }

    fn body(&mut self, catalog: &Catalog) {
        self.raw(r#""resources":["#);
        self.separated(catalog.resources(), Self::resource);
        self.raw("]");
        let schemas = catalog.resources().iter().map(|it| it.attributes.schema());
        let mut types = BTreeMap::new();
        types.extend(schemas.filter_map(|schema| Some((schema.name, schema.plugin?))));
        self.list(r#","types":["#, types.into_values(), Self::json);
        self.list(r#","groups":["#, catalog.groups(), |writer, members| {
            writer.raw("[");
            writer.separated(members, Self::link);
            writer.raw("]");
        });
        self.raw(r#","outputs":{"#);
        self.separated(catalog.outputs(), |writer, (name, output)| {
            writer.json(name);
            writer.raw(":");
            writer.value(output.expose(), output.is_sensitive());
        });
        self.raw("}");
        let sensitive = catalog.outputs().iter().filter(|(_, output)| output.is_sensitive());
        self.list(r#","sensitive_outputs":["#, sensitive, |writer, (name, _)| writer.json(name));
        self.raw("}");
    }

    fn resource(&mut self, resource: &Resource) {
        let attributes = &resource.attributes;
        let schema = attributes.schema();
        self.raw(r#"{"address":"#);
        self.text(&resource.address);
        self.raw(r#","type":""#);
        self.raw(schema.name);
        self.raw(r#"","attributes":{"#);
        self.separated(attributes.iter(), |writer, (position, value)| {
            writer.raw("\"");
            writer.raw(schema.attributes[position].name);
            writer.raw("\":");
            writer.value(value, attributes.is_sensitive(position));
        });
        self.raw("}");
        self.list(r#","after":["#, &resource.after, Self::link);
        self.list(r#","subscribes":["#, &resource.subscribes, Self::link);
        self.list(r#","tags":["#, &resource.tags, |writer, tag| writer.text(tag));
        if resource.is_sensitive() {
            let positions =
                (0..schema.attributes.len()).filter(|position| attributes.is_sensitive(*position));
            self.list(r#","sensitive":["#, positions, |writer, position| {
                writer.text(schema.attributes[position].name)
            });
        }
        self.raw(if resource.noop { r#","noop":true}"# } else { "}" });
    }

    fn link(&mut self, link: &Link) {
        match *link {
            Link::Resource(position) => self.json(&position),
            Link::Group(group) => self.json(&WireLink::Group { group }),
        }
    }

    fn value(&mut self, value: &Data, sensitive: bool) {
        match value {
            _ if sensitive && self.redact => self.text(REDACTED),
            Data::Text(text) => self.text(text),
            other => self.json(other),
        }
    }

    /// Writes `opening`, the items and `]`, or nothing at all for no items.
    fn list<T>(
        &mut self,
        opening: &str,
        items: impl IntoIterator<Item = T>,
        write: impl FnMut(&mut Self, T),
    ) {
        let mut items = items.into_iter().peekable();
        if items.peek().is_some() {
            self.raw(opening);
            self.separated(items, write);
            self.raw("]");
        }
    }

    fn separated<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        mut write: impl FnMut(&mut Self, T),
    ) {
        for (position, item) in items.into_iter().enumerate() {
            if position > 0 {
                self.out.push(b',');
            }
            write(self, item);
        }
    }

    #[inline]
    fn raw(&mut self, text: &str) {
        self.out.extend_from_slice(text.as_bytes());
    }

    fn text(&mut self, text: &str) {
        quote(&mut self.out, text);
    }

    fn json<T: Serialize + ?Sized>(&mut self, value: &T) {
        serde_json::to_writer(&mut self.out, value)
            .expect("maps have string keys, and a Vec takes every write");
    }
}

#[derive(Deserialize)]
struct Versioned {
    format: u32,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WireCatalog {
    format: u32,
    digest: Option<Digest>,
    resources: Vec<WireResource>,
    #[serde(default)]
    types: Vec<PluginType>,
    #[serde(default)]
    groups: Vec<Vec<WireLink>>,
    #[serde(default)]
    outputs: BTreeMap<Arc<str>, Data>,
    #[serde(default)]
    sensitive_outputs: BTreeSet<Arc<str>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WireResource {
    address: Arc<str>,
    r#type: String,
    attributes: BTreeMap<String, Data>,
    #[serde(default)]
    after: Vec<WireLink>,
    #[serde(default)]
    subscribes: Vec<WireLink>,
    #[serde(default)]
    tags: Vec<Arc<str>>,
    #[serde(default)]
    sensitive: Vec<String>,
    #[serde(default)]
    noop: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum WireLink {
    Resource(u32),
    Group { group: u32 },
}

/// The catalog in `json`, and the digest that it claims (zero if it claims none).
pub(crate) fn decode(json: &[u8]) -> Result<(Catalog, Digest), CatalogError> {
    let wire: WireCatalog =
        serde_json::from_slice(json).map_err(|error| match serde_json::from_slice(json) {
            Ok(Versioned { format }) if format != Catalog::FORMAT => CatalogError::Format(format),
            _ => CatalogError::Malformed { line: error.line(), column: error.column() },
        })?;
    if wire.format != Catalog::FORMAT {
        return Err(CatalogError::Format(wire.format));
    }
    let types = wire.types.into_iter().map(|kind| {
        let address = format!("{}_{}", kind.plugin, kind.name);
        let schema =
            kind.into_schema().map_err(|reason| CatalogError::Invalid { address, reason })?;
        Ok((schema.name, schema))
    });
    let types: BTreeMap<_, _> = types.collect::<Result<_, _>>()?;
    let resources = wire.resources.into_iter().map(|resource| {
        let address = resource.address.clone();
        decode_resource(resource, &types)
            .map_err(|reason| CatalogError::Invalid { address: address.to_string(), reason })
    });
    let outputs = wire.outputs.into_iter().map(|(name, value)| {
        let sensitive = wire.sensitive_outputs.contains(&name);
        (name, Output::new(value, sensitive))
    });
    let groups = wire.groups.into_iter().map(links).collect();
    let catalog = Catalog::new(resources.collect::<Result<_, _>>()?, groups, outputs.collect())?;
    Ok((catalog, wire.digest.unwrap_or(Digest::from_bytes([0; 32]))))
}

fn decode_resource(
    wire: WireResource,
    types: &BTreeMap<&str, &'static Schema>,
) -> Result<Resource, String> {
    let unknown = |what, name: &str| {
        format!("this version of Rivet knows no {what} `{}`", name.escape_debug())
    };
    let schema = Schema::named(&wire.r#type)
        .or_else(|| types.get(&*wire.r#type).copied())
        .ok_or_else(|| unknown("resource type", &wire.r#type))?;
    let position = |name: &str| schema.position(name).ok_or_else(|| unknown("attribute", name));
    let mut attributes = Attributes::new(schema);
    for (name, value) in wire.attributes {
        attributes.set(position(&name)?, value).map_err(|reason| format!("`{name}` {reason}"))?;
    }
    for name in &wire.sensitive {
        attributes.mark_sensitive(position(name)?);
    }
    schema.check(&attributes).map_err(|violation| violation.message)?;
    let WireResource { address, after, subscribes, tags, noop, .. } = wire;
    Ok(Resource {
        address,
        attributes,
        after: links(after),
        subscribes: links(subscribes),
        tags,
        noop,
    })
}

fn links(wire: Vec<WireLink>) -> Vec<Link> {
    let link = |wire| match wire {
        WireLink::Resource(position) => Link::Resource(position),
        WireLink::Group { group } => Link::Group(group),
    };
    wire.into_iter().map(link).collect()
}
