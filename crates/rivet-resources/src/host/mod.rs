//! The machine, as resource types see it. `&Host` reads it and `&mut Host` changes it.

mod accounts;
mod content;
mod forecast;
mod look;
mod meta;
mod remove;
mod stage;
mod walk;
mod write;
mod xattr;

use std::any::{Any, TypeId};
use std::cell::{OnceCell, RefCell};
use std::ffi::OsString;
use std::path::Path;
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering};

use foldhash::{HashMap, HashSet};
use rivet_catalog::Catalog;
use rivet_plugin::Approved;

pub(crate) use self::accounts::Account;
pub(crate) use self::content::{Content, digest_of};
pub(crate) use self::look::Found;
pub(crate) use self::meta::{Access, Kind, Meta};
pub(crate) use self::remove::MAX_DEPTH;
pub(crate) use self::stage::Expect;
pub(crate) use self::write::{DIRECTORY_MODE, FILE_MODE, NewFile};
use crate::engine::Redactor;
use crate::failure::{Failure, Result};
use crate::{Assets, Context, Event, Events};

/// The size of the one buffer that files are compared and copied through.
const BUFFER_BYTES: usize = 64 * 1024;

type Values = RefCell<HashMap<TypeId, Rc<dyn Any>>>;

/// One run's access to the machine.
pub(crate) struct Host<'a> {
    catalog: &'a Catalog,
    assets: &'a dyn Assets,
    plugins: &'a Approved,
    events: &'a dyn Events,
    stop: &'a AtomicBool,
    state_dir: &'a Path,
    uid: u32,
    gid: u32,

    /// The position of the resource at work.
    current: usize,
    /// The resource at work is only being previewed, after a change that cannot be foreseen.
    uncertain: bool,
    remarks: RefCell<Remarks>,
    warnings: RefCell<Vec<String>>,
    /// The resources that have changed something, or may have.
    touched: RefCell<HashSet<usize>>,
    late_failures: RefCell<Vec<(usize, Failure)>>,

    directories: RefCell<HashMap<OsString, Rc<walk::Dir>>>,
    batch: RefCell<stage::Batch>,
    buffer: RefCell<Vec<u8>>,
    selinux: OnceCell<bool>,
    cached: Values,
    memory: Values,
    layout: u64,
    pub(crate) forecast: forecast::Forecast,
}

/// What a resource had to say beside its result.
#[derive(Default)]
pub(crate) struct Remarks {
    pub(crate) notes: Vec<String>,
    /// Why a real run may turn out otherwise.
    pub(crate) doubt: Option<String>,
}

impl<'a> Host<'a> {
    pub(crate) fn new(catalog: &'a Catalog, context: &Context<'a>) -> Self {
        Self {
            catalog,
            assets: context.assets,
            plugins: context.plugins,
            events: context.events,
            stop: context.stop,
            state_dir: context.state_dir,
            uid: rustix::process::geteuid().as_raw(),
            gid: rustix::process::getegid().as_raw(),
            current: 0,
            uncertain: false,
            remarks: RefCell::default(),
            warnings: RefCell::default(),
            touched: RefCell::default(),
            late_failures: RefCell::default(),
            directories: RefCell::default(),
            batch: RefCell::default(),
            buffer: RefCell::new(vec![0; BUFFER_BYTES]),
            selinux: OnceCell::new(),
            cached: RefCell::default(),
            memory: RefCell::default(),
            layout: 0,
            forecast: forecast::Forecast::default(),
        }
    }

    /// The whole catalog, whatever the tag filters.
    pub(crate) fn catalog(&self) -> &'a Catalog {
        self.catalog
    }

    /// The resource at work; in a batch, the first.
    pub(crate) fn resource(&self) -> &'a rivet_catalog::Resource {
        &self.catalog.resources()[self.current]
    }

    /// Whether the resource at work has a sensitive attribute.
    pub(crate) fn is_sensitive(&self) -> bool {
        self.resource().is_sensitive()
    }

    /// The user that Rivet runs as.
    pub(crate) fn uid(&self) -> u32 {
        self.uid
    }

    pub(crate) fn plugins(&self) -> &'a Approved {
        self.plugins
    }

    pub(crate) fn state_dir(&self) -> &'a Path {
        self.state_dir
    }

    /// The one `T` that holds until the host next changes, made by `load` if there is none. This
    /// is how all resources of a type share one reading of a database.
    pub(crate) fn cached<T: Any>(&self, load: impl FnOnce() -> Result<T>) -> Result<Rc<T>> {
        value_in(&self.cached, load)
    }

    /// The one `T` that lasts the whole run.
    pub(crate) fn memory<T: Any>(&self, make: impl FnOnce() -> T) -> Rc<T> {
        let Ok(value) = value_in(&self.memory, || Ok::<_, std::convert::Infallible>(make()));
        value
    }

    /// A number that changes whenever a path may have come to lead somewhere else.
    pub(crate) fn layout(&self) -> u64 {
        self.layout
    }

    /// Tells the operator something about the resource at work.
    pub(crate) fn note(&self, note: impl Into<String>) {
        self.remarks.borrow_mut().notes.push(note.into());
    }

    /// Tells the operator of trouble that belongs to no one resource.
    pub(crate) fn warn(&self, warning: String) {
        self.warnings.borrow_mut().push(warning);
    }

    /// Whether this is a preview that has passed over a change with unforeseeable effects.
    pub(crate) fn is_uncertain(&self) -> bool {
        self.uncertain || self.remarks.borrow().doubt.is_some()
    }

    /// In a dry run, marks the outcome of the resource at work as unknown.
    pub(crate) fn doubt(&self, reason: impl Into<String>) {
        self.remarks.borrow_mut().doubt.get_or_insert_with(|| reason.into());
    }

    /// Marks the outcome as unknown if an unforeseeable change, such as a package, comes first.
    pub(crate) fn doubt_if_uncertain(&self, what: &str) {
        if let Some(earlier) = self.forecast.opaque {
            self.doubt(format!("{} {what}", self.catalog.resources()[earlier].address));
        }
    }

    /// Shows what a long piece of work is doing.
    pub(crate) fn progress(&self, message: &str) {
        if let Some(message) = Redactor::of(self).progress(self.resource(), message) {
            let address = &self.resource().address;
            self.events.event(Event::Progress { address, message: &message });
        }
    }

    pub(crate) fn stop_flag(&self) -> &AtomicBool {
        self.stop
    }

    pub(crate) fn is_stopping(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }

    /// Fails if the run has been told to stop. Long loops call this.
    pub(crate) fn check_stop(&self) -> Result<()> {
        if self.is_stopping() { Err(Failure::new("the run was interrupted")) } else { Ok(()) }
    }

    /// Records that the resource at work has changed something, so that the refreshes it causes
    /// stay owed even if it then fails. Every method here that changes the host does so itself.
    pub(crate) fn touch(&self) {
        self.touched.borrow_mut().insert(self.current);
    }

    /// Drops everything [cached](Self::cached).
    pub(crate) fn forget(&self) {
        self.cached.borrow_mut().clear();
    }

    /// Prepares for a command that may change anything.
    pub(crate) fn invalidate(&mut self) {
        self.touch();
        self.forget();
        self.layout += 1;
    }

    pub(crate) fn close_directories(&self) {
        self.directories.borrow_mut().clear();
    }
}

/// For the engine.
impl Host<'_> {
    pub(crate) fn turn_to(&mut self, resource: usize, uncertain: bool) {
        self.current = resource;
        self.uncertain = uncertain;
    }

    pub(crate) fn was_touched_by(&self, resource: usize) -> bool {
        self.touched.borrow().contains(&resource)
    }

    pub(crate) fn take_remarks(&mut self) -> Remarks {
        self.remarks.take()
    }

    pub(crate) fn take_warnings(&mut self) -> Vec<String> {
        self.warnings.take()
    }
}

fn value_in<T: Any, E>(values: &Values, make: impl FnOnce() -> Result<T, E>) -> Result<Rc<T>, E> {
    let known = values.borrow().get(&TypeId::of::<T>()).cloned();
    if let Some(value) = known {
        return Ok(value.downcast().expect("values are keyed by their type"));
    }
    let value = Rc::new(make()?);
    values.borrow_mut().insert(TypeId::of::<T>(), value.clone());
    Ok(value)
}

pub(crate) fn mount_point(path: &Path) -> Failure {
    Failure::new(format!("{} is a mount point, so it was left alone", path.display()))
}
