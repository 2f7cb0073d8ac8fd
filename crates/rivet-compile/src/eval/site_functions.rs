//! The functions that need the site or the compile in progress.

use rivet_catalog::Data;
use rivet_diagnostic::Diagnostic;

use super::{Error, Evaluator, Outcome, Wanted, call::Arguments, error::shown};
use crate::value::{Marks, Reference, Value};

pub(crate) struct SiteFunction {
    pub(crate) name: &'static str,
    pub(crate) arity: (usize, usize),
    /// Whether a call with constant arguments is a constant.
    pub(crate) constant: bool,
    /// Its parameters, for the reference.
    pub(crate) parameters: &'static str,
    /// What it gives, in Markdown.
    pub(crate) summary: &'static str,
    pub(super) call: fn(&mut Evaluator<'_>, &Arguments<'_>) -> Outcome,
}

pub(crate) static SITE_FUNCTIONS: &[SiteFunction] = &[
    SiteFunction {
        name: "file",
        arity: (1, 1),
        constant: true,
        parameters: "path",
        summary: "The text of a file of the site, byte for byte.",
        call: |evaluator, arguments| evaluator.file(arguments),
    },
    SiteFunction {
        name: "fileexists",
        arity: (1, 1),
        constant: true,
        parameters: "path",
        summary: "Whether the site has this file.",
        call: |evaluator, arguments| evaluator.fileexists(arguments),
    },
    SiteFunction {
        name: "fileset",
        arity: (2, 2),
        constant: true,
        parameters: "folder, glob",
        summary: "The sorted paths, relative to `folder`, of its files that match. `*` stops at a `/`, and `**` does not.",
        call: |evaluator, arguments| evaluator.fileset(arguments),
    },
    SiteFunction {
        name: "templatefile",
        arity: (1, 2),
        constant: false,
        parameters: "path, vars",
        summary: "A file of the site rendered as a template, which sees the map `vars`, `facts`, `trusted`, `environment` and every function.",
        call: |evaluator, arguments| evaluator.templatefile(arguments),
    },
    SiteFunction {
        name: "asset",
        arity: (1, 1),
        constant: true,
        parameters: "path",
        summary: "A file or folder of the site, of any size and kind, for `source`. It travels beside the catalog, named by its SHA-256.",
        call: |evaluator, arguments| evaluator.asset(arguments),
    },
    SiteFunction {
        name: "external_asset",
        arity: (2, 2),
        constant: true,
        parameters: "uri, sha256",
        summary: "An `s3://`, `gs://` or `https://` object outside the release, for `source`. The host fetches it with its own credentials.",
        call: |evaluator, arguments| evaluator.external_asset(arguments),
    },
    SiteFunction {
        name: "hierarchy",
        arity: (1, 2),
        constant: false,
        parameters: "paths, options",
        summary: "The YAML or JSON files among `paths` that exist, merged as `deepmerge` does, later ones winning. In the optional map `options`, `required` lists the paths that must exist and `union` the dotted keys whose lists add up.",
        call: |evaluator, arguments| evaluator.hierarchy(arguments),
    },
    SiteFunction {
        name: "secret",
        arity: (1, 1),
        constant: false,
        parameters: "name",
        summary: "A sensitive string from the secrets folder, which is no part of the release.",
        call: |evaluator, arguments| evaluator.secret(arguments),
    },
    SiteFunction {
        name: "resource",
        arity: (2, 2),
        constant: false,
        parameters: "type, identity",
        summary: "The resource with this name or path, wherever in the site it is declared, for an edge. It is an error if nothing declares it.",
        call: resource,
    },
    SiteFunction {
        name: "sensitive",
        arity: (1, 1),
        constant: true,
        parameters: "value",
        summary: "`value`, kept with all that is computed from it out of every diff, log, report and error.",
        call: |_, arguments| Ok(arguments.values[0].clone().marked(Marks::SENSITIVE)),
    },
    SiteFunction {
        name: "nonsensitive",
        arity: (1, 1),
        constant: true,
        parameters: "value",
        summary: "`value`, with nothing in it sensitive.",
        call: |evaluator, arguments| {
            evaluator.budget.elements(arguments.values[0].weight() / 32)?;
            Ok(arguments.values[0].expose())
        },
    },
    SiteFunction {
        name: "issensitive",
        arity: (1, 1),
        constant: true,
        parameters: "value",
        summary: "Whether `value`, or anything in it, is sensitive.",
        call: |_, arguments| Ok(arguments.values[0].is_sensitive().into()),
    },
    SiteFunction {
        name: "fail",
        arity: (1, 1),
        constant: false,
        parameters: "message",
        summary: "Stops the compile with this message, which the host is shown too. `try` does not catch it.",
        call: |_, arguments| {
            Err(Error::Fatal(Diagnostic::error(
                "fail",
                message(&arguments.values[0]).map_err(arguments.wrong(0))?,
            )))
        },
    },
    // Lowering turns a call of these two into an operation of its own, since their arguments may fail.
    SiteFunction {
        name: "try",
        arity: (1, usize::MAX),
        constant: true,
        parameters: "expressions...",
        summary: "The value of the first expression that does not fail.",
        call: |_, arguments| Ok(arguments.values[0].clone()),
    },
    SiteFunction {
        name: "can",
        arity: (1, 1),
        constant: true,
        parameters: "expression",
        summary: "Whether the expression does not fail.",
        call: |_, _| Ok(true.into()),
    },
];

/// A site's own words for an error.
pub(super) fn message(value: &Value) -> Result<String, String> {
    const LONGEST: usize = 4096;
    let text = value.to_text()?;
    Ok(if value.is_sensitive() {
        "(the message is sensitive)"
    } else {
        text[..text.floor_char_boundary(LONGEST)].trim()
    }
    .into())
}

fn resource(evaluator: &mut Evaluator<'_>, arguments: &Arguments<'_>) -> Outcome {
    if let Some(index) = arguments.values.iter().position(Value::is_sensitive) {
        return Err(arguments.wrong(index)("cannot be sensitive".into()));
    }
    let name = arguments.values[0].to_text().map_err(arguments.wrong(0))?;
    let required = evaluator.site.required();
    let schema = required.schema(&name).ok_or_else(|| {
        let unknown = Diagnostic::error(
            "invalid-argument",
            format!("there is no resource type {}", shown(&arguments.values[0])),
        );
        unknown
            .at(arguments.expr(0).span.clone())
            .suggest(&name, required.schemas().map(|schema| schema.name))
    })?;
    if !schema.identity.is_simple() {
        return Err(arguments.wrong(0)(format!(
            "cannot be `{name}`, which no single name or path identifies; pass the resource through an output"
        )));
    }
    evaluator.budget.elements(arguments.values[1].weight() / 16)?;
    let key = arguments.values[1]
        .to_shared_text()
        .map(Data::Text)
        .and_then(|key| schema.attributes[0].kind.admit(key));
    let key = key.map_err(arguments.wrong(1))?.as_str().unwrap_or_default().into();
    evaluator.budget.elements(4)?;
    evaluator.identities.push(Wanted {
        schema,
        key,
        span: arguments.span.clone(),
        scope: arguments.frame.scope,
        optional: false,
    });
    Ok(Reference::Identity(evaluator.identities.len() as u32 - 1).into())
}
