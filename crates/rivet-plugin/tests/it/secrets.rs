//! A process outlasts a request, and so does what it was sent.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use rivet_catalog::plugin::{Answer, Fault, Plugin, Request};
use rivet_plugin::{Approved, Installed, Lock, Session};
use tempfile::TempDir;

use crate::{PLUGIN, inspect};

fn installed() -> (TempDir, Arc<Installed>) {
    let folder = tempfile::tempdir().unwrap();
    let (entry, path) = (inspect(folder.path(), PLUGIN).unwrap(), folder.path().join("lock.json"));
    Lock::update(&path, |lock| Ok(lock.plugins.insert("late".into(), entry))).unwrap();
    (folder, Arc::clone(Approved::lazy(Some(&path)).get("late").unwrap()))
}

fn assert_keeps_secrets(mut ask: impl FnMut(&Request<'_>, bool) -> Result<Answer, Fault>) {
    let call = |function| Request::Call { function, arguments: &[] };
    let mut crash_after = |text, sensitive| {
        ask(&call(text), sensitive).unwrap().unwrap();
        ask(&call("crash"), false).unwrap_err().output.unwrap()
    };
    assert!(!crash_after("hunter22", true).contains("hunter22"));
    assert!(crash_after("public", false).contains("public"));
}

#[test]
fn a_compile_is_not_shown_an_earlier_requests_secret() {
    let (_folder, plugin) = installed();
    assert_keeps_secrets(|request, sensitive| plugin.ask(request, sensitive));
}

#[test]
fn a_run_is_not_shown_an_earlier_requests_secret() {
    let (_folder, plugin) = installed();
    let (mut session, stop) = (Session::new(plugin), AtomicBool::new(false));
    let timeout = Duration::from_secs(60);
    assert_keeps_secrets(|request, sensitive| session.ask(request, sensitive, timeout, &stop));
}
