//! A site in memory, and short ways to compile it.

use std::sync::Arc;

use rivet_catalog::{Link, Resource};
use rivet_compile::{
    Catalog, Compiled, Diagnostics, Environment, Input, Limits, MemoryTree, Program, Source, Value,
};
use serde_json::{Value as Json, json};

#[derive(Clone)]
pub(crate) struct Site {
    files: Vec<(String, String)>,
    facts: Json,
    trusted: Option<Json>,
    limits: Limits,
}

/// A site whose `main.hcl` is `main`, for a host with no facts.
pub(crate) fn site(main: &str) -> Site {
    Site {
        files: vec![("main.hcl".into(), main.into())],
        facts: json!({}),
        trusted: None,
        limits: Limits::default(),
    }
}

/// The value of an expression, for a host with no facts.
pub(crate) fn evaluate(expression: &str) -> Result<Json, Diagnostics> {
    site("").evaluate(expression)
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

    pub(crate) fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    pub(crate) fn tree(&self) -> Arc<MemoryTree> {
        Arc::new(self.files.iter().cloned().collect())
    }

    pub(crate) fn try_compile(&self) -> Result<Compiled, Diagnostics> {
        self.with_program(Program::compile)
    }

    /// The value of an expression in the root module, with its sensitive parts hidden.
    pub(crate) fn evaluate(&self, expression: &str) -> Result<Json, Diagnostics> {
        let source = Source::new("expression", expression);
        Ok(json!(self.with_program(|program, input| program.evaluate(&source, input))?))
    }

    pub(crate) fn output(&self, name: &str) -> Result<Json, Diagnostics> {
        Ok(json!(self.try_compile()?.catalog.outputs()[name].expose()))
    }

    fn with_program<T>(
        &self,
        work: impl FnOnce(&Program, &Input<'_>) -> Result<T, Diagnostics>,
    ) -> Result<T, Diagnostics> {
        let (environment, facts) = (Environment::default(), Value::from(&self.facts));
        let trusted = self.trusted.as_ref().map(Value::from);
        let input = Input {
            trusted: trusted.as_ref(),
            limits: self.limits,
            ..Input::new(&environment, &facts)
        };
        work(&Program::load(self.tree())?, &input)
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
