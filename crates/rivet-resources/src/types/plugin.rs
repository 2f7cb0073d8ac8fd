//! The resource types of plugins: `observe` and `apply` are requests to the plugin's process.

use std::cell::RefCell;
use std::collections::hash_map::Entry;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use rivet_catalog::plugin::{Fault, PluginType, Request};
use rivet_catalog::{Attributes, Data};
use rivet_plugin::{Approved, Session};

use crate::Difference;
use crate::failure::{Failure, Result};
use crate::host::Host;
use crate::resource::{Describe, Resource};
use crate::text::unified_diff;

const DEFAULT_TIMEOUT_SECS: u32 = 300;
/// The most of a value that a difference shows.
const SHOWN_BYTES: usize = 200;

/// A resource of a plugin's type. Whether it `REFRESHES` is a constant to the engine.
pub(super) struct Plugged<'a, const REFRESHES: bool> {
    pub(super) kind: &'static PluginType,
    pub(super) attributes: &'a Attributes,
}

/// The run's plugin processes, by name.
#[derive(Default)]
struct Sessions(RefCell<HashMap<&'static str, Session>>);

/// One element of the answer to `observe`.
struct Found<'a> {
    attribute: &'a str,
    from: &'a Data,
    to: &'a Data,
}

impl<'a> Found<'a> {
    /// The changes in `answer`. The error quotes none of it, as it may be huge or hold a secret.
    fn all(answer: &'a Data) -> Result<Vec<Self>, String> {
        let Data::List(changes) = answer else {
            return Err(format!("it is {}", answer.describe()));
        };
        let read = |(change, n)| Self::read(change).map_err(|why| format!("change {n} {why}"));
        changes.iter().zip(1_usize..).map(read).collect()
    }

    fn read(change: &'a Data) -> Result<Self, String> {
        let Data::Map(members) = change else {
            return Err(format!("is {}, not a map", change.describe()));
        };
        if members.keys().any(|name| !matches!(&**name, "attribute" | "from" | "to")) {
            return Err("has a member other than `attribute`, `from` and `to`".into());
        }
        let member = |name: &str| members.get(name).unwrap_or(&Data::Null);
        let attribute = member("attribute").as_str().ok_or("needs a string as its `attribute`")?;
        Ok(Self { attribute, from: member("from"), to: member("to") })
    }
}

pub(crate) struct Change {
    differences: Vec<Difference>,
    refresh: bool,
}

impl Describe for Change {
    fn describe(&self) -> Vec<Difference> {
        let refresh = self.refresh.then(|| Difference::action("refresh"));
        self.differences.iter().cloned().chain(refresh).collect()
    }
}

/// Checks that this host's plugin is the approved file, and can take a resource as it is declared.
pub(crate) fn check(
    kind: &PluginType,
    attributes: &Attributes,
    approved: &Approved,
) -> Result<(), Fault> {
    let plugin = approved.get(&kind.plugin)?;
    let ours = &plugin.entry().definition;
    let misfit = match ours.resources.get(&kind.name) {
        _ if !kind.version.matches(&ours.version) => {
            Some(format!("does not meet the site's requirement, {}", kind.version))
        }
        Some(definition) => kind.misfit(attributes, definition),
        None => Some(format!("has no resource type `{}`", kind.name)),
    };
    match misfit {
        Some(why) => {
            Err(Fault::new(&kind.plugin, format_args!("is {} here, which {why}", ours.version)))
        }
        None => plugin.pin(),
    }
}

impl<const REFRESHES: bool> Resource for Plugged<'_, REFRESHES> {
    type State = Change;
    type Change = Change;

    const REFRESHES: bool = REFRESHES;

    fn subject(&self) -> Option<&str> {
        self.attributes.get(0).and_then(Data::as_str)
    }

    fn observe(&self, host: &Host<'_>, refresh: bool) -> Result<Change> {
        let answer =
            self.ask(&Request::Observe(self.kind.subject(self.attributes, refresh)), host)?;
        let found = Found::all(&answer).map_err(|why| {
            let what = format!("answered `observe` with what is not a list of changes: {why}");
            self.failure(Fault::new(&self.kind.plugin, what))
        })?;
        Ok(Change { differences: found.iter().map(|it| self.difference(it)).collect(), refresh })
    }

    fn diff(&self, change: Change) -> Result<Option<Change>> {
        Ok((change.refresh || !change.differences.is_empty()).then_some(change))
    }

    fn apply(&self, change: Change, host: &mut Host<'_>) -> Result<()> {
        host.close_directories();
        host.invalidate();
        let request = Request::Apply(self.kind.subject(self.attributes, change.refresh));
        match self.ask(&request, host)? {
            Data::Null => Ok(()),
            _ => {
                let what = "answered `apply` with more than null";
                Err(self.failure(Fault::new(&self.kind.plugin, what)))
            }
        }
    }
}

impl<const REFRESHES: bool> Plugged<'_, REFRESHES> {
    fn ask(&self, request: &Request<'_>, host: &Host<'_>) -> Result<Data> {
        host.check_stop()?;
        let name = self.kind.plugin.as_str();
        let sessions = host.memory(Sessions::default);
        let mut sessions = sessions.0.borrow_mut();
        let session = match sessions.entry(name) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(first) => {
                let plugin = host.plugins().get(name).map_err(|fault| self.failure(fault))?;
                first.insert(Session::new(Arc::clone(plugin)))
            }
        };
        let seconds = self.kind.definition.timeout_secs.map_or(DEFAULT_TIMEOUT_SECS, u32::from);
        let timeout = Duration::from_secs(seconds.into());
        let answer =
            session.ask(request, self.attributes.any_sensitive(), timeout, host.stop_flag());
        // What the plugin says goes as output, which the engine scrubs or hides.
        answer.map_err(|fault| self.failure(fault))?.map_err(|objection| {
            // In a dry run, an earlier package may yet bring what the plugin lacks.
            let failure = Failure::missing(format!("the plugin `{name}` reports a failure"));
            failure.with_command(format!("plugin {name}"), Some(objection.message), false)
        })
    }

    fn failure(&self, fault: Fault) -> Failure {
        let command = format!("plugin {}", self.kind.plugin);
        Failure::new(fault.to_string()).with_command(command, fault.output, false)
    }

    fn difference(&self, found: &Found<'_>) -> Difference {
        let name = found.attribute;
        // The engine hides a sensitive attribute by its name, and knows nothing of other names.
        if self.attributes.any_sensitive() && self.attributes.schema().position(name).is_none() {
            return Difference::set("state", "(sensitive)");
        }
        let mut difference = Difference::action(&crate::text::one_line(shortened(name)));
        let texts = [found.from, found.to].map(|it| it.as_str().unwrap_or_default());
        if texts.iter().any(|text| text.contains('\n')) {
            [difference.from, difference.to] = texts.map(|it| Some(format!("{} bytes", it.len())));
            difference.diff = unified_diff(texts[0].as_bytes(), texts[1].as_bytes());
            // Nothing says who may read what the plugin read.
            difference.private = true;
        } else if [found.from, found.to] != [&Data::Null; 2] {
            difference.from = shown(found.from);
            difference.to = shown(found.to).or_else(|| Some("(none)".into()));
        }
        difference
    }
}

fn shown(value: &Data) -> Option<String> {
    let text = match value {
        Data::Null => return None,
        Data::Text(text) => text.to_string(),
        other => serde_json::to_string(other).expect("maps have string keys"),
    };
    Some(if text.len() > SHOWN_BYTES { format!("{}…", shortened(&text)) } else { text })
}

fn shortened(text: &str) -> &str {
    &text[..text.floor_char_boundary(SHOWN_BYTES)]
}
