//! The same measurements at a usual size and at ten times it, side by side.

use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};

use super::measure::{Cost, cost, cost_of_printing, median};
use super::table::{Table, memory, ratio, time};

/// How long to spend on one figure. There are hundreds.
const BUDGET: Duration = Duration::from_millis(300);

/// Named costs, at one size.
#[derive(Default)]
pub(crate) struct Costs(Vec<(String, Cost)>);

impl Costs {
    /// Adds the median cost of a command that must print `expected`.
    pub(crate) fn command(
        &mut self,
        name: &str,
        command: &mut Command,
        expected: &str,
    ) -> Result<()> {
        self.add(name, || cost_of_printing(command, expected))
    }

    /// The same, for a command that has work to do only after `setup` has run.
    pub(crate) fn command_after(
        &mut self,
        name: &str,
        setup: &mut Command,
        command: &mut Command,
        expected: &str,
    ) -> Result<()> {
        self.add(name, || cost(setup).and_then(|_| cost_of_printing(command, expected)))
    }

    /// Adds the median of what `run` measures.
    pub(crate) fn add(&mut self, name: &str, run: impl FnMut() -> Result<Cost>) -> Result<()> {
        let cost = median(BUDGET, run).with_context(|| name.to_owned())?;
        self.0.push((name.into(), cost));
        Ok(())
    }

    /// Prints them, for work that has no size.
    pub(crate) fn print(self, title: &str) {
        let mut table = Table::new(title, &["", "Time", "CPU", "Peak memory"]);
        for (name, cost) in self.0 {
            table.row([name, time(cost.wall), time(cost.cpu), memory(cost.memory)]);
        }
        table.print();
    }
}

/// Calls `measure` with the factors 1 and 10, and prints what it adds. Growth is that of the CPU
/// time, which other work on the machine disturbs least.
pub(crate) fn compare(
    title: &str,
    measure: impl Fn(usize, &mut Costs) -> Result<()>,
) -> Result<()> {
    let at = |factor| {
        let mut costs = Costs::default();
        measure(factor, &mut costs).with_context(|| format!("{title}, at {factor} times"))?;
        anyhow::Ok(costs.0)
    };
    let headings = ["", "Time", "At 10×", "CPU", "At 10×", "Growth", "Peak memory", "At 10×"];
    let mut table = Table::new(title, &headings);
    for ((name, usual), (_, large)) in at(1)?.into_iter().zip(at(10)?) {
        table.row([
            name,
            time(usual.wall),
            time(large.wall),
            time(usual.cpu),
            time(large.cpu),
            ratio(large.cpu, usual.cpu),
            memory(usual.memory),
            memory(large.memory),
        ]);
    }
    table.print();
    Ok(())
}
