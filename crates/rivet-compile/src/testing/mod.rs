//! A site's own tests, in `tests/*.hcl`: each describes a host and asserts on its catalog.
//!
//! A test may simulate `trusted`, so nothing here hands a catalog out: only verdicts and explanations leave.

mod assertion;
mod file;
mod host;
mod locals;
mod mask;
mod names;
mod snippet;

use rivet_diagnostic::{Diagnostic, Diagnostics, Span};

use crate::{Input, Program, site::Site, stack};
use file::{Test, TestFile};
use host::Host;
use names::Names;

/// More instances than this of one test are a mistake in its `for_each`.
const MOST_INSTANCES: usize = 10_000;

/// The verdict on one test, or on one instance of a test with `for_each`.
#[derive(Debug)]
#[non_exhaustive]
pub struct TestResult {
    /// Its name, followed by `["KEY"]` for an instance.
    pub name: String,
    /// The file that declares it.
    pub file: String,
    /// Why it failed; empty if it passed.
    pub failures: Diagnostics,
}

impl TestResult {
    /// Whether every assertion held.
    pub fn passed(&self) -> bool {
        self.failures.is_empty()
    }
}

/// One run of a test.
struct Case<'a> {
    name: String,
    test: &'a Test,
    names: Names<'a>,
}

impl Program {
    /// Runs the site's tests whose name holds `filter`. The error has the mistakes that keep them from running at all.
    pub fn test(&self, filter: &str) -> Result<Vec<TestResult>, Diagnostics> {
        stack::with_room(|| {
            let files = file::load(&self.site)?;
            let cases = cases(&self.site, &files)?;
            let run = |case: &Case| TestResult {
                name: case.name.clone(),
                file: case.test.span.source.name().into(),
                failures: self.run(case).err().unwrap_or_default(),
            };
            Ok(cases.iter().filter(|case| case.name.contains(filter)).map(run).collect())
        })
    }

    /// Calls `work` with the host of the test called `name`.
    pub(crate) fn with_test_host<T>(
        &self,
        name: &str,
        work: impl FnOnce(&Input<'_>) -> Result<T, Diagnostics>,
    ) -> Result<T, Diagnostics> {
        stack::with_room(|| {
            let files = file::load(&self.site)?;
            let cases = cases(&self.site, &files)?;
            let case = cases.iter().find(|case| case.name == name).ok_or_else(|| {
                let unknown = Diagnostic::error(
                    "unknown-test",
                    format!("the site has no test called `{name}`"),
                );
                match cases.iter().find(|case| case.name.contains(name)) {
                    Some(longer) => unknown.help(format!("did you mean `{}`?", longer.name)),
                    None => unknown.suggest(name, cases.iter().map(|case| &case.name)),
                }
            })?;
            work(&Host::of(case.test, &case.names)?.input())
        })
    }

    fn run(&self, case: &Case<'_>) -> Result<(), Diagnostics> {
        let host = Host::of(case.test, &case.names)?;
        let verdict = match (self.compile(&host.input()), &case.test.expect_error) {
            (compiled, Some(expected)) => {
                expect_error(&case.names.text(expected)?, expected.span(), compiled.err())
            }
            (Ok(compiled), None) => {
                let names = case.names.with_catalog(&compiled.catalog, host.input());
                Diagnostics::from_iter(
                    case.test.asserts.iter().filter_map(|it| it.judge(&names).err()).flatten(),
                )
                .into_result(())
            }
            (Err(errors), None) => {
                let frame = |error: Diagnostic| {
                    error.frame(format!("in the test `{}`", case.name), case.test.span.clone())
                };
                Err(errors.into_iter().map(frame).collect())
            }
        };
        verdict.map_err(|failures| mask::secrets(failures, &case.test.span.source, host.secrets()))
    }
}

/// The mistakes in a site's tests that show without compiling it.
pub(crate) fn check(site: &Site) -> Diagnostics {
    let loaded =
        stack::with_room(|| file::load(site).and_then(|files| cases(site, &files).map(drop)));
    let mut found = loaded.err().unwrap_or_default();
    let nested = site
        .tree
        .under("tests")
        .iter()
        .filter(|path| path.ends_with(".hcl") && path.matches('/').count() > 1);
    found.extend(nested.map(|path| {
        Diagnostic::warning("test-never-run", format!("`{path}` is never run"))
            .help("only the files directly in `tests/` are; move it there")
    }));
    found
}

fn cases<'a>(site: &'a Site, files: &'a [TestFile]) -> Result<Vec<Case<'a>>, Diagnostics> {
    let (mut cases, mut errors) = (Vec::new(), Diagnostics::new());
    for file in files {
        match locals::evaluate(site, &file.locals) {
            Ok(names) => {
                for test in &file.tests {
                    instances(test, &names)
                        .map_or_else(|found| errors.extend(found), |found| cases.extend(found));
                }
            }
            Err(found) => errors.extend(found),
        }
    }
    errors.into_result(cases)
}

fn instances<'a>(test: &'a Test, names: &Names<'a>) -> Result<Vec<Case<'a>>, Diagnostics> {
    let Some(for_each) = &test.for_each else {
        return Ok(vec![Case { name: test.name.clone(), test, names: names.clone() }]);
    };
    let wrong = |why: &str| {
        Diagnostics::from(
            Diagnostic::error("invalid-value", format!("`for_each` {why}"))
                .at(for_each.span().clone()),
        )
    };
    let collection = names.evaluate(for_each)?;
    let elements = collection
        .elements()
        .ok_or_else(|| wrong(&collection.mismatch("a map or a list of strings")))?;
    match elements.len() {
        0 => return Err(wrong("is empty, so this test would pass without testing anything")),
        1..=MOST_INSTANCES => {}
        _ => {
            return Err(wrong(&format!(
                "is over the limit of {MOST_INSTANCES} instances for a test"
            )));
        }
    }
    let instance = |(index, value): (crate::Value, crate::Value)| {
        let key = if collection.as_list().is_some() { value.clone() } else { index };
        let text = key
            .as_str()
            .filter(|_| !key.is_sensitive())
            .ok_or_else(|| wrong("must have keys that are strings, and not sensitive"))?;
        Ok(Case {
            name: format!("{}[{text:?}]", test.name),
            test,
            names: names.with_each(key.clone(), value),
        })
    };
    elements.map(instance).collect()
}

fn expect_error(
    expected: &str,
    span: &Span,
    errors: Option<Diagnostics>,
) -> Result<(), Diagnostics> {
    let unmet = |message: &str| Diagnostic::error("test-failed", message).at(span.clone());
    match errors {
        _ if expected.is_empty() => {
            Err(unmet("`expect_error` is empty, so any mistake at all would pass").into())
        }
        None => Err(unmet("the site compiled, but an error was expected").into()),
        Some(errors) if errors.errors().any(|error| error.message.contains(expected)) => Ok(()),
        Some(errors) => Err(std::iter::once(unmet("the compile failed, but not with this error"))
            .chain(errors)
            .collect()),
    }
}
