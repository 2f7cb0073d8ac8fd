//! The description of resource types: their attributes, defaults, identities and checks.

mod field;
mod identity;
mod kind;
mod rules;
mod syntax;
pub mod types;

pub use identity::{Identity, IdentityRule};
pub use kind::Kind;
pub use syntax::{PATH_MAX, Syntax, is_relative_path, normalize_path};

use crate::{Attributes, Spec, plugin::PluginType};

/// One resource type.
#[derive(Debug)]
pub struct Schema {
    /// The block's name, such as `file`.
    pub name: &'static str,
    /// What it manages, in Markdown.
    pub doc: &'static str,
    /// When two declarations are of one thing.
    pub identity: IdentityRule,
    /// Its attributes; at most 32.
    pub attributes: &'static [Attribute],
    /// Where it comes from, unless it is built in.
    pub plugin: Option<&'static PluginType>,
    pub(crate) view: for<'a> fn(&'a Attributes) -> Spec<'a>,
}

/// One attribute of a resource type.
#[derive(Debug)]
pub struct Attribute {
    /// Its name.
    pub name: &'static str,
    /// What it means, in Markdown.
    pub doc: &'static str,
    /// The values that it takes.
    pub kind: Kind,
    /// Whether a declaration must have it. `name` is filled in from the block before this is judged.
    pub required: bool,
    /// Whether it is content, which may be sensitive. Any other attribute appears in plans, logs or command lines.
    pub content: bool,
    /// Whether it is sensitive whatever its value came from.
    pub always_sensitive: bool,
    /// The Rust expression for its default; see [`Attribute::default`].
    pub(crate) default: Option<&'static str>,
}

/// A rule that a resource's attributes break together.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Violation {
    /// The attribute to point at, if one is declared.
    pub attribute: Option<&'static str>,
    /// What is wrong. It never quotes a value.
    pub message: String,
}

impl Schema {
    /// Every built-in type.
    pub fn all() -> &'static [&'static Schema] {
        types::ALL
    }

    /// The built-in type called `name`.
    pub fn named(name: &str) -> Option<&'static Schema> {
        Self::all().iter().copied().find(|schema| schema.name == name)
    }

    /// The place of the attribute `name` in [`attributes`](Self::attributes).
    #[inline]
    pub fn position(&self, name: &str) -> Option<usize> {
        self.attributes.iter().position(|attribute| attribute.name == name)
    }

    /// The [`Identity::space`] of its resources.
    #[inline]
    pub fn identity_space(&self) -> &'static str {
        if self.identity == IdentityRule::SharedPath { "path" } else { self.name }
    }

    /// That the required attribute at `position` is left out.
    pub fn missing(&self, position: usize) -> Violation {
        let message = format!("a `{}` needs `{}`", self.name, self.attributes[position].name);
        Violation { attribute: None, message }
    }

    /// Checks what no single attribute can tell: that the required ones are there, and that they fit together.
    pub fn check(&self, attributes: &Attributes) -> Result<(), Violation> {
        for (position, attribute) in self.attributes.iter().enumerate() {
            if attribute.required && attributes.get(position).is_none() {
                return Err(self.missing(position));
            }
        }
        rules::check((self.view)(attributes))
    }
}

impl PartialEq for Schema {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Attribute {
    /// An optional attribute that is not content, with no default and no documentation.
    pub(crate) const fn bare(name: &'static str, kind: Kind) -> Self {
        Self {
            name,
            doc: "",
            kind,
            required: false,
            content: false,
            always_sensitive: false,
            default: None,
        }
    }

    /// Its default as it would be written in HCL, if leaving it out means a value.
    pub fn default(&self) -> Option<String> {
        let rust = self.default?;
        Some(match rust.rsplit_once("::") {
            Some((_, variant)) => format!("{:?}", variant.trim().to_lowercase()),
            None => rust.trim_start_matches("vec!").trim().to_owned(),
        })
    }
}
