//! The values that an attribute takes.

use std::{collections::BTreeMap, sync::Arc};

use super::{Syntax, is_relative_path};
use crate::{Asset, Data, plugin};

/// The type of an attribute.
#[derive(Debug, Clone, Copy)]
pub enum Kind {
    /// A bool.
    Bool,
    /// A whole number in this inclusive range.
    Int(i64, i64),
    /// A string of this form.
    Text(Syntax),
    /// One of these strings.
    OneOf(&'static [&'static str]),
    /// A quoted octal mode.
    Mode,
    /// A list of this kind.
    List(&'static Kind),
    /// A list of this kind in which order and repeats mean nothing.
    Set(&'static Kind),
    /// Mount options: a list of words, or one word with commas.
    Options,
    /// Environment variables, with values of this form.
    Env(Syntax),
    /// A program and its arguments.
    Argv,
    /// A program and its arguments, or a shell script.
    ArgvOrScript,
    /// An asset that is one file.
    FileAsset,
    /// An asset that is a folder.
    FolderAsset,
    /// A string, or an asset that is one file.
    TextOrAsset,
    /// What a plugin's definition says.
    Plugin(plugin::Type),
}

impl Kind {
    /// What it takes, for the reference and for messages.
    pub fn describe(&self) -> String {
        match self {
            Self::Bool => "`true` or `false`".into(),
            Self::Int(least, most) => format!("a whole number from {least} to {most}"),
            Self::Text(syntax) => syntax.describe().into(),
            Self::OneOf(words) => format!(
                "one of {}",
                words.iter().map(|word| format!("`\"{word}\"`")).collect::<Vec<_>>().join(", ")
            ),
            Self::Mode => "a quoted octal mode such as `\"0644\"`".into(),
            Self::List(item) | Self::Set(item) => {
                format!("a list, each element {}", item.describe())
            }
            Self::Options => "a list of options, or one string with commas between them".into(),
            Self::Env(_) => "a map of environment variables to strings".into(),
            Self::Argv => "a list of a program and its arguments".into(),
            Self::ArgvOrScript => {
                "a list of a program and its arguments, or a shell script as a string".into()
            }
            Self::FileAsset => "a file from `asset()` or `external_asset()`".into(),
            Self::Plugin(kind) => kind.describe().into(),
            Self::FolderAsset => "a folder from `asset()`".into(),
            Self::TextOrAsset => "a string, or a file from `asset()` or `external_asset()`".into(),
        }
    }

    /// Converts `value` as HCL would, checks it and returns its canonical form.
    ///
    /// The error continues a sentence that starts with the attribute's name, and never quotes the value.
    pub fn admit(&self, value: Data) -> Result<Data, String> {
        let expected = || format!("must be {}", self.describe());
        match (self, value) {
            (Self::Text(syntax), Data::Text(text)) => syntax.admit(text).map(Data::Text),
            (Self::Text(_), Data::Number(number)) => self.admit(number.to_string().as_str().into()),
            (Self::Text(_), Data::Bool(value)) => {
                self.admit(if value { "true" } else { "false" }.into())
            }
            (Self::Plugin(_), Data::Null) => Err("cannot be null".into()),
            (Self::Plugin(kind), value) => kind.admit(value),
            (Self::Bool, value @ Data::Bool(_)) => Ok(value),
            (Self::Bool, Data::Text(text)) => text.parse().map(Data::Bool).map_err(|_| expected()),
            (Self::Int(least, most), value @ (Data::Number(_) | Data::Text(_))) => {
                let number = value.as_i64().or_else(|| value.as_str()?.parse().ok());
                number
                    .filter(|it| (least..=most).contains(&it))
                    .map(|it| Data::Number(it.into()))
                    .ok_or_else(expected)
            }
            (Self::OneOf(words), Data::Text(text)) => {
                words.contains(&&*text).then_some(Data::Text(text)).ok_or_else(expected)
            }
            (Self::Mode, Data::Text(text)) => match text.as_bytes() {
                digits if !digits.iter().all(|digit| (b'0'..=b'7').contains(digit)) => {
                    Err(expected())
                }
                [_, _, _, _] => Ok(Data::Text(text)),
                [_, _, _] => Ok(format!("0{text}").as_str().into()),
                [b'0', _, _, _, _] => Ok(text[1..].into()),
                _ => Err(expected()),
            },
            (Self::List(kind), Data::List(items)) => {
                kind.admit_each(&items).map(|items| Data::List(items.into()))
            }
            (Self::Set(kind), Data::List(items)) => {
                let mut items = kind.admit_each(&items)?;
                items.sort_by(|a, b| (a.as_i64(), a.as_str()).cmp(&(b.as_i64(), b.as_str())));
                items.dedup();
                Ok(Data::List(items.into()))
            }
            (Self::Options, value @ Data::Text(_)) => self.admit(Data::List([value].into())),
            (Self::Options, value @ Data::List(_)) => {
                Self::List(&Self::Text(Syntax::Word)).admit(value)
            }
            (Self::Env(syntax), Data::Map(variables)) => admit_env(*syntax, &variables),
            (Self::Argv | Self::ArgvOrScript, Data::List(items)) => {
                let words = Self::Text(Syntax::Argument).admit_each(&items)?;
                match words.first().and_then(Data::as_str) {
                    None | Some("") => Err("must start with the program to run".into()),
                    Some(_) => Ok(Data::List(words.into())),
                }
            }
            (Self::ArgvOrScript, Data::Text(script)) => {
                Syntax::Argument.admit(script).map(Data::Text)
            }
            (Self::TextOrAsset, value @ Data::Text(_)) => Ok(value),
            (Self::FileAsset | Self::FolderAsset | Self::TextOrAsset, Data::Asset(asset)) => {
                match (self, &*asset) {
                    (Self::FolderAsset, Asset::Folder(entries))
                        if entries.iter().all(|it| is_relative_path(&it.path)) =>
                    {
                        Ok(Data::Asset(asset))
                    }
                    (Self::FolderAsset, _) | (_, Asset::Folder(_)) => Err(expected()),
                    _ => Ok(Data::Asset(asset)),
                }
            }
            // This is how an asset arrives in a catalog's JSON.
            (Self::FileAsset | Self::FolderAsset | Self::TextOrAsset, value @ Data::Map(_)) => {
                let asset = serde_json::to_value(value)
                    .and_then(serde_json::from_value)
                    .map_err(|_| expected())?;
                self.admit(Data::Asset(Arc::new(asset)))
            }
            (_, other) => Err(format!("{}, not {}", expected(), other.describe())),
        }
    }

    fn admit_each(&self, items: &[Data]) -> Result<Vec<Data>, String> {
        let admit = |(index, item): (usize, &Data)| {
            self.admit(item.clone())
                .map_err(|reason| format!("has an element, at index {index}, that {reason}"))
        };
        items.iter().enumerate().map(admit).collect()
    }
}

fn admit_env(syntax: Syntax, variables: &BTreeMap<Arc<str>, Data>) -> Result<Data, String> {
    let admit = |(name, value): (&Arc<str>, &Data)| {
        let name = Syntax::Variable
            .admit(name.clone())
            .map_err(|reason| format!("has a key that {reason}"))?;
        Ok((
            name,
            Kind::Text(syntax)
                .admit(value.clone())
                .map_err(|reason| format!("has a value that {reason}"))?,
        ))
    };
    let set = variables.iter().filter(|(_, value)| **value != Data::Null);
    set.map(admit).collect::<Result<_, String>>().map(|map| Data::Map(Arc::new(map)))
}
