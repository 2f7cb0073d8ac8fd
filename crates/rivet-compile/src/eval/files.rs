//! Paths in a site, and the functions that read its files.

use std::borrow::Cow;

use rivet_catalog::{Asset, schema::is_relative_path};
use rivet_diagnostic::{Diagnostic, Span};

use super::{Error, Evaluator, Outcome, call::Arguments, error::shown};
use crate::{
    site::Site,
    value::{Marks, Value},
};

/// The text of a path, refused if a host had a hand in its structure.
pub(super) fn path_text(path: &Value) -> Result<Cow<'_, str>, Diagnostic> {
    const LONGEST: usize = 4096;
    let refuse = |message: String| Diagnostic::error("invalid-path", message);
    let text = path.to_text().map_err(|problem| refuse(format!("a path {problem}")))?;
    if text.len() > LONGEST {
        return Err(refuse(format!("a path can be at most {LONGEST} bytes long")));
    }
    if path.deep_marks().has(Marks::HOST_SYNTAX) {
        let error = refuse("a fact put a `/` or a glob character into this path".into());
        return Err(error
            .note("hosts control their facts, so a fact can stand for only a part of one name, of up to 255 bytes"));
    }
    if text.contains("..") && text.split('/').any(|segment| segment == "..") {
        return Err(refuse("a path cannot have a `..` segment".into())
            .help("start it with `/` to name a file from the site's root"));
    }
    Ok(text)
}

/// `path`, written in the module at `folder`, from the site's root.
pub(super) fn resolve(folder: &str, path: &Value) -> Result<String, Diagnostic> {
    let text = path_text(path)?;
    let mut resolved = String::with_capacity(folder.len() + text.len() + 1);
    if !text.starts_with('/') {
        resolved.push_str(folder);
    }
    for segment in text.split('/').filter(|segment| !matches!(*segment, "" | ".")) {
        if !resolved.is_empty() {
            resolved.push('/');
        }
        resolved.push_str(segment);
    }
    Ok(resolved)
}

/// The position of the file at `path` among the site's.
pub(crate) fn find_file(site: &Site, folder: &str, path: &Value) -> Result<usize, Diagnostic> {
    let resolved = resolve(folder, path)?;
    site.tree.position(&resolved).ok_or_else(|| missing_file(site, resolved, path, true))
}

/// With `hint`, it names a near miss.
pub(super) fn missing_file(site: &Site, resolved: String, path: &Value, hint: bool) -> Diagnostic {
    let neighbours = site.tree.under(resolved.rsplit_once('/').map_or("", |(folder, _)| folder));
    let near = if hint && !path.is_sensitive() { neighbours } else { &[] };
    let message = format!(
        "the site has no file {}",
        shown(&Value::from(resolved.as_str()).marked(path.marks))
    );
    Diagnostic::error("missing-file", message).suggest(&resolved, near).note(
        "a path starts at the folder of its module, or at the site's root if it starts with `/`",
    )
}

impl Evaluator<'_> {
    /// Gives a problem with the first argument its place.
    fn bad_path(&mut self, arguments: &Arguments<'_>, error: Diagnostic) -> Error {
        self.budget
            .steps(100)
            .map_or_else(Error::from, |()| error.into())
            .at(&arguments.expr(0).span)
    }

    fn resolved(&mut self, folder: &str, path: &Value, span: &Span) -> Outcome<String> {
        self.budget.steps(4 + path.as_str().map_or(0, str::len) as u64 / 4)?;
        resolve(folder, path).map_err(|error| Error::from(error).at(span))
    }

    /// The position of the file at `path`, which is written at `span`.
    pub(super) fn file_at(&mut self, folder: &str, path: &Value, span: &Span) -> Outcome<usize> {
        let resolved = self.resolved(folder, path, span)?;
        self.site.tree.position(&resolved).ok_or_else(|| {
            missing_file(self.site, resolved, path, self.is_news(span)).at(span.clone()).into()
        })
    }

    fn file_argument(&mut self, arguments: &Arguments<'_>) -> Outcome<usize> {
        self.file_at(arguments.folder, &arguments.values[0], &arguments.expr(0).span)
    }

    fn path_argument(&mut self, arguments: &Arguments<'_>) -> Outcome<String> {
        self.resolved(arguments.folder, &arguments.values[0], &arguments.expr(0).span)
    }

    pub(super) fn file(&mut self, arguments: &Arguments<'_>) -> Outcome {
        let file = self.file_argument(arguments)?;
        Ok(self.site.text(file)?.marked(arguments.values[0].marks.of_choice()))
    }

    pub(super) fn fileexists(&mut self, arguments: &Arguments<'_>) -> Outcome {
        let path = self.path_argument(arguments)?;
        Ok(Value::from(self.site.tree.position(&path).is_some())
            .marked(arguments.values[0].marks.of_choice()))
    }

    pub(super) fn fileset(&mut self, arguments: &Arguments<'_>) -> Outcome {
        let folder = self.path_argument(arguments)?;
        let pattern = path_text(&arguments.values[1])
            .map_err(|error| error.at(arguments.expr(1).span.clone()))?;
        let files = self.site.tree.under(&folder);
        // Building a matcher takes some tens of microseconds.
        self.budget.steps(2000 + 10 * pattern.len() as u64)?;
        self.budget.elements(2 * files.len() as u64)?;
        let glob = globset::GlobBuilder::new(pattern.trim_start_matches("./"))
            .literal_separator(true)
            .empty_alternates(true)
            .build();
        let matcher = glob
            .and_then(|glob| globset::GlobSet::new([glob]))
            .map_err(|error| arguments.wrong(1)(format!("is not a glob: {}", error.kind())))?;
        let names = files
            .iter()
            .map(|file| file[folder.len()..].trim_start_matches('/'))
            .filter(|name| matcher.is_match(name));
        Ok(Value::from(names.map(Value::from).collect::<Vec<_>>())
            .marked((arguments.values[0].marks | arguments.values[1].marks).of_choice()))
    }

    pub(super) fn templatefile(&mut self, arguments: &Arguments<'_>) -> Outcome {
        let file = self.file_argument(arguments)?;
        let vars = arguments.values.get(1).map(|vars| (vars, arguments.expr(1)));
        Ok(self
            .render_file(file, vars, arguments.frame, arguments.span)?
            .marked(arguments.values[0].marks.of_choice()))
    }

    pub(super) fn asset(&mut self, arguments: &Arguments<'_>) -> Outcome {
        let (path, written) = (self.path_argument(arguments)?, &arguments.values[0]);
        match self.site.asset(&path).and_then(|asset| {
            asset.ok_or_else(|| {
                missing_file(self.site, path, written, self.is_news(&arguments.expr(0).span))
            })
        }) {
            Ok(asset) => Ok(asset.marked(written.marks.of_choice())),
            Err(error) => Err(self.bad_path(arguments, error)),
        }
    }

    pub(super) fn external_asset(&mut self, arguments: &Arguments<'_>) -> Outcome {
        let uri =
            path_text(&arguments.values[0]).map_err(|error| self.bad_path(arguments, error))?;
        let object = ["s3://", "gs://", "https://"]
            .iter()
            .find_map(|scheme| uri.strip_prefix(scheme)?.split_once('/'));
        if object.is_none_or(|(host, key)| host.is_empty() || key.is_empty())
            || uri.contains(char::is_control)
        {
            return Err(arguments.wrong(0)(
                "must be the `s3://`, `gs://` or `https://` address of an object".into(),
            ));
        }
        let digest = arguments.values[1].to_text().map_err(arguments.wrong(1))?;
        let digest = digest.trim().parse().map_err(|_| {
            arguments.wrong(1)("must be a SHA-256 digest: 64 hexadecimal digits".into())
        })?;
        let marks = (arguments.values[0].marks | arguments.values[1].marks).of_choice();
        Ok(Value::from(Asset::External { uri: uri.into_owned(), digest }).marked(marks))
    }

    pub(super) fn secret(&mut self, arguments: &Arguments<'_>) -> Outcome {
        let written = &arguments.values[0];
        let name = path_text(written).map_err(|error| self.bad_path(arguments, error))?;
        if !is_relative_path(&name) || written.is_sensitive() {
            return Err(arguments.wrong(0)(
                "must be a name such as \"db/password\" that is not itself sensitive".into(),
            ));
        }
        // A secret is read from a file.
        self.budget.steps(500)?;
        let secret = self.input()?.extensions.secret(&name);
        self.reads.secrets.insert((*name).into());
        let unavailable = |why| {
            Diagnostic::error(
                "secret-unavailable",
                format!("the secret {} is not available: {why}", shown(written)),
            )
        };
        let secret = secret.map_err(unavailable)?;
        self.budget.bytes(secret.len() as u64)?;
        Ok(Value::from(secret).marked(Marks::SENSITIVE))
    }
}
