//! The patterns by which a rule lists secrets.

use rivet_config::{Error, Located};

/// A secret's name, in which `*` stands for any text within one part and a last part `**` for one
/// or more parts.
///
/// A glob library would compile an automaton for each, and a fleet may have a pattern per host.
#[derive(Debug)]
pub(crate) struct SecretPattern(String);

impl SecretPattern {
    pub(crate) fn new(written: &Located<String>) -> Result<Self, Error> {
        let fixed = if **written == "**" { "*" } else { written.trim_end_matches("/**") };
        let is_valid = is_plain(fixed)
            && !written.ends_with("**/**")
            && !fixed.contains(['?', '[', '{', '\\'])
            && fixed.split('/').all(|part| part.matches('*').count() <= 1);
        if !is_valid {
            return Err(written.error(format!("{written:?} is not a pattern of secrets")).help(
                "write a name such as \"db/password\"; a part may hold one `*`, and the last may \
                 be `**` for everything below",
            ));
        }
        Ok(Self(written.to_string()))
    }

    pub(crate) fn matches(&self, name: &str) -> bool {
        if !is_plain(name) {
            return false;
        }
        let mut parts = name.split('/');
        for pattern in self.0.split('/') {
            let Some(part) = parts.next() else { return false };
            let fits = match pattern.split_once('*') {
                Some(("", "*")) => return true,
                Some((head, tail)) => part.strip_prefix(head).is_some_and(|p| p.ends_with(tail)),
                None => part == pattern,
            };
            if !fits {
                return false;
            }
        }
        parts.next().is_none()
    }
}

/// A name may be built from facts, and `db/../root` must not pass for one under `db/`.
fn is_plain(name: &str) -> bool {
    name.split('/').all(|part| !matches!(part, "" | "." | ".."))
}
