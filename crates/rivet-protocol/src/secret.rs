//! Bearer secrets that print as a placeholder.

use std::fmt;

use serde::{Deserialize, Serialize};

macro_rules! secret {
    ($(#[$doc:meta])* $name:ident, $placeholder:literal) => {
        $(#[$doc])*
        ///
        /// `Debug` and `Display` hide it. Serializing reveals it, since it has to cross the wire.
        #[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(String);

        impl $name {
            /// Wraps the secret text.
            pub fn new(secret: impl Into<String>) -> Self {
                Self(secret.into())
            }

            /// The secret itself, which must reach no log, error or file.
            pub fn expose(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str($placeholder)
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }
    };
}

secret!(
    /// A credential sent as `Authorization: Bearer`.
    Token,
    "(redacted token)"
);
secret!(
    /// Lets the node that was given a catalog fetch that catalog's assets.
    Ticket,
    "(redacted ticket)"
);
secret!(
    /// A URL whose query lets anyone who holds it download one object.
    SignedUrl,
    "(redacted URL)"
);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_print_as_placeholders_and_serialize_whole() {
        let all = (Token::new("a1"), Ticket::new("b2"), SignedUrl::new("c3"));
        assert_eq!(format!("{all:?}"), "((redacted token), (redacted ticket), (redacted URL))");
        assert_eq!(all.0.to_string(), "(redacted token)");
        assert_eq!(serde_json::to_string(&all).unwrap(), r#"["a1","b2","c3"]"#);
    }
}
