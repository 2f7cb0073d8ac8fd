//! `cron`: a job in a file of its own in `/etc/cron.d`, in the format of crontab(5).

use std::path::{Path, PathBuf};

use rivet_catalog::spec::{Cron, Ensure};

use crate::failure::{Failure, Result};
use crate::host::{Access, Content, Host, Kind};
use crate::plan::{Files, Plan, WantedFile};

/// Debian's cron reads a command or a setting into 1,000 bytes, and ignores the file if one is longer.
const MAX_LINE_BYTES: usize = 998;

impl Files for Cron<'_> {
    fn subject(&self) -> &str {
        self.name
    }

    fn plan(&self, host: &Host<'_>, plan: &mut Plan) -> Result<()> {
        let path = path(self);
        if self.ensure == Ensure::Absent {
            return plan.absent(host, &path, Kind::File, false);
        }
        let user = host.account(self.user)?.name;
        if user.contains(char::is_whitespace) {
            return Err(Failure::new(format!(
                "cron cannot name the user `{user}`: it has a space"
            )));
        }
        let mut text = String::from("# Managed by Rivet. Changes made here are overwritten.\n");
        for (name, value) in &self.env {
            text += &format!("{}\n", bounded(name, setting(name, value)?)?);
        }
        let command = bounded("command", escape(self.command.unwrap_or_default()))?;
        text += &format!("{} {user} {command}\n", self.schedule.unwrap_or_default());

        // Cron ignores a file that is not root's, or that anyone else can write to.
        let mode = if host.is_sensitive() { 0o600 } else { 0o644 };
        let wanted = WantedFile {
            access: Access { uid: Some(0), gid: Some(0), mode: Some(mode) },
            ..WantedFile::new(&path, Some(Content::Bytes(text.as_bytes().into())))
        };
        plan.file(host, &wanted)
    }

    fn claims(&self, _: &Host<'_>) -> Vec<PathBuf> {
        vec![path(self)]
    }
}

fn path(job: &Cron<'_>) -> PathBuf {
    Path::new("/etc/cron.d").join(job.name)
}

fn bounded(name: &str, text: String) -> Result<String> {
    if text.len() > MAX_LINE_BYTES {
        return Err(Failure::new(format!(
            "`{name}` is over the {MAX_LINE_BYTES} bytes that cron takes; move it into a script"
        )));
    }
    Ok(text)
}

/// Cron trims a value and strips its quotes, and has no escapes there. Debian's does both again
/// inside the quotes, and cronie does not.
fn setting(name: &str, value: &str) -> Result<String> {
    let is_quoted = |quote| value.strip_prefix(quote).is_some_and(|rest| rest.ends_with(quote));
    if value.trim_end() != value || is_quoted('"') || is_quoted('\'') {
        return Err(Failure::new(format!(
            "cron would alter `{name}`, which ends in a space or is wrapped in quotes; set it in \
             `command`"
        )));
    }
    if !value.is_empty() && value.trim() == value && !value.starts_with(['"', '\'']) {
        return Ok(format!("{name}={value}"));
    }
    let quote = ['"', '\''].into_iter().find(|quote| !value.contains(*quote)).ok_or_else(|| {
        Failure::new(format!("cron cannot hold `{name}`: it needs quoting, and has both quotes"))
    })?;
    Ok(format!("{name}={quote}{value}{quote}"))
}

/// What makes cron hand exactly `command` to the shell.
fn escape(command: &str) -> String {
    if !command.contains(r"\\") && !command.contains(r"\%") && !command.ends_with('\\') {
        return command.replace('%', r"\%");
    }
    // Implementations disagree on those, but all leave a backslash before a digit alone.
    let octal = command.replace('\\', r"\134").replace('%', r"\045").replace('\'', r"\047");
    format!(r#"eval "$(printf ' {octal}')""#)
}
