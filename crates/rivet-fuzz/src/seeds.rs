//! Texts to start from: the checkout's manual, examples, fixtures and tests.

use std::path::Path;

use rivet_catalog::{FolderTree, SourceTree};
use serde_json::Value;

/// The path and text of each file under a folder of the checkout whose name has this ending.
pub(crate) fn files(folder: &str, ending: &str) -> Vec<(String, String)> {
    let tree = FolderTree::open(Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(folder));
    let tree = tree.expect("the checkout has the folder");
    let read = |path: &String| {
        let bytes = tree.read(path).expect("the file can be read");
        (path.clone(), String::from_utf8_lossy(&bytes).into_owned())
    };
    tree.paths().iter().filter(|path| path.ends_with(ending)).map(read).collect()
}

/// The texts of [`files`].
pub(crate) fn texts(folder: &str, ending: &str) -> Vec<String> {
    files(folder, ending).into_iter().map(|(_, text)| text).collect()
}

/// The manual's code blocks in this language.
pub(crate) fn manual(language: &str) -> Vec<String> {
    between(&texts("docs", ".md"), &format!("```{language}\n"), "```")
}

/// The raw strings of a crate's tests, but for those that are there to reach a limit.
pub(crate) fn tests(name: &str) -> Vec<String> {
    let files = files(&format!("crates/{name}/tests"), ".rs").into_iter();
    let texts: Vec<_> = files.filter(|(path, _)| !path.contains("limits")).map(|it| it.1).collect();
    between(&texts, "r#\"", "\"#")
}

/// Files of a site's code, sound or not.
pub(crate) fn code() -> Vec<String> {
    let examples = [texts("docs/examples", ".hcl"), texts("fixtures/demo", ".hcl")].concat();
    [examples, manual("hcl"), manual("terraform"), tests("rivet-compile")].concat()
}

/// The conformance cases, and a call of each function.
pub(crate) fn expressions() -> Vec<String> {
    let cases = texts("fixtures/conformance", ".jsonl").concat();
    let expression = |line| {
        let case: Value = serde_json::from_str(line).expect("a case is JSON");
        case["expr"].as_str().expect("a case has an expression").to_owned()
    };
    let calls = rivet_compile::function_reference().filter_map(|function| function.example);
    cases.lines().map(expression).chain(calls.map(str::to_owned)).collect()
}

fn between(texts: &[String], start: &str, end: &str) -> Vec<String> {
    let starts = texts.iter().flat_map(|text| text.split(start).skip(1));
    starts.filter_map(|rest| Some(rest.split_once(end)?.0.to_owned())).collect()
}
