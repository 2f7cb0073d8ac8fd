//! The plugin protocol: a plugin's lines, and what a compile makes of them.
//!
//! An input's first line answers `describe`. A site then uses all that it defines, and the other
//! lines answer that site's requests.

// The module is private, and its crate reaches it only through a process for each input.
#[path = "../../../rivet-plugin/src/protocol.rs"]
mod protocol;

use std::sync::Arc;

use rivet_catalog::Catalog;
use rivet_catalog::plugin::{Answer, Definition, Fault, Plugin, Plugins, Request, Type};
use serde_json::Value;

use super::compile;
use crate::Entry;

pub(super) const CONVERSATION: &str = concat!(
    r#"{"id":1,"result":{"protocol":1,"name":"mail","version":"0.1.0","functions":{"domain":"#,
    r#"{"parameters":[{"name":"address","type":"string"}],"returns":"map(string)"}},"resources":"#,
    r#"{"alias":{"attributes":{"to":{"type":"list(string)","required":true},"key":{"type":"any","#,
    r#""sensitive":true},"n":{"type":"number"}},"normalize":true,"validate":true,"#,
    r#""refreshes":true,"timeout_secs":5}}}}"#,
    "\n",
    r#"{"id":2,"result":{"a":"example.org","b":1}}"#,
    "\n",
    r#"{"id":3,"result":{"name":"www","to":["root"],"key":{"a":[null,true,1.5]},"n":"2"}}"#,
    "\n",
    r#"{"id":4,"result":null}"#,
);

pub(super) fn entries() -> Vec<Entry> {
    let objection = r#""error":"each recipient is one user","attribute":"to""#;
    let seeds = [
        CONVERSATION.to_owned(),
        CONVERSATION.replace(r#""result":null"#, objection),
        CONVERSATION
            .replace(r#""sensitive":true"#, r#""sensitive":false"#)
            .replace(r#""result":null"#, objection),
        CONVERSATION.replace("map(string)", "map").replace("number", "bool").replace("any", "list"),
    ];
    vec![Entry::new("conversation", seeds, |lines| catalog(lines).is_some())]
}

/// The catalog of a site that uses the plugin which says these lines.
pub(super) fn catalog(lines: impl AsRef<[u8]>) -> Option<Catalog> {
    let mut lines = lines.as_ref().split(|byte| *byte == b'\n');
    let described = lines.next()?;
    protocol::decode(described).ok()?.1.ok()?;
    let definition = protocol::definition(described).ok()?;
    let locked = serde_json::to_vec(&definition).expect("a definition is JSON");
    let read = serde_json::from_slice::<Definition>(&locked).ok();
    assert_eq!(read.as_ref(), Some(&definition), "a lock file would change the definition");

    let answers = lines.map(|line| protocol::decode(line).map(|(_, answer)| answer)).collect();
    let site = site(&definition);
    compile::compiled(&site, &Approved(Arc::new(Scripted { definition, answers })))
}

fn site(Definition { name: plugin, version, functions, resources, .. }: &Definition) -> String {
    let sample = |kind| match kind {
        Type::String | Type::Any => "facts.text",
        Type::Number => "1.5",
        Type::Bool => "true",
        Type::List | Type::Strings => "[\"a\"]",
        Type::Map | Type::StringMap => "facts.os",
    };
    let mut site = format!("rivet {{\nplugin \"{plugin}\" {{ version = \"={version}\" }}\n}}\n");
    for (name, function) in functions {
        let arguments: Vec<_> = function.parameters.iter().map(|it| sample(it.r#type)).collect();
        site +=
            &format!("output \"{name}\" {{ value = {plugin}::{name}({}) }}\n", arguments.join(","));
    }
    for (name, resource) in resources {
        let attributes = resource.attributes.iter();
        let body: String =
            attributes.map(|(name, it)| format!("{name} = {}\n", sample(it.r#type))).collect();
        site += &format!("{plugin}_{name} \"www\" {{\n{body}}}\n");
    }
    site
}

struct Approved(Arc<Scripted>);

impl Plugins for Approved {
    fn find(&self, _: &str) -> Result<Arc<dyn Plugin>, Fault> {
        Ok(self.0.clone())
    }
}

/// Has one answer for calls, one for `normalize` and one for `validate`, and so is pure.
struct Scripted {
    definition: Definition,
    answers: Vec<Result<Answer, String>>,
}

impl Plugin for Scripted {
    fn definition(&self) -> &Definition {
        &self.definition
    }

    fn ask(&self, request: &Request<'_>, _: bool) -> Result<Answer, Fault> {
        let line = protocol::frame(7, &protocol::encode(request));
        assert_eq!(line.iter().position(|byte| *byte == b'\n'), Some(line.len() - 1));
        let sent = serde_json::from_slice::<Value>(&line).map(|sent| sent["id"] == 7);
        assert!(sent.unwrap_or_else(|error| error.to_string().contains("recursion")), "not JSON");
        let position = match request {
            Request::Call { .. } => 0,
            Request::Normalize(_) => 1,
            _ => 2,
        };
        let answer = self.answers.get(position).cloned().unwrap_or(Err(String::new()));
        answer.map_err(|why| Fault::new(&self.definition.name, "broke the protocol").output(why))
    }
}
