//! `exec`: a command, behind its guards.

use std::path::{Path, PathBuf};
use std::time::Duration;

use rivet_catalog::spec::{self, Exec};

use crate::Difference;
use crate::command::Command;
use crate::failure::Result;
use crate::host::Host;
use crate::resource::{Describe, Resource};

/// What a shell exits with when it cannot run the program that it is given.
const CANNOT_RUN: [i32; 2] = [126, 127];

/// A command that is due.
pub(crate) struct Due {
    command: Command,
    attribute: &'static str,
}

impl Describe for Due {
    fn describe(&self) -> Vec<Difference> {
        vec![Difference::set(self.attribute, self.command.display())]
    }
}

impl Resource for Exec<'_> {
    type State = Option<Due>;
    type Change = Due;

    const REFRESHES: bool = true;

    fn subject(&self) -> Option<&str> {
        None
    }

    fn observe(&self, host: &Host<'_>, refresh: bool) -> Result<Option<Due>> {
        if (self.refresh_only && !refresh) || !guards_allow(self, host)? {
            return Ok(None);
        }
        let (attribute, declared) = match &self.command {
            Some(argv) => ("command", spec::Command::Argv(argv.clone())),
            None => ("script", spec::Command::Script(self.script.unwrap_or_default())),
        };
        Ok(Some(Due { command: prepare(self, &declared, host)?, attribute }))
    }

    fn diff(&self, due: Option<Due>) -> Result<Option<Due>> {
        Ok(due)
    }

    fn apply(&self, due: Due, host: &mut Host<'_>) -> Result<()> {
        let ended = host.run(&due.command)?;
        if !ended.code().is_some_and(|code| self.success_codes.contains(&code.cast_unsigned())) {
            return Err(ended.failure());
        }
        if let Some(path) = self.creates.filter(|path| !Path::new(path).exists()) {
            host.note(format!("it did not create {path}, so it will run again"));
        }
        Ok(())
    }

    /// Or a purge would have it run every time.
    fn claims(&self, _: &Host<'_>) -> Vec<PathBuf> {
        self.creates.map(PathBuf::from).into_iter().collect()
    }
}

fn guards_allow(exec: &Exec<'_>, host: &Host<'_>) -> Result<bool> {
    if let Some(path) = exec.creates {
        if host.exists(path.as_ref())? {
            return Ok(false);
        }
        host.doubt_if_uncertain("may create its `creates` first");
    }
    for (name, guard, allows) in [("only_if", &exec.only_if, true), ("unless", &exec.unless, false)]
    {
        let Some(guard) = guard else { continue };
        if let Some(earlier) = host.forecast.any {
            let earlier = &host.catalog().resources()[earlier].address;
            host.doubt(format!("its guard ran without the change to {earlier}"));
        }
        let passed = prepare(exec, guard, host).and_then(|guard| host.query(&guard));
        let passed = passed.and_then(|ended| match ended.code() {
            // A guard that was killed has not answered.
            None => Err(ended.failure()),
            Some(code) => {
                if CANNOT_RUN.contains(&code) {
                    host.note(format!("`{name}` exited with {code}, as when a program is missing"));
                }
                Ok(code == 0)
            }
        });
        match passed {
            Ok(passed) if passed == allows => {}
            Ok(_) => return Ok(false),
            Err(failure) => return Err(failure.within(&format!("`{name}` gave no answer"))),
        }
    }
    Ok(true)
}

/// The command or a guard, with the user, directory, environment and time limit that they share.
fn prepare(exec: &Exec<'_>, declared: &spec::Command<'_>, host: &Host<'_>) -> Result<Command> {
    let mut command = match declared {
        spec::Command::Argv(argv) => Command::from_argv(argv),
        spec::Command::Script(script) => Command::shell(script, host.is_sensitive()),
    };
    command = command.timeout(Duration::from_secs(exec.timeout_secs.into()));
    if let Some(user) = exec.user {
        command = command.user(host.account(user)?);
    }
    if let Some(cwd) = exec.cwd {
        command = command.cwd(cwd.as_ref());
    }
    Ok(exec.env.iter().fold(command, |command, (name, value)| command.env(name, value)))
}
