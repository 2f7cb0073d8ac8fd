//! From a checked attribute to the field of a typed view.

use super::types::{Command, Content, Ensure, Mode, Refresh};
use crate::{Asset, Data};

/// A type that a typed view can hold. The value has passed its attribute's check, so reading cannot fail; the
/// fallbacks only keep this total.
pub(super) trait Field<'a>: Sized {
    fn read(value: Option<&'a Data>) -> Self;
}

impl<'a, T: Field<'a>> Field<'a> for Option<T> {
    #[inline]
    fn read(value: Option<&'a Data>) -> Self {
        value.map(|_| T::read(value))
    }
}

impl<'a, T: Field<'a>> Field<'a> for Vec<T> {
    fn read(value: Option<&'a Data>) -> Self {
        value.map_or(&[][..], Data::items).iter().map(|item| T::read(Some(item))).collect()
    }
}

impl<'a> Field<'a> for std::collections::BTreeMap<&'a str, &'a str> {
    fn read(value: Option<&'a Data>) -> Self {
        match value {
            Some(Data::Map(map)) => {
                map.iter().map(|(key, item)| (&**key, Field::read(Some(item)))).collect()
            }
            _ => Self::new(),
        }
    }
}

impl<'a> Field<'a> for &'a str {
    #[inline]
    fn read(value: Option<&'a Data>) -> Self {
        value.and_then(Data::as_str).unwrap_or_default()
    }
}

impl Field<'_> for bool {
    fn read(value: Option<&Data>) -> Self {
        matches!(value, Some(Data::Bool(true)))
    }
}

impl Field<'_> for i64 {
    fn read(value: Option<&Data>) -> Self {
        value.and_then(Data::as_i64).unwrap_or_default()
    }
}

impl Field<'_> for u32 {
    fn read(value: Option<&Data>) -> Self {
        i64::read(value).try_into().unwrap_or_default()
    }
}

impl Field<'_> for Mode {
    fn read(value: Option<&Data>) -> Self {
        Mode(u32::from_str_radix(Field::read(value), 8).unwrap_or_default())
    }
}

impl Field<'_> for Ensure {
    fn read(value: Option<&Data>) -> Self {
        match <&str>::read(value) {
            "absent" => Self::Absent,
            "latest" => Self::Latest,
            "purged" => Self::Purged,
            "running" => Self::Running,
            "stopped" => Self::Stopped,
            "mounted" => Self::Mounted,
            _ => Self::Present,
        }
    }
}

impl Field<'_> for Refresh {
    fn read(value: Option<&Data>) -> Self {
        if <&str>::read(value) == "reload" { Self::Reload } else { Self::Restart }
    }
}

impl<'a> Field<'a> for &'a Asset {
    fn read(value: Option<&'a Data>) -> Self {
        static EMPTY: Asset = Asset::Folder(Vec::new());
        match value {
            Some(Data::Asset(asset)) => asset,
            _ => &EMPTY,
        }
    }
}

impl<'a> Field<'a> for Command<'a> {
    fn read(value: Option<&'a Data>) -> Self {
        value.and_then(Data::as_str).map_or_else(|| Self::Argv(Field::read(value)), Self::Script)
    }
}

impl<'a> Field<'a> for Content<'a> {
    fn read(value: Option<&'a Data>) -> Self {
        value.and_then(Data::as_str).map_or_else(|| Self::Asset(Field::read(value)), Self::Text)
    }
}
