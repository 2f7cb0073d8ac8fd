//! When two declarations are of one thing.

use std::{fmt, sync::Arc};

use crate::{Attributes, Data};

/// The thing on a host that a resource manages.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Identity {
    /// `path` for files, directories and links, which compete for the same paths; otherwise the type's name.
    pub space: &'static str,
    /// The name or path. The parts of a compound identity are joined by a newline, which none of them can hold.
    pub key: Arc<str>,
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {:?}", self.space, self.key)
    }
}

/// How a type's [`Identity`] follows from its attributes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum IdentityRule {
    /// The first attribute, `path`, in the space that files, directories and links share.
    SharedPath,
    /// The first attribute, among resources of this type.
    First,
    /// `path`, and `match` or else the line itself.
    Line,
    /// `path` and `marker`.
    Block,
    /// `user`, and the key's type and blob.
    SshKey,
    /// None: declarations merge only when one block yields them with equal attributes.
    Origin,
}

impl IdentityRule {
    /// Whether one string, a name or a path, is the whole identity.
    pub fn is_simple(self) -> bool {
        matches!(self, Self::SharedPath | Self::First)
    }

    pub(crate) fn of(self, attributes: &Attributes) -> Option<Identity> {
        let Some(Data::Text(first)) = attributes.get(0) else { return None };
        let text = |name| attributes.named(name).and_then(Data::as_str);
        let key = match self {
            Self::Origin => return None,
            Self::SharedPath | Self::First => first.clone(),
            Self::Line => match text("match") {
                Some(pattern) => format!("{first}\nmatch\n{pattern}").into(),
                None => format!("{first}\nline\n{}", text("line")?).into(),
            },
            Self::Block => format!("{first}\n{}", text("marker")?).into(),
            Self::SshKey => {
                let mut words = text("key")?.split_ascii_whitespace();
                format!("{first}\n{}\n{}", words.next()?, words.next()?).into()
            }
        };
        Some(Identity { space: attributes.schema().identity_space(), key })
    }
}
