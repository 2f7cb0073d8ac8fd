//! One process of fuzzing, in the target's own folder: its seeds, its findings and its watchdog.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;
use std::{env, fs, process, thread};

use rivet_catalog::Digest;
use rustix::time::{ClockId, clock_gettime};

use crate::{NAMES, Target};

/// An input that takes this much CPU is a finding. libFuzzer's own limit is on wall time, which a
/// loaded or paused machine passes.
const HANG_MILLIS: u64 = 30_000;
/// An input that takes this much is not kept, since its mutants would take most of the run.
const SLOW_MILLIS: u64 = 100;

/// What the seeds' own words lack.
const WORDS: &[&str] = &[
    "${",
    "%{",
    "~}",
    "$${",
    "<<-E\n",
    "\nE\n",
    "\r\n",
    "/*",
    "*/",
    "...",
    "=>",
    "::",
    "[*]",
    ".*",
    "{{",
    "}}",
    "{{- ",
    " -}}",
    "\n---\n",
    "&a ",
    "*a",
    "<<: ",
    "!!",
    "|\n",
    ">-\n",
    "\\u0000",
    "\\u001b",
    "\\ud800",
    "\u{feff}",
    "\u{202e}",
    "\u{85}",
    "é",
    "\u{301}",
    "😀",
    "İ",
    "null",
    "-0",
    "0.1",
    "1e308",
    "1e-320",
    "4294967296",
    "9007199254740993",
    "9223372036854775807",
    "-9223372036854775808",
    "18446744073709551615",
    "[]",
    "{}",
    "\"\"",
    "../",
];

/// The process's CPU time when the latest input started.
static STARTED: AtomicU64 = AtomicU64::new(u64::MAX);

thread_local! {
    /// The place and the message of the latest panic.
    static PANIC: RefCell<(String, String)> = RefCell::default();
}

/// A target that is being fuzzed.
pub struct Campaign(Target);

impl Campaign {
    /// Makes the target that `RIVET_FUZZ_TARGET` names, and writes `seeds/` and `dictionary`.
    pub fn start() -> Self {
        let Some(target) = env::var("RIVET_FUZZ_TARGET").ok().and_then(|it| Target::named(&it))
        else {
            println!("{}", NAMES.join("\n"));
            process::exit(0);
        };
        let mut words: BTreeSet<_> = WORDS.iter().map(|word| word.as_bytes()).collect();
        for (first, entry) in (0..).zip(target.entries()) {
            for (number, seed) in entry.seeds.iter().enumerate() {
                write(format!("seeds/{first}-{number}"), [&[first], &seed[..]].concat());
                let found = seed.split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_');
                words.extend(found.filter(|word| (3..=32).contains(&word.len())));
            }
        }
        let line = |word: &[u8]| {
            format!("\"{}\"\n", word.iter().map(|it| format!("\\x{it:02x}")).collect::<String>())
        };
        write("dictionary", words.into_iter().map(line).collect::<String>());

        // In place of libFuzzer's, which ends the process.
        panic::set_hook(Box::new(|info| {
            PANIC.set((
                info.location().map(ToString::to_string).unwrap_or_default(),
                info.to_string(),
            ));
        }));
        thread::spawn(watch);
        Self(target)
    }

    /// Runs an input, and says whether the corpus may keep it. For each entry and place that panics,
    /// `findings/` keeps the shortest input, and its message beside it.
    pub fn run(&self, input: &[u8]) -> bool {
        let started = cpu_millis();
        STARTED.store(started, Ordering::Relaxed);
        if panic::catch_unwind(AssertUnwindSafe(|| self.0.run(input))).is_ok() {
            return cpu_millis() - started < SLOW_MILLIS;
        }
        let (place, message) = PANIC.take();
        let entry = usize::from(input[0]) % self.0.entries().len();
        let file = format!("findings/panic-{}", Digest::of(format!("{entry} {place}")).short());
        if !fs::metadata(&file).is_ok_and(|known| known.len() <= input.len() as u64) {
            write(&file, input);
            write(file + ".txt", message);
        }
        false
    }
}

/// libFuzzer answers the abort by saving the input.
fn watch() {
    while cpu_millis().saturating_sub(STARTED.load(Ordering::Relaxed)) < HANG_MILLIS {
        thread::sleep(Duration::from_secs(1));
    }
    eprintln!("one input has taken {HANG_MILLIS} ms of CPU");
    process::abort();
}

fn cpu_millis() -> u64 {
    let time = clock_gettime(ClockId::ProcessCPUTime);
    (time.tv_sec * 1000 + time.tv_nsec / 1_000_000).unsigned_abs()
}

fn write(path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
    let path = path.as_ref();
    let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
    folder.and_then(|()| fs::write(path, content)).expect("the target's folder is writable");
}
