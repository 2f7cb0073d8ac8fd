//! Text that is paid for as it grows.

use crate::{
    budget::{Budget, Limit},
    value::Value,
};

/// A string that charges the budget before each addition.
pub(crate) struct Output<'a> {
    budget: &'a mut Budget,
    text: String,
}

impl<'a> Output<'a> {
    pub(crate) fn new(budget: &'a mut Budget) -> Self {
        Self { budget, text: String::with_capacity(32) }
    }

    pub(crate) fn budget(&mut self) -> &mut Budget {
        self.budget
    }

    #[inline]
    pub(crate) fn push(&mut self, text: &str) -> Result<(), Limit> {
        self.grow(text.len())?;
        self.text.push_str(text);
        Ok(())
    }

    #[inline]
    pub(crate) fn repeat(&mut self, filler: char, count: usize) -> Result<(), Limit> {
        self.grow(count)?;
        self.text.extend(std::iter::repeat_n(filler, count));
        Ok(())
    }

    /// The whole text is copied once more when it becomes a value.
    #[inline]
    fn grow(&mut self, bytes: usize) -> Result<(), Limit> {
        self.budget.bytes(bytes as u64)?;
        self.budget.scratch((self.text.len() + bytes) as u64)
    }

    /// Adds `text` in double quotes, with the escapes that JSON and YAML share. Characters that are `special` must be
    /// in the Basic Multilingual Plane, and become `\uXXXX`.
    pub(super) fn quote(&mut self, text: &str, special: fn(char) -> bool) -> Result<(), Limit> {
        self.push("\"")?;
        let mut copied = 0;
        for (at, found) in
            text.match_indices(|c| matches!(c, '"' | '\\' | '\0'..='\x1f') || special(c))
        {
            self.push(&text[copied..at])?;
            match found {
                "\"" => self.push("\\\""),
                "\\" => self.push("\\\\"),
                "\n" => self.push("\\n"),
                "\r" => self.push("\\r"),
                "\t" => self.push("\\t"),
                "\x08" => self.push("\\b"),
                "\x0c" => self.push("\\f"),
                _ => found.chars().try_for_each(|c| self.push(&format!("\\u{:04x}", u32::from(c)))),
            }?;
            copied = at + found.len();
        }
        self.push(&text[copied..])?;
        self.push("\"")
    }

    pub(super) fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    pub(super) fn finish(self) -> String {
        self.text
    }
}

impl From<Output<'_>> for Value {
    fn from(output: Output) -> Self {
        output.text.into()
    }
}
