//! A folder to manage, with the parts that a run's caller provides.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::AtomicBool;

use rivet_catalog::{Catalog, Digest};
use rivet_resources::{
    Assets, Context, Event, Events, Journal, Options, Outcome, Report, RunMode, Status,
};
use serde_json::{Value, json};
use tempfile::TempDir;

/// A resource in the catalog's JSON form. In its strings, `@/` stands for the managed folder.
macro_rules! resource {
    ($address:expr, $attributes:tt $(, $key:ident = $value:tt)* $(,)?) => {{
        let address = $address.to_string();
        let kind = address.split('.').next().unwrap();
        serde_json::json!({
            "address": address, "type": kind, "attributes": $attributes $(, stringify!($key): $value)*
        })
    }};
}
pub(crate) use resource;

pub(crate) struct Machine {
    root: PathBuf,
    /// Holds `root`, and beside it the assets and the state.
    base: PathBuf,
    _folder: Option<TempDir>,
    pub(crate) journal: RefCell<MemoryJournal>,
    pub(crate) events: RefCell<Vec<String>>,
    pub(crate) stop: AtomicBool,
    pub(crate) groups: Value,
    /// Called with each event, as text.
    pub(crate) on_event: fn(&Machine, &str),
}

#[derive(Default)]
pub(crate) struct MemoryJournal {
    pub(crate) owed: BTreeSet<String>,
    pub(crate) is_broken: bool,
    /// A file to read whenever a debt is recorded, and what it held then.
    pub(crate) watched: Option<(PathBuf, Vec<String>)>,
}

impl Machine {
    pub(crate) fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let base = folder.path().canonicalize().unwrap();
        for path in [base.clone(), base.join("root"), base.join("assets")] {
            fs::create_dir_all(&path).unwrap();
            fs::set_permissions(path, Permissions::from_mode(0o755)).unwrap();
        }
        Self { _folder: Some(folder), ..Self::adopt(base) }
    }

    /// The machine whose [`Machine::base`] another process made.
    pub(crate) fn adopt(base: PathBuf) -> Self {
        Self {
            root: base.join("root"),
            base,
            _folder: None,
            journal: RefCell::default(),
            events: RefCell::default(),
            stop: AtomicBool::new(false),
            groups: json!([]),
            on_event: |_, _| {},
        }
    }

    pub(crate) fn base(&self) -> &Path {
        &self.base
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    /// Runs a script in the managed folder, and gives what it printed.
    #[track_caller]
    pub(crate) fn sh(&self, script: &str) -> String {
        let script = format!("umask 022; {script}");
        let output =
            Command::new("sh").args(["-ec", &script]).current_dir(&self.root).output().unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).trim_end().to_owned()
    }

    pub(crate) fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.path(name), bytes).unwrap();
        fs::set_permissions(self.path(name), Permissions::from_mode(0o644)).unwrap();
    }

    #[track_caller]
    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    #[track_caller]
    pub(crate) fn mode(&self, name: &str) -> u32 {
        fs::symlink_metadata(self.path(name)).unwrap().mode() & 0o7777
    }

    /// Every path in the managed folder, sorted, with spaces between.
    pub(crate) fn listing(&self) -> String {
        let names: Vec<_> = self.snapshot().into_keys().filter(|name| !name.is_empty()).collect();
        names.join(" ")
    }

    /// What any write to the managed folder would change.
    pub(crate) fn snapshot(&self) -> BTreeMap<String, String> {
        let (mut all, mut pending) = (BTreeMap::new(), vec![self.root.clone()]);
        while let Some(path) = pending.pop() {
            let meta = fs::symlink_metadata(&path).unwrap();
            if meta.is_dir() {
                pending.extend(fs::read_dir(&path).unwrap().map(|entry| entry.unwrap().path()));
            }
            let name = path.strip_prefix(&self.root).unwrap().to_string_lossy().into_owned();
            let bytes = meta.is_file().then(|| fs::read(&path).ok().map(Digest::of));
            let status =
                (meta.ino(), meta.mode(), meta.uid(), meta.gid(), meta.ctime_nsec(), bytes);
            all.insert(name, format!("{status:?}"));
        }
        all
    }

    /// Makes `bytes` available, and gives the value of a `source`.
    pub(crate) fn asset(&self, bytes: impl AsRef<[u8]>) -> Value {
        let (bytes, digest) = (bytes.as_ref(), Digest::of(&bytes));
        fs::write(self.asset_path(&digest), bytes).unwrap();
        json!({"file": {"digest": digest, "size": bytes.len()}})
    }

    /// As [`Machine::asset`], for a folder. A file that starts with `#!` is executable.
    pub(crate) fn folder_asset(&self, files: &[(&str, &str)]) -> Value {
        let entry = |(path, text): &(&str, &str)| {
            let executable = text.starts_with("#!");
            json!({"path": path, "blob": self.asset(text)["file"], "executable": executable})
        };
        json!({"folder": files.iter().map(entry).collect::<Vec<_>>()})
    }

    pub(crate) fn asset_path(&self, digest: &Digest) -> PathBuf {
        self.base.join("assets").join(digest.hex())
    }

    pub(crate) fn catalog(&self, resources: &[Value]) -> Result<Catalog, String> {
        let json =
            json!({"format": 1, "resources": resources, "groups": self.groups, "outputs": {}});
        let json = json.to_string().replace("@/", &format!("{}/", self.root.display()));
        Catalog::from_unsigned_json(json.as_bytes()).map_err(|error| error.to_string())
    }

    #[track_caller]
    pub(crate) fn try_run(&self, resources: &[Value], options: &Options) -> Result<Report, String> {
        self.events.take();
        let context = Context {
            assets: self,
            plugins: &rivet_plugin::Approved::lazy(None),
            journal: &mut *self.journal.borrow_mut(),
            events: self,
            stop: &self.stop,
            state_dir: &self.base.join("state"),
        };
        let report = rivet_resources::run(&self.catalog(resources)?, options, context);
        report.map_err(|refusal| refusal.to_string())
    }

    #[track_caller]
    pub(crate) fn apply(&self, resources: &[Value]) -> Report {
        self.try_run(resources, &Options { mode: RunMode::Apply, ..Options::default() }).unwrap()
    }

    /// A dry run, which must change neither the folder nor the journal.
    #[track_caller]
    pub(crate) fn plan(&self, resources: &[Value]) -> Report {
        let before = (self.snapshot(), self.journal.borrow().owed.clone());
        let report = self.try_run(resources, &Options::default()).unwrap();
        assert_eq!(
            (self.snapshot(), self.journal.borrow().owed.clone()),
            before,
            "a dry run wrote"
        );
        report
    }

    /// The contract of every type: the plan matches the apply, and a second apply is quiet. Gives
    /// the report of the first.
    #[track_caller]
    pub(crate) fn converge(&self, resources: &[Value]) -> Report {
        let plan = self.plan(resources);
        let report = self.apply(resources);
        assert!(report.succeeded(), "{report:#?}");
        let shared = |report: &Report| report.clone().into_shared().resources;
        for (planned, applied) in shared(&plan).iter().zip(&shared(&report)) {
            let essence = |it: &Outcome| (it.status, it.refreshed, it.changes.clone());
            assert!(
                planned.unknown || essence(planned) == essence(applied),
                "{planned:#?}\n{applied:#?}"
            );
        }
        let before = self.snapshot();
        let again = self.apply(resources);
        assert_eq!(again.summary.unchanged, resources.len(), "{again:#?}");
        assert_eq!(self.snapshot(), before, "a quiet run wrote");
        assert_eq!(self.journal.borrow().owed, BTreeSet::new());
        report
    }

    /// Applies a resource that must fail, in a dry run too, and change nothing. Gives the message.
    #[track_caller]
    pub(crate) fn refuse(&self, resource: Value) -> String {
        let (resources, before) = ([resource], self.snapshot());
        let planned = self.error(&self.plan(&resources));
        assert_eq!(self.error(&self.apply(&resources)), planned);
        assert_eq!(self.snapshot(), before, "a refusal wrote");
        planned
    }

    /// The message of the first failure, with `@` for the managed folder.
    #[track_caller]
    pub(crate) fn error(&self, report: &Report) -> String {
        let error = report.resources.iter().find_map(|outcome| outcome.error.as_ref());
        let Some(error) = error else { panic!("nothing failed: {report:#?}") };
        self.shorten(&error.message)
    }

    /// Every difference in a report, as the operator reads it.
    pub(crate) fn changes(&self, report: &Report) -> Vec<String> {
        let all = report.resources.iter().flat_map(|outcome| &outcome.changes);
        all.map(|change| self.shorten(&change.to_string())).collect()
    }

    pub(crate) fn shorten(&self, text: &str) -> String {
        text.replace(self.root.to_str().unwrap(), "@")
    }
}

/// A letter for each resource: `c`hanged, `u`nchanged, `f`ailed or `s`kipped.
pub(crate) fn statuses(report: &Report) -> String {
    let letter = |outcome: &Outcome| match outcome.status {
        Status::Changed => 'c',
        Status::Unchanged => 'u',
        Status::Failed => 'f',
        Status::Skipped => 's',
    };
    report.resources.iter().map(letter).collect()
}

/// An `exec` that adds a line to the file `refreshes` when any of `sources` changes.
pub(crate) fn listener(sources: Value) -> Value {
    let script = "echo x >> @/refreshes";
    resource!("exec.listener", {"script": script, "refresh_only": true}, subscribes = sources)
}

/// The arguments that make this test binary run only the calling test.
pub(crate) fn this_test() -> [String; 4] {
    let name = std::thread::current().name().expect("tests have names").to_owned();
    [name, "--exact".into(), "--include-ignored".into(), "--nocapture".into()]
}

/// Whether a process has ended, waiting a while for it to. A zombie has.
pub(crate) fn ends(pid: &str) -> bool {
    (0..500).any(|_| {
        std::thread::sleep(std::time::Duration::from_millis(20));
        !is_running(pid)
    })
}

pub(crate) fn is_running(pid: &str) -> bool {
    fs::read_to_string(format!("/proc/{}/stat", pid.trim())).is_ok_and(|it| !it.contains(") Z "))
}

impl Assets for Machine {
    fn open(&self, digest: &Digest) -> io::Result<File> {
        File::open(self.asset_path(digest))
    }
}

impl Events for Machine {
    fn event(&self, event: Event<'_>) {
        let text = match event {
            Event::Applying { address } => format!("applying {address}"),
            Event::Progress { address, message } => format!("progress {address}: {message}"),
            Event::Finished(outcome) => format!("finished {}: {outcome:?}", outcome.address),
        };
        (self.on_event)(self, &text);
        self.events.borrow_mut().push(text);
    }
}

impl Journal for MemoryJournal {
    fn owed(&self) -> Vec<String> {
        self.owed.iter().cloned().collect()
    }

    fn owe(&mut self, keys: &[&str]) -> io::Result<()> {
        if self.is_broken {
            return Err(io::ErrorKind::StorageFull.into());
        }
        if let Some((path, seen)) = &mut self.watched {
            seen.push(fs::read_to_string(path)?);
        }
        self.owed.extend(keys.iter().map(|key| (*key).to_owned()));
        Ok(())
    }

    fn settle(&mut self, key: &str) -> io::Result<()> {
        self.owed.remove(key);
        Ok(())
    }
}
