//! Reads arguments as the type that a function wants, and charges for what it returns.

use std::{borrow::Cow, sync::Arc};

use super::{Fault, Outcome};
use crate::{
    budget::Budget,
    value::{List, Map, Number, Value},
};

/// Conversions that name the argument when they fail. An index must be within the function's arity.
pub(super) trait Arguments {
    fn read<'a, T>(
        &'a self,
        index: usize,
        convert: impl Fn(&'a Value) -> Result<T, String>,
    ) -> Result<T, Fault>;

    fn text(&self, index: usize) -> Result<Cow<'_, str>, Fault> {
        self.read(index, Value::to_text)
    }

    fn number(&self, index: usize) -> Result<Number, Fault> {
        self.read(index, Value::to_number)
    }

    fn int(&self, index: usize) -> Result<i64, Fault> {
        self.read(index, Value::to_int)
    }

    /// A whole number that is not negative.
    fn count(&self, index: usize) -> Result<usize, Fault> {
        usize::try_from(self.int(index)?).map_err(|_| wrong(index, "must not be negative"))
    }

    fn list(&self, index: usize) -> Result<&List, Fault> {
        self.read(index, Value::to_list)
    }

    fn map(&self, index: usize) -> Result<&Map, Fault> {
        self.read(index, Value::to_map)
    }

    /// A list, with each element converted.
    fn elements<'a, T>(
        &'a self,
        index: usize,
        convert: impl Fn(&'a Value) -> Result<T, String>,
    ) -> Result<Vec<T>, Fault> {
        let at = |position, why| wrong(index, format!("has an element at {position} that {why}"));
        let items = self.list(index)?.iter().enumerate();
        items.map(|(position, item)| convert(item).map_err(|why| at(position, why))).collect()
    }

    /// A list of strings.
    fn texts(&self, index: usize) -> Result<Vec<Arc<str>>, Fault> {
        self.elements(index, Value::to_shared_text)
    }
}

impl Arguments for [Value] {
    #[inline]
    fn read<'a, T>(
        &'a self,
        index: usize,
        convert: impl Fn(&'a Value) -> Result<T, String>,
    ) -> Result<T, Fault> {
        convert(&self[index]).map_err(|why| Fault::Argument(index, why))
    }
}

/// Says of the argument at `index` that it `why`.
pub(super) fn wrong(index: usize, why: impl Into<String>) -> Fault {
    Fault::Argument(index, why.into())
}

/// A copy of `text`.
pub(super) fn copied(budget: &mut Budget, text: &str) -> Outcome {
    budget.bytes(text.len() as u64)?;
    Ok(text.into())
}

/// The text that `build` makes, which has at most `bytes`.
pub(super) fn built(budget: &mut Budget, bytes: usize, build: impl FnOnce() -> String) -> Outcome {
    budget.bytes(bytes as u64)?;
    budget.scratch(bytes as u64)?;
    budget.scan(bytes as u64)?;
    Ok(build().into())
}

/// A list of `items`, each charged before it is kept.
pub(super) fn collected(budget: &mut Budget, items: impl IntoIterator<Item = Value>) -> Outcome {
    allocated(budget, 0, items)
}

/// A list of `items` that are each newly allocated, with a header of so many bytes.
pub(super) fn allocated(
    budget: &mut Budget,
    header_bytes: u64,
    items: impl IntoIterator<Item = Value>,
) -> Outcome {
    let mut list = Vec::new();
    for item in items {
        budget.elements(1)?;
        budget.bytes(header_bytes)?;
        list.push(item);
    }
    Ok(list.into())
}

/// Charges for sorting `count` things that weigh `bytes` together.
pub(super) fn charge_sort(budget: &mut Budget, count: usize, bytes: u64) -> Result<(), Fault> {
    Ok(budget.scan(bytes.saturating_mul(count.max(1).ilog2().into()) / 2)?)
}
