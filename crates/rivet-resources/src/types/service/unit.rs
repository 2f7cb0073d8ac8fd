//! What systemd says of units. A run with nothing to do asks about all of them at once.

use std::cell::{Cell, RefCell};
use std::path::Path;
use std::rc::Rc;

use foldhash::HashMap;
use rivet_catalog::Spec;

use crate::command::Command;
use crate::engine::{UNIT_DIRECTORIES, is_booted};
use crate::failure::{Failure, Result};
use crate::host::Host;

const PROPERTIES: &str = "--property=Id,LoadState,ActiveState,SubState,Result,Type,UnitFileState,\
    SourcePath,NeedDaemonReload,InvocationID";

/// One unit, in the words of org.freedesktop.systemd1(5).
#[derive(Clone, Default)]
pub(crate) struct Unit {
    /// Its full name, which is another than the declared one if that is an alias.
    pub(super) id: String,
    pub(super) load: String,
    pub(super) active: String,
    sub: String,
    result: String,
    kind: String,
    /// Whether and how it is enabled or masked.
    pub(super) file: String,
    source: String,
    /// Its files have changed since systemd read them.
    pub(super) stale: bool,
    /// Another for each time that it starts.
    pub(super) invocation: String,
}

/// The units that have been asked about since the host last changed.
#[derive(Default)]
struct Known(RefCell<HashMap<String, Unit>>);

/// Whether this run has asked about any unit yet.
#[derive(Default)]
struct Asked(Cell<bool>);

impl Unit {
    /// The declared unit `name` as it is now.
    pub(super) fn find(host: &Host<'_>, name: &str) -> Result<Self> {
        if !is_booted() {
            return Err(Failure::missing("systemd is not running on this host"));
        }
        if is_template(name) {
            return Err(Failure::new(format!(
                "{name} is a template; name an instance, as in getty@tty1"
            )));
        }
        let known: Rc<Known> = host.cached(|| Ok(Known::default()))?;
        let mut known = known.0.borrow_mut();
        if !known.contains_key(name) {
            // Right after a change the next may well change too, and asking about all the rest
            // each time would take quadratic time.
            let after_change = host.memory(Asked::default).0.replace(true) && known.is_empty();
            let rest = declared(host).skip_while(|declared| *declared != name);
            let names: Vec<_> = rest.take(if after_change { 1 } else { usize::MAX }).collect();
            let mut units = Self::show(host, &names)?;
            read_files(host, &mut units)?;
            known.extend(names.into_iter().map(str::to_owned).zip(units));
        }
        Ok(known[name].clone())
    }

    /// Asks systemd afresh about one unit's activity.
    pub(super) fn current(host: &Host<'_>, name: &str) -> Result<Self> {
        Ok(Self::show(host, &[name])?.remove(0))
    }

    fn show(host: &Host<'_>, names: &[&str]) -> Result<Vec<Self>> {
        let ended =
            host.query(&systemctl(["show", PROPERTIES, "--"]).args(names).capture())?.success()?;
        let text = String::from_utf8_lossy(&ended.stdout);
        let units: Vec<_> = text.split("\n\n").map(Self::parse).collect();
        if units.len() != names.len() {
            return Err(Failure::new(format!(
                "systemd described {} of {} units",
                units.len(),
                names.len()
            )));
        }
        Ok(units)
    }

    fn parse(text: &str) -> Self {
        let properties: HashMap<_, _> =
            text.lines().filter_map(|line| line.split_once('=')).collect();
        let get = |name| properties.get(name).copied().unwrap_or_default().to_owned();
        Self {
            id: get("Id"),
            load: get("LoadState"),
            active: get("ActiveState"),
            sub: get("SubState"),
            result: get("Result"),
            kind: get("Type"),
            file: get("UnitFileState"),
            source: get("SourcePath"),
            stale: get("NeedDaemonReload") == "yes",
            invocation: get("InvocationID"),
        }
    }

    pub(super) fn exists(&self) -> bool {
        self.load != "not-found"
    }

    pub(super) fn is_running(&self) -> bool {
        matches!(&*self.active, "active" | "reloading" | "refreshing")
    }

    pub(super) fn is_stopped(&self) -> bool {
        matches!(&*self.active, "inactive" | "failed")
    }

    pub(super) fn is_masked(&self) -> bool {
        self.file.starts_with("masked")
    }

    /// Whether systemd calls it started as soon as it has a process, before that has done anything.
    pub(super) fn starts_blindly(&self) -> bool {
        matches!(&*self.kind, "simple" | "exec" | "idle")
    }

    /// Whether this is the unit that Rivet itself runs in.
    pub(super) fn is_own(&self) -> bool {
        std::env::var("INVOCATION_ID").is_ok_and(|own| !own.is_empty() && own == self.invocation)
    }

    /// Its state, for a message.
    pub(super) fn state(&self) -> String {
        let why = match &*self.result {
            "success" if self.kind == "oneshot" => {
                ", as a oneshot is without RemainAfterExit".to_owned()
            }
            // systemd forgets which it was as soon as it unloads the unit.
            "success" if self.is_stopped() => {
                ", as when it exits at once or a condition is not met".to_owned()
            }
            "success" | "" => String::new(),
            result => format!(", with the result {result}"),
        };
        format!("{} ({}){why}", self.active, self.sub)
    }

    /// In a dry run, whether an earlier resource would have written its unit file by now.
    pub(super) fn is_foreseen(&self, host: &Host<'_>) -> bool {
        let template = self.id.split_once('@').zip(self.id.rsplit_once('.'));
        let template = template.map(|((prefix, _), (_, suffix))| format!("{prefix}@.{suffix}"));
        let mut paths = UNIT_DIRECTORIES.iter().flat_map(|directory| {
            std::iter::once(&self.id)
                .chain(&template)
                .map(move |name| Path::new(directory).join(name))
        });
        host.forecast.any.is_some() && paths.any(|path| host.exists(&path).unwrap_or_default())
    }

    fn is_init_script(&self) -> bool {
        self.file == "generated" && self.source.contains("/init.d/")
    }
}

pub(super) fn systemctl<'a>(arguments: impl IntoIterator<Item = &'a str>) -> Command {
    Command::new("systemctl").public().arg("--no-ask-password").args(arguments)
}

/// systemd remembers whether a unit is enabled, and does not notice a link that is made or removed
/// by hand. `is-enabled` looks at the disk, and knows about init scripts too.
fn read_files(host: &Host<'_>, units: &mut [Unit]) -> Result<()> {
    // It stops at the first unit that has no file.
    let mut units: Vec<_> =
        units.iter_mut().filter(|unit| !unit.file.is_empty() && !unit.stale).collect();
    if units.is_empty() {
        return Ok(());
    }
    // It answers for init scripts first, wherever they are named.
    units.sort_by_key(|unit| !unit.is_init_script());
    let ids = units.iter().map(|unit| &*unit.id);
    // Its exit status only says whether any is enabled.
    let ended = host.query(&systemctl(["is-enabled", "--"]).args(ids).capture())?;
    let text = String::from_utf8_lossy(&ended.stdout);
    if text.lines().count() == units.len() {
        units.into_iter().zip(text.lines()).for_each(|(unit, state)| unit.file = state.to_owned());
    }
    Ok(())
}

/// The units of the catalog that systemd can be asked about; one that it cannot fails the question.
fn declared<'a>(host: &Host<'a>) -> impl Iterator<Item = &'a str> + use<'a> {
    let services = host.catalog().resources().iter().filter(|it| it.type_name() == "service");
    services.filter_map(|resource| match resource.spec() {
        Spec::Service(service) if !is_template(service.name) => Some(service.name),
        _ => None,
    })
}

fn is_template(name: &str) -> bool {
    name.split_once('@').is_some_and(|(prefix, instance)| {
        prefix.is_empty() || instance.is_empty() || instance.rfind('.') == Some(0)
    })
}
