//! Where a value came from, as far as that restricts its use.

use std::ops::{BitOr, BitOrAssign};

/// A set of marks. They pass to whatever is computed from the value that has them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub(crate) struct Marks(u8);

impl Marks {
    pub(crate) const NONE: Self = Self(0);
    /// It must reach no output.
    pub(crate) const SENSITIVE: Self = Self(1);
    /// Some of its text came from a fact.
    pub(crate) const FACT: Self = Self(2);
    /// A `/` or a glob character in it may have come from a fact, so it cannot be a path.
    pub(crate) const HOST_SYNTAX: Self = Self(4);
    /// The marks of a fact itself.
    pub(crate) const HOST: Self = Self(Self::FACT.0 | Self::HOST_SYNTAX.0);

    /// Whether it has any of `marks`.
    #[inline]
    pub(crate) fn has(self, marks: Self) -> bool {
        self.0 & marks.0 != 0
    }

    #[inline]
    #[must_use]
    pub(crate) fn without(self, marks: Self) -> Self {
        Self(self.0 & !marks.0)
    }

    /// What passes from a value that only chose among others, as a condition or a key does.
    #[inline]
    #[must_use]
    pub(crate) fn of_choice(self) -> Self {
        Self(self.0 & Self::SENSITIVE.0)
    }

    /// What passes from `text` into a longer string: a fact with no `/` in it cannot have supplied one.
    #[inline]
    #[must_use]
    pub(crate) fn of_text(self, text: &str) -> Self {
        /// Nothing longer is one name, and to read a long fact each time that it is used would take long.
        const LONGEST_NAME: usize = 255;
        let harmless = self.has(Self::HOST_SYNTAX)
            && text.len() <= LONGEST_NAME
            && !text
                .bytes()
                .any(|byte| matches!(byte, b'/' | b'*' | b'?' | b'[' | b']' | b'{' | b'}' | b'\\'));
        if harmless { self.without(Self::HOST_SYNTAX) } else { self }
    }

    /// What passes through a decoder, which can turn any text into a `/`.
    #[must_use]
    pub(crate) fn of_decoded(self) -> Self {
        if self.has(Self::FACT) { self | Self::HOST_SYNTAX } else { self }
    }
}

impl BitOr for Marks {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for Marks {
    #[inline]
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}
