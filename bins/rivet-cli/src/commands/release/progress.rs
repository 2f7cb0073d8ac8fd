//! Shows how a transfer is going: a bar on a terminal, and an occasional line in a CI log.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{HumanBytes, ProgressBar, ProgressFinish, ProgressStyle};
use rivet_assets::Watcher;

use crate::output;

const LINE_INTERVAL: Duration = Duration::from_secs(10);

pub(super) struct Transfer {
    verb: &'static str,
    bar: ProgressBar,
    last_line: Mutex<Instant>,
}

impl Transfer {
    pub(super) fn new(verb: &'static str) -> Self {
        let template = "{prefix} {bar:30} {bytes}/{total_bytes}, {bytes_per_sec}, {eta} left";
        let style = ProgressStyle::with_template(template).expect("the template is valid");
        let bar = ProgressBar::new(0).with_style(style).with_prefix(verb);
        let bar = bar.with_finish(ProgressFinish::AndClear);
        Self { verb, bar, last_line: Mutex::new(Instant::now()) }
    }
}

impl Watcher for Transfer {
    fn planned(&self, bytes: u64) {
        self.bar.inc_length(bytes);
    }

    fn sent(&self, bytes: u64) {
        self.bar.inc(bytes);
        let mut last_line = self.last_line.lock().unwrap_or_else(PoisonError::into_inner);
        if self.bar.is_hidden() && last_line.elapsed() >= LINE_INTERVAL {
            *last_line = Instant::now();
            let (done, all) = (self.bar.position(), self.bar.length().unwrap_or_default());
            output::status(format_args!(
                "{} {} of {}",
                self.verb,
                HumanBytes(done),
                HumanBytes(all)
            ));
        }
    }
}
