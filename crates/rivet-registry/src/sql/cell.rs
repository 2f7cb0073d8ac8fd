//! Values on their way to and from a database.

use std::time::Duration;

use jiff::Timestamp;
use rivet_catalog::{Digest, Environment};
use rivet_identity::store::KeyFingerprint;
use rivet_identity::{Claims, UnixTime};
use rivet_protocol::JoinKey;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Result, StoreError};

#[derive(Clone, Debug)]
pub(crate) enum Cell {
    Null,
    Integer(i64),
    Text(String),
    Bytes(Vec<u8>),
}

impl Cell {
    /// JSON escapes the NUL that PostgreSQL's text cannot hold, so all that a host wrote is stored so.
    pub(crate) fn json(value: &impl Serialize) -> Self {
        Self::Text(serde_json::to_string(value).expect("stored types serialize"))
    }
}

/// A result's columns, taken from left to right.
pub(crate) struct Row(std::vec::IntoIter<Cell>);

impl Row {
    pub(super) fn new(cells: Vec<Cell>) -> Self {
        Self(cells.into_iter())
    }

    pub(crate) fn take<T: FromCell>(&mut self) -> Result<T> {
        self.0.next().and_then(T::from_cell).ok_or_else(damaged::<T>)
    }

    pub(crate) fn json<T: DeserializeOwned>(&mut self) -> Result<T> {
        let text = self.take::<Option<String>>()?;
        serde_json::from_str(text.as_deref().unwrap_or("null")).map_err(|_| damaged::<T>())
    }
}

fn damaged<T>() -> StoreError {
    StoreError(format!("a stored value is not a {}", std::any::type_name::<T>()))
}

pub(crate) trait FromCell: Sized {
    fn from_cell(cell: Cell) -> Option<Self>;
}

/// Declares, for each type, the kind of cell that holds it and the way there and back.
macro_rules! stored {
    ($($type:ty as $kind:ident: |$value:ident| $to:expr, |$stored:ident| $from:expr;)*) => {$(
        impl From<$type> for Cell {
            fn from($value: $type) -> Self {
                Self::$kind($to)
            }
        }

        impl FromCell for $type {
            fn from_cell(cell: Cell) -> Option<Self> {
                let Cell::$kind($stored) = cell else { return None };
                $from
            }
        }
    )*};
}

stored! {
    i64 as Integer: |number| number, |number| Some(number);
    u32 as Integer: |number| number.into(), |number| number.try_into().ok();
    u64 as Integer: |number| number.try_into().unwrap_or(i64::MAX), |number| number.try_into().ok();
    bool as Integer: |flag| flag.into(), |number| Some(number != 0);
    UnixTime as Integer: |time| time.as_secs().try_into().unwrap_or(i64::MAX),
        |seconds| Some(UnixTime::since_unix_epoch(Duration::from_secs(seconds.try_into().ok()?)));
    Timestamp as Integer: |time| time.as_millisecond(), |it| Timestamp::from_millisecond(it).ok();
    String as Text: |text| text, |text| Some(text);
    Digest as Text: |digest| digest.to_string(), |text| text.parse().ok();
    Environment as Text: |name| name.to_string(), |text| text.parse().ok();
    Vec<u8> as Bytes: |bytes| bytes, |bytes| Some(bytes);
    KeyFingerprint as Bytes: |key| key.0.into(), |bytes| bytes.try_into().ok().map(KeyFingerprint);
    JoinKey as Bytes: |key| key.0.into(), |bytes| bytes.try_into().ok().map(JoinKey);
}

impl From<&str> for Cell {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl From<&Claims> for Cell {
    fn from(claims: &Claims) -> Self {
        Self::json(claims)
    }
}

impl<T: Into<Self>> From<Option<T>> for Cell {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

impl<T: FromCell> FromCell for Option<T> {
    fn from_cell(cell: Cell) -> Option<Self> {
        match cell {
            Cell::Null => Some(None),
            cell => T::from_cell(cell).map(Some),
        }
    }
}
