//! `sysctl`: a kernel parameter, set now and in a file of its own in `/etc/sysctl.d`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use rivet_catalog::spec::{Ensure, Sysctl};

use crate::Difference;
use crate::failure::{Doing, Failure, Result};
use crate::host::{Content, Host, Kind};
use crate::plan::{Plan, WantedFile};
use crate::resource::{Describe, Resource};

pub(crate) struct Change {
    /// The live value and the declared one, if they differ.
    live: Option<(String, String)>,
    file: Plan,
}

impl Describe for Change {
    fn describe(&self) -> Vec<Difference> {
        let live = self.live.iter().map(|(old, new)| Difference::new("value", old, new));
        live.chain(self.file.describe()).collect()
    }
}

impl Resource for Sysctl<'_> {
    /// The live value, if one is declared, and what the file needs.
    type State = (Option<String>, Plan);
    type Change = Change;

    // No other resource can see the live value.
    const ONLY_FILES: bool = true;

    fn subject(&self) -> Option<&str> {
        Some(self.name)
    }

    fn observe(&self, host: &Host<'_>, _refresh: bool) -> Result<Self::State> {
        let (path, mut file) = (file_path(self.name), Plan::default());
        let Some(value) = self.value.filter(|_| self.ensure != Ensure::Absent) else {
            file.absent(host, &path, Kind::File, false)?;
            return Ok((None, file));
        };
        let text = format!("# Managed by Rivet.\n{} = {}\n", self.name, value.trim());
        let wanted = WantedFile {
            sensitive: host.is_sensitive(),
            ..WantedFile::new(&path, Some(Content::Bytes(text.as_bytes().into())))
        };
        file.file(host, &wanted)?;
        Ok((Some(read(self.name)?), file))
    }

    fn diff(&self, (live, file): Self::State) -> Result<Option<Change>> {
        let value = self.value.unwrap_or_default().trim();
        let live = live.filter(|live| !same(live, value)).map(|live| (live, value.to_owned()));
        Ok((live.is_some() || !file.is_empty()).then_some(Change { live, file }))
    }

    /// The kernel goes first, so that a value which it refuses is not tried at every boot.
    fn apply(&self, change: Change, host: &mut Host<'_>) -> Result<()> {
        let mut done = Vec::new();
        if let Some((old, new)) = &change.live {
            let set = write(self.name, new).and_then(|()| {
                if same(&read(self.name)?, new) {
                    return Ok(());
                }
                Err(Failure::new(format!(
                    "the kernel turns the value of {} into another; declare it whole, as \
                     `sysctl -n` would print it",
                    self.name
                )))
            });
            if set.is_err() && read(self.name).is_ok_and(|now| now != *old) {
                // It took part of the value.
                write(self.name, old).inspect_err(|_| host.touch())?;
            }
            set?;
            host.touch();
            done.push(Difference::new("value", old, new));
        }
        change.file.apply(host).map_err(|failure| failure.after(done))
    }

    fn foresee(&self, change: &Change, host: &mut Host<'_>) {
        change.file.foresee(host);
    }

    fn claims(&self, _: &Host<'_>) -> Vec<PathBuf> {
        vec![file_path(self.name)]
    }
}

/// It sorts after `99-sysctl.conf`, through which `/etc/sysctl.conf` is read at boot.
fn file_path(name: &str) -> PathBuf {
    format!("/etc/sysctl.d/zz-rivet-{}.conf", name.replace('/', "+")).into()
}

/// As sysctl.d(5) has it: if the first separator is a dot, dots and slashes trade places.
fn live_path(name: &str) -> PathBuf {
    let dotted = name.matches(['.', '/']).next() == Some(".");
    let swap = |c| match c {
        '.' if dotted => '/',
        '/' if dotted => '.',
        c => c,
    };
    Path::new("/proc/sys").join(name.chars().map(swap).collect::<String>())
}

fn read(name: &str) -> Result<String> {
    let path = live_path(name);
    match std::fs::read_to_string(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Err(Failure::missing(format!(
            "this kernel has no parameter {name}; its module may not be loaded"
        ))),
        text => Ok(text.doing("read", &path)?.trim().replace('\t', " ")),
    }
}

fn write(name: &str, value: &str) -> Result<()> {
    let path = live_path(name);
    let mut file = std::fs::File::options().write(true).open(&path).doing("set", &path)?;
    let written = file.write_all(format!("{value}\n").as_bytes());
    written
        .map_err(|error| Failure::new(format!("the kernel refuses the value of {name}: {error}")))
}

/// Whether the kernel would read two values alike: it ignores spacing, and takes hex and octal.
fn same(live: &str, declared: &str) -> bool {
    let number = |word: &str| match (word.strip_prefix("0x"), word.starts_with('0')) {
        (Some(hex), _) => u64::from_str_radix(hex, 16).ok(),
        (None, octal) => u64::from_str_radix(word, if octal { 8 } else { 10 }).ok(),
    };
    let word = |word| number(word).ok_or(word);
    live.split_whitespace().map(word).eq(declared.split_whitespace().map(word))
}
