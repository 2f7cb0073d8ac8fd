//! A site in memory, and short ways to compile it.

use std::sync::Arc;

use rivet_catalog::{Link, Resource};
use rivet_compile::{
    Catalog, Compiled, Diagnostics, Environment, Input, MemoryTree, Program, Value,
};
use serde_json::{Value as Json, json};

#[derive(Clone)]
pub(crate) struct Site {
    files: Vec<(String, String)>,
    facts: Json,
    trusted: Option<Json>,
}

/// A site whose `main.hcl` is `main`, for a host with no facts.
pub(crate) fn site(main: &str) -> Site {
    Site { files: vec![("main.hcl".into(), main.into())], facts: json!({}), trusted: None }
}

impl Site {
    pub(crate) fn file(mut self, path: &str, content: &str) -> Self {
        self.files.push((path.into(), content.into()));
        self
    }

    /// Adds the module `modules/NAME`.
    pub(crate) fn module(self, name: &str, main: &str) -> Self {
        self.file(&format!("modules/{name}/main.hcl"), main)
    }

    pub(crate) fn facts(self, facts: Json) -> Self {
        Self { facts, ..self }
    }

    pub(crate) fn trusted(self, trusted: Json) -> Self {
        Self { trusted: Some(trusted), ..self }
    }

    pub(crate) fn tree(&self) -> Arc<MemoryTree> {
        Arc::new(self.files.iter().cloned().collect())
    }

    pub(crate) fn try_compile(&self) -> Result<Compiled, Diagnostics> {
        let (environment, facts, trusted) = (
            Environment::default(),
            Value::from(&self.facts),
            self.trusted.as_ref().map(Value::from),
        );
        Program::load(self.tree())?
            .compile(&Input { trusted: trusted.as_ref(), ..Input::new(&environment, &facts) })
    }

    /// The catalog, after it has made the way to a host and back.
    #[track_caller]
    pub(crate) fn catalog(&self) -> Catalog {
        match self.try_compile() {
            Ok(compiled) => Catalog::from_json(compiled.catalog.to_json()).unwrap(),
            Err(errors) => panic!("{errors}"),
        }
    }

    #[track_caller]
    pub(crate) fn json(&self) -> Json {
        serde_json::from_slice(self.catalog().to_json()).unwrap()
    }

    #[track_caller]
    pub(crate) fn errors(&self) -> Diagnostics {
        self.try_compile().expect_err("the site should not compile")
    }

    /// Asserts that the compile has exactly one mistake, with this code, and that its text has `words`.
    #[track_caller]
    pub(crate) fn fails(&self, code: &str, words: &str) {
        let errors = self.errors();
        assert_eq!(errors.iter().map(|it| it.code).collect::<Vec<_>>(), [code], "{errors}");
        assert!(errors.to_string().contains(words), "{errors}");
    }

    /// Each resource's address in order, with `after:` and `on:` and what it waits for and is refreshed by.
    #[track_caller]
    pub(crate) fn order(&self) -> Vec<String> {
        let catalog = self.catalog();
        let names = |word: &str, links: &[Link]| -> String {
            let positions = catalog.expand(links.iter().copied());
            positions
                .into_iter()
                .map(|position| format!(" {word}:{}", catalog.resources()[position].address))
                .collect()
        };
        let line = |it: &Resource| {
            format!("{}{}{}", it.address, names("after", &it.after), names("on", &it.subscribes))
        };
        catalog.resources().iter().map(line).collect()
    }
}
