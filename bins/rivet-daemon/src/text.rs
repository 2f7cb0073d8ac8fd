//! Tables, times and paragraphs for the operator. What a terminal would obey is escaped on output.

use jiff::Timestamp;
use rivet_diagnostic::one_line;

/// Columns as wide as their widest cell. A cell stays on its line, so none can forge a row.
pub(crate) fn table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = rows.into_iter().map(|row| row.map(|cell| one_line(&cell))).collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0)
    });
    let line = |row: &[String; N]| {
        // The last column may be long, and is not padded.
        let padded = row[..N - 1].iter().zip(widths).map(|(cell, width)| pad(cell, width + 2));
        (padded.collect::<String>() + &row[N - 1]).trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

fn pad(cell: &str, width: usize) -> String {
    cell.to_owned() + &" ".repeat(width - cell.chars().count())
}

/// Every line of `text`, moved right.
pub(crate) fn indented(text: &str, by: usize) -> String {
    text.split('\n').map(|line| format!("{:by$}{line}", "")).collect::<Vec<_>>().join("\n")
}

/// Such as `5m ago`, or `in 2h`.
pub(crate) fn relative(time: Timestamp) -> String {
    let seconds = Timestamp::now().duration_since(time).as_secs();
    let amount = match seconds.abs() {
        seconds @ ..120 => format!("{seconds}s"),
        seconds @ ..7200 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    };
    if seconds < 0 { format!("in {amount}") } else { format!("{amount} ago") }
}

/// Such as `2027-01-02T10:00:00Z, 5m ago`.
pub(crate) fn moment(time: Timestamp) -> String {
    format!("{time:.0}, {}", relative(time))
}

/// Such as `1 node` and `2 nodes`.
pub(crate) fn counted(count: usize, thing: &str) -> String {
    format!("{count} {thing}{}", if count == 1 { "" } else { "s" })
}
