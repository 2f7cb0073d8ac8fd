//! Reads the blocks of test files.

use std::sync::Arc;

use foldhash::HashMap;
use hcl_edit::structure::{Attribute, Block, Body};
use rivet_diagnostic::{Diagnostic, Diagnostics, Source, Span};

use super::{
    assertion::Assertion,
    locals::Local,
    snippet::{Scope, Snippet},
};
use crate::lower;
use crate::site::Site;

#[derive(Default)]
pub(super) struct TestFile {
    pub(super) locals: Vec<Local>,
    pub(super) tests: Vec<Test>,
}

pub(super) struct Test {
    pub(super) name: String,
    pub(super) span: Span,
    pub(super) for_each: Option<Snippet>,
    pub(super) facts: Option<Snippet>,
    pub(super) trusted: Option<Snippet>,
    pub(super) environment: Option<Snippet>,
    pub(super) variables: Option<Snippet>,
    pub(super) secrets: Option<Snippet>,
    pub(super) expect_error: Option<Snippet>,
    pub(super) asserts: Vec<Assertion>,
}

const ARGUMENTS: [&str; 7] =
    ["for_each", "facts", "trusted", "environment", "variables", "secrets", "expect_error"];

/// Every file in `tests/`.
pub(super) fn load(site: &Site) -> Result<Vec<TestFile>, Diagnostics> {
    let (mut files, mut masked, mut errors) = (Vec::new(), Vec::new(), Diagnostics::new());
    for path in site.code_in("tests") {
        if let Some((body, source)) = errors.keep(lower::parse(site.source(path))) {
            masked.push(lower::test_secrets(&source, &body));
            files.push(Reader { site, source: &source, errors: &mut errors }.file(&body));
        }
    }
    for file in &files {
        refuse_repeats(
            file.locals.iter().map(|local| (&local.name, &local.span)),
            "local",
            &mut errors,
        );
    }
    refuse_repeats(
        files.iter().flat_map(|file| &file.tests).map(|test| (&test.name, &test.span)),
        "test",
        &mut errors,
    );
    errors.show_from(&masked);
    errors.sort();
    errors.into_result(files)
}

fn refuse_repeats<'a>(
    named: impl Iterator<Item = (&'a String, &'a Span)>,
    kind: &str,
    errors: &mut Diagnostics,
) {
    let mut seen = HashMap::default();
    for (name, span) in named {
        if let Some(first) = seen.insert(name, span) {
            let repeat = Diagnostic::error(
                "duplicate-name",
                format!("the {kind} `{name}` is declared twice"),
            );
            errors.push(
                repeat.label(span.clone(), "again here").secondary(first.clone(), "first here"),
            );
        }
    }
}

struct Reader<'a> {
    site: &'a Site,
    source: &'a Arc<Source>,
    errors: &'a mut Diagnostics,
}

impl Reader<'_> {
    fn file(&mut self, body: &Body) -> TestFile {
        self.allow_only(body, "a test file", Some(&[]), &["test", "locals"]);
        let mut file = TestFile::default();
        for block in body.get_blocks("locals") {
            self.allow_only(&block.body, "`locals`", None, &[]);
            for attribute in block.body.attributes() {
                let (name, span) =
                    (attribute.key.as_str().to_owned(), self.source.span_of(&attribute.key));
                file.locals.extend(self.lower(attribute, Scope::default()).map(|value| Local {
                    name,
                    span,
                    value,
                }));
            }
        }
        file.tests.extend(body.get_blocks("test").filter_map(|block| self.test(block)));
        file
    }

    fn test(&mut self, block: &Block) -> Option<Test> {
        let [label] = &block.labels[..] else {
            let misnamed = Diagnostic::error("block-labels", "`test` takes one name")
                .at(self.source.span_of(&block.ident));
            self.errors.push(misnamed.help("write `test \"what must hold\" { … }`"));
            return None;
        };
        let (body, span) = (&block.body, self.source.span_of(label));
        self.allow_only(body, "a test", Some(&ARGUMENTS), &["assert"]);
        let wrong = |message| Diagnostic::error("invalid-test", message).at(span.clone());
        match (body.has_blocks("assert"), body.has_attribute("expect_error")) {
            (false, false) => self.errors.push(
                wrong("this test asserts nothing").help("add an `assert` block, or `expect_error`"),
            ),
            (true, true) => self.errors.push(
                wrong("a test with `expect_error` has no catalog to assert on")
                    .help("make it two tests"),
            ),
            _ => {}
        }
        let each = body.has_attribute("for_each");
        let [for_each, facts, trusted, environment, variables, secrets, expect_error] = ARGUMENTS
            .map(|name| {
                self.lower(
                    body.get_attribute(name)?,
                    Scope { each: each && name != "for_each", catalog: false },
                )
            });
        let asserts = body
            .get_blocks("assert")
            .filter_map(|block| self.assertion(block, Scope { each, catalog: true }))
            .collect();
        Some(Test {
            name: label.as_str().into(),
            span,
            for_each,
            facts,
            trusted,
            environment,
            variables,
            secrets,
            expect_error,
            asserts,
        })
    }

    fn assertion(&mut self, block: &Block, scope: Scope) -> Option<Assertion> {
        const BOTH: [&str; 2] = ["condition", "error_message"];
        self.allow_only(&block.body, "an `assert`", Some(&BOTH), &[]);
        let [condition, message] = BOTH.map(|name| {
            let missing = || {
                Diagnostic::error("missing-attribute", format!("an `assert` needs `{name}`"))
                    .at(self.source.span_of(&block.ident))
            };
            let attribute = block.body.get_attribute(name).ok_or_else(missing);
            let attribute = self.errors.keep(attribute)?;
            self.lower(attribute, scope)
        });
        Some(Assertion { condition: condition?, message: message? })
    }

    fn lower(&mut self, attribute: &Attribute, scope: Scope) -> Option<Snippet> {
        Snippet::new(self.site, self.source, &attribute.value, scope)
            .map_err(|found| self.errors.extend(found))
            .ok()
    }

    /// With `None`, an attribute may have any name.
    fn allow_only(
        &mut self,
        body: &Body,
        within: &str,
        attributes: Option<&[&str]>,
        blocks: &[&str],
    ) {
        let keys = body
            .attributes()
            .filter_map(|it| Some(("unknown-attribute", "attribute", &it.key, attributes?)));
        for (code, kind, name, known) in
            keys.chain(body.blocks().map(|it| ("unknown-block", "block", &it.ident, blocks)))
        {
            if !known.contains(&name.as_str()) {
                let unknown = Diagnostic::error(
                    code,
                    format!("{within} takes no {kind} `{}`", name.as_str()),
                );
                self.errors
                    .push(unknown.at(self.source.span_of(name)).suggest(name.as_str(), known));
            }
        }
    }
}
