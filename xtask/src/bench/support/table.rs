//! Results as Markdown tables, ready for the docs.

use std::time::Duration;

/// A titled table whose first column is text and whose others are figures.
pub(crate) struct Table {
    title: String,
    rows: Vec<Vec<String>>,
}

impl Table {
    pub(crate) fn new(title: impl Into<String>, headings: &[&str]) -> Self {
        Self { title: title.into(), rows: vec![headings.iter().map(|&text| text.into()).collect()] }
    }

    pub(crate) fn row(&mut self, cells: impl IntoIterator<Item = String>) {
        self.rows.push(cells.into_iter().collect());
    }

    pub(crate) fn print(&self) {
        let width = |column: usize| self.rows.iter().map(|row| row[column].chars().count()).max();
        let widths: Vec<_> = (0..self.rows[0].len()).filter_map(width).collect();
        println!("### {}\n", self.title);
        for (index, row) in self.rows.iter().enumerate() {
            print!("| {:<1$} |", row[0], widths[0]);
            row.iter().zip(&widths).skip(1).for_each(|(cell, width)| print!(" {cell:>width$} |"));
            println!();
            if index == 0 {
                print!("| {} |", "-".repeat(widths[0]));
                widths[1..].iter().for_each(|width| print!(" {:->width$} |", ":"));
                println!();
            }
        }
        println!();
    }
}

/// A time, to three figures.
pub(crate) fn time(time: Duration) -> String {
    match time.as_secs_f64() {
        seconds @ 1.0.. => format!("{} s", figures(seconds)),
        seconds => format!("{} ms", figures(seconds * 1e3)),
    }
}

/// An amount of memory, in millions of bytes.
pub(crate) fn memory(bytes: u64) -> String {
    format!("{} MB", figures(bytes as f64 / 1e6))
}

/// How many times Rivet's figure a peer's is.
pub(crate) fn ratio(peer: Duration, rivet: Duration) -> String {
    format!("{}×", figures(peer.div_duration_f64(rivet)))
}

fn figures(number: f64) -> String {
    let decimals = match number {
        100.0.. => 0,
        10.0.. => 1,
        _ => 2,
    };
    format!("{number:.decimals$}")
}
