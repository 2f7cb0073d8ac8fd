//! What the language's functions say of themselves, for the manual and for editors.

use crate::{eval::SITE_FUNCTIONS, functions::GROUPS};

/// The description of one function.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct FunctionReference {
    /// The heading that it is listed under.
    pub group: &'static str,
    /// Its name.
    pub name: &'static str,
    /// As in `lookup(map, key, default?)`: `?` marks an optional parameter, and `...` any number of them.
    pub signature: String,
    /// What it gives, in Markdown.
    pub summary: &'static str,
    /// A call that needs no site, if it can have one.
    pub example: Option<&'static str>,
}

/// Every built-in function, group by group.
pub fn function_reference() -> impl Iterator<Item = FunctionReference> {
    let of_site = SITE_FUNCTIONS.iter().map(|function| FunctionReference {
        group: "The site, secrets and errors",
        name: function.name,
        signature: format!(
            "{}({}{})",
            function.name,
            function.parameters,
            if function.arity.0 + 1 == function.arity.1 { "?" } else { "" }
        ),
        summary: function.summary,
        example: None,
    });
    let pure = GROUPS.iter().flat_map(|&(group, tables)| {
        tables.iter().copied().flatten().map(move |function| FunctionReference {
            group,
            name: function.name,
            signature: function.signature.into(),
            summary: function.summary,
            example: Some(function.example),
        })
    });
    of_site.chain(pure)
}
