//! CSV with a header row, as RFC 4180 has it.

use std::sync::Arc;

use rivet_diagnostic::{Diagnostic, Source};

use super::invalid;
use crate::value::{Map, Value};

/// A map of strings for each row after the first.
pub(crate) fn decode(source: &Arc<Source>) -> Result<Value, Diagnostic> {
    let text = source.text();
    // The reader never refuses: it would take the rest of the text for one field.
    if text.matches('"').count() % 2 == 1 {
        let last = text.rfind('"').unwrap_or(0);
        return Err(invalid(source, last..last + 1, "a quote has no partner"));
    }
    let reader =
        csv::ReaderBuilder::new().has_headers(false).flexible(true).from_reader(text.as_bytes());
    let mut records = reader
        .into_records()
        .map(|record| record.map_err(|error| invalid(source, 0..0, error.to_string())));
    let header =
        records.next().ok_or_else(|| invalid(source, 0..0, "there is no header row"))??;
    let names: Vec<Arc<str>> = header.iter().map(Arc::from).collect();
    Map::from_distinct(names.iter().map(|name| (name.clone(), Value::NULL)).collect())
        .map_err(|name| invalid(source, 0..0, format!("the column `{name}` is repeated")))?;

    let mut rows = Vec::new();
    for record in records {
        let record = record?;
        if record.len() != names.len() {
            let from = record.position().map_or(0, |position| position.byte() as usize);
            let at = text.len() - text[from..].trim_start_matches('\n').len();
            return Err(invalid(
                source,
                at..at,
                format!("this row has {} fields, and the header has {}", record.len(), names.len()),
            ));
        }
        // By index, so that the row is allocated at its exact size.
        let cells = names.iter().enumerate().map(|(at, name)| (name.clone(), record[at].into()));
        rows.push(cells.collect::<Map>().into());
    }
    Ok(rows.into())
}
