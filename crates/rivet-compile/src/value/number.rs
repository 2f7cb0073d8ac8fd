//! Numbers: integers that are exact across `i64` and `u64`, and finite floats for all else.

use std::{
    cmp::Ordering,
    fmt,
    hash::{Hash, Hasher},
};

/// A number in its one canonical form: a whole number in range is never a `Float`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Number {
    Int(i64),
    /// Above `i64::MAX`.
    Big(u64),
    Float(f64),
}

impl Number {
    /// `None` for an infinity or NaN.
    pub(crate) fn from_f64(value: f64) -> Option<Self> {
        if value.fract() == 0.0 && (i64::MIN as f64..u64::MAX as f64).contains(&value) {
            return Some(Self::from_i128(value as i128));
        }
        value.is_finite().then_some(Self::Float(value))
    }

    /// Rounds to a float outside the exact range.
    #[inline]
    pub(crate) fn from_i128(value: i128) -> Self {
        match (i64::try_from(value), u64::try_from(value)) {
            (Ok(small), _) => Self::Int(small),
            (_, Ok(big)) => Self::Big(big),
            // Just under the range, rounding lands on its edge.
            _ if value as f64 == i64::MIN as f64 => Self::Int(i64::MIN),
            _ => Self::Float(value as f64),
        }
    }

    /// Reads decimal text, as the conversion of a string does.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        // Any float can be written out in full in this many bytes, and conversions are not charged by length.
        const LONGEST: usize = 1100;
        if text.len() > LONGEST {
            return None;
        }
        text.parse().map(Self::from_i128).ok().or_else(|| Self::from_f64(text.parse().ok()?))
    }

    /// The exact integer, if this is one.
    #[inline]
    pub(crate) fn as_i128(self) -> Option<i128> {
        match self {
            Self::Int(value) => Some(value.into()),
            Self::Big(value) => Some(value.into()),
            Self::Float(_) => None,
        }
    }

    #[inline]
    pub(crate) fn as_f64(self) -> f64 {
        match self {
            Self::Int(value) => value as f64,
            Self::Big(value) => value as f64,
            Self::Float(value) => value,
        }
    }

    /// `None` if the result is too large.
    pub(crate) fn checked_add(self, other: Self) -> Option<Self> {
        self.combine(other, i128::checked_add, |a, b| a + b)
    }

    /// `None` if the result is too large.
    pub(crate) fn checked_sub(self, other: Self) -> Option<Self> {
        self.combine(other, i128::checked_sub, |a, b| a - b)
    }

    /// `None` if the result is too large.
    pub(crate) fn checked_mul(self, other: Self) -> Option<Self> {
        self.combine(other, i128::checked_mul, |a, b| a * b)
    }

    /// `None` if `other` is zero or the result is too large.
    pub(crate) fn checked_div(self, other: Self) -> Option<Self> {
        self.combine(other, |a, b| (a.checked_rem(b)? == 0).then(|| a / b), |a, b| a / b)
    }

    /// With the sign of `self`. `None` if `other` is zero.
    pub(crate) fn checked_rem(self, other: Self) -> Option<Self> {
        self.combine(other, i128::checked_rem, |a, b| a % b)
    }

    #[inline]
    fn combine(
        self,
        other: Self,
        exact: impl Fn(i128, i128) -> Option<i128>,
        rounded: impl Fn(f64, f64) -> f64,
    ) -> Option<Self> {
        let whole = self.as_i128().zip(other.as_i128()).and_then(|(a, b)| exact(a, b));
        whole
            .map(Self::from_i128)
            .or_else(|| Self::from_f64(rounded(self.as_f64(), other.as_f64())))
    }

    /// Appends the decimal form, which never has an exponent.
    #[inline]
    pub(crate) fn write(self, out: &mut String) {
        match self {
            Self::Int(value) => out.push_str(itoa::Buffer::new().format(value)),
            other => out.push_str(&other.to_string()),
        }
    }
}

impl std::ops::Neg for Number {
    type Output = Self;

    fn neg(self) -> Self {
        match self.as_i128() {
            Some(whole) => Self::from_i128(-whole),
            None => Self::from_f64(-self.as_f64()).unwrap_or(self),
        }
    }
}

impl Eq for Number {}

impl Ord for Number {
    fn cmp(&self, other: &Self) -> Ordering {
        match (self.as_i128(), other.as_i128()) {
            (Some(a), Some(b)) => a.cmp(&b),
            // An integer rounds to a float's value only at 2^64, where the float is the greater.
            (a, b) => self.as_f64().total_cmp(&other.as_f64()).then(b.is_some().cmp(&a.is_some())),
        }
    }
}

impl PartialOrd for Number {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for Number {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.as_i128().unwrap_or_else(|| self.as_f64().to_bits().into()).hash(state);
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(value) => value.fmt(f),
            Self::Big(value) => value.fmt(f),
            Self::Float(value) => value.fmt(f),
        }
    }
}

impl From<i64> for Number {
    fn from(value: i64) -> Self {
        Self::Int(value)
    }
}

impl From<u64> for Number {
    fn from(value: u64) -> Self {
        Self::from_i128(value.into())
    }
}

impl From<usize> for Number {
    fn from(value: usize) -> Self {
        (value as u64).into()
    }
}
