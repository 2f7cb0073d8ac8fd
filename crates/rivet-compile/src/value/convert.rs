//! HCL's automatic conversions, and the way to and from a catalog's data.
//!
//! An error here continues a sentence about the value ("… must be a number, not a list") and never quotes it.

use std::{borrow::Cow, sync::Arc};

use rivet_catalog::Data;

use super::{Kind, List, Map, Number, Value};

impl Value {
    /// "must be `wanted`, not" what this is.
    pub(crate) fn mismatch(&self, wanted: &str) -> String {
        format!("must be {wanted}, not {}", self.describe())
    }

    /// A string, or a number or bool as one.
    #[inline]
    pub(crate) fn to_text(&self) -> Result<Cow<'_, str>, String> {
        match &self.kind {
            Kind::String(text) => Ok(Cow::Borrowed(text)),
            Kind::Number(number) => Ok(number.to_string().into()),
            Kind::Bool(value) => Ok(if *value { "true" } else { "false" }.into()),
            _ => Err(self.mismatch("a string")),
        }
    }

    /// [`to_text`](Self::to_text), shared with this value when it is a string.
    #[inline]
    pub(crate) fn to_shared_text(&self) -> Result<Arc<str>, String> {
        match &self.kind {
            Kind::String(text) => Ok(text.clone()),
            Kind::Number(Number::Int(whole)) => Ok(itoa::Buffer::new().format(*whole).into()),
            _ => self.to_text().map(Arc::from),
        }
    }

    /// A number, or a string that spells one.
    #[inline]
    pub(crate) fn to_number(&self) -> Result<Number, String> {
        match &self.kind {
            Kind::Number(number) => Ok(*number),
            Kind::String(text) => Number::parse(text)
                .ok_or_else(|| "must be a number, and this string does not spell one".into()),
            _ => Err(self.mismatch("a number")),
        }
    }

    /// A whole number that fits an `i64`.
    #[inline]
    pub(crate) fn to_int(&self) -> Result<i64, String> {
        match self.to_number()? {
            Number::Int(whole) => Ok(whole),
            Number::Float(float) if float.fract() != 0.0 => Err("must be a whole number".into()),
            _ => Err("must be a whole number that fits in 64 bits".into()),
        }
    }

    /// A bool, or a string that spells one.
    #[inline]
    pub(crate) fn to_bool(&self) -> Result<bool, String> {
        match (&self.kind, self.as_str()) {
            (Kind::Bool(value), _) => Ok(*value),
            (_, Some("true" | "1")) => Ok(true),
            (_, Some("false" | "0")) => Ok(false),
            (_, Some(_)) => {
                Err("must be a bool, and this string is neither \"true\" nor \"false\"".into())
            }
            _ => Err(self.mismatch("a bool")),
        }
    }

    pub(crate) fn to_list(&self) -> Result<&List, String> {
        self.as_list().ok_or_else(|| self.mismatch("a list"))
    }

    pub(crate) fn to_map(&self) -> Result<&Map, String> {
        self.as_map().ok_or_else(|| self.mismatch("a map"))
    }

    /// As a catalog holds it, without marks.
    pub(crate) fn into_data(self) -> Result<Data, String> {
        Ok(match self.kind {
            Kind::Null => Data::Null,
            Kind::Bool(value) => Data::Bool(value),
            Kind::Number(Number::Int(value)) => Data::Number(value.into()),
            Kind::Number(Number::Big(value)) => Data::Number(value.into()),
            Kind::Number(Number::Float(value)) => {
                serde_json::Number::from_f64(value).map_or(Data::Null, Data::Number)
            }
            Kind::String(text) => Data::Text(text),
            Kind::List(items) => {
                Data::List(items.iter().cloned().map(Self::into_data).collect::<Result<_, _>>()?)
            }
            Kind::Map(map) => {
                let entries =
                    map.iter().map(|(key, value)| Ok((key.clone(), value.clone().into_data()?)));
                Data::Map(Arc::new(entries.collect::<Result<_, String>>()?))
            }
            Kind::Asset(asset) => Data::Asset(asset),
            Kind::Reference(_) => {
                return Err(format!(
                    "cannot hold {} itself; read one of its attributes, such as `.name`",
                    self.describe()
                ));
            }
        })
    }
}

impl From<&Data> for Value {
    fn from(data: &Data) -> Self {
        match data {
            Data::Null => Self::NULL,
            Data::Bool(value) => (*value).into(),
            Data::Number(number) => Self::from(&serde_json::Value::Number(number.clone())),
            Data::Text(text) => text.clone().into(),
            Data::List(items) => items.iter().map(Self::from).collect::<List>().into(),
            Data::Map(map) => Map::from_sorted(
                map.iter().map(|(key, value)| (key.clone(), value.into())).collect(),
            )
            .into(),
            Data::Asset(asset) => Self::new(Kind::Asset(asset.clone())),
        }
    }
}
