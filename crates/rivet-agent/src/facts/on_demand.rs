//! The facts for a compile on this host. A site names few of them, so each built-in one is read when it is first named.

use std::path::Path;
use std::sync::OnceLock;

use rivet_compile::{FactSource, Value};

use super::{BUILT_IN, Facts, Root, read};

pub(super) struct OnDemand<'a> {
    root: Root<'a>,
    custom: Value,
    /// In the order of [`BUILT_IN`]. Each holds one fact, or none if that is unknown.
    built_in: [OnceLock<Value>; BUILT_IN.len()],
    all: OnceLock<Value>,
}

impl<'a> OnDemand<'a> {
    pub(super) fn new(root: &'a Path, custom: Facts) -> Self {
        let (root, custom) = (Root::new(root), Value::from(&custom));
        Self { root, custom, built_in: Default::default(), all: OnceLock::new() }
    }

    fn built_in(&self, position: usize) -> &Value {
        let gather = || Value::from(&Facts::from_iter(read(&BUILT_IN[position], &self.root)));
        self.built_in[position].get_or_init(gather)
    }
}

impl FactSource for OnDemand<'_> {
    fn all(&self) -> &Value {
        self.all.get_or_init(|| {
            Value::union((0..BUILT_IN.len()).map(|it| self.built_in(it)).chain([&self.custom]))
        })
    }

    fn holding(&self, name: &str) -> &Value {
        let position = BUILT_IN.iter().position(|(known, _)| *known == name);
        position.map_or(&self.custom, |position| self.built_in(position))
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::sync::Arc;

    use rivet_compile::{Environment, Input, MemoryTree, Program, Source};
    use tempfile::TempDir;

    use super::*;

    fn debian() -> TempDir {
        let root = TempDir::new().unwrap();
        fs::create_dir(root.path().join("etc")).unwrap();
        fs::write(root.path().join("etc/os-release"), "ID=debian\n").unwrap();
        root
    }

    fn custom() -> Facts {
        Facts::from_iter([("role".to_owned(), "web".into())])
    }

    /// The value as JSON, or the rendered mistakes.
    fn evaluate(expression: &str, facts: &dyn FactSource) -> String {
        let program = Program::load(Arc::new(MemoryTree::from_iter([("main.hcl", "")]))).unwrap();
        let (source, environment) = (Source::new("test", expression), Environment::default());
        match program.evaluate(&source, &Input::new(&environment, facts)) {
            Ok(value) => serde_json::to_string(&value).unwrap(),
            Err(mistakes) => mistakes.to_string(),
        }
    }

    #[test]
    fn a_site_sees_what_it_would_if_all_had_been_gathered_first() {
        let root = debian();
        let mut all = crate::facts::built_in(root.path());
        all.extend(custom());
        for (expression, expected) in [
            ("facts.os.family", r#""debian""#),
            ("facts.role", r#""web""#),
            (r#"facts["os"].id"#, r#""debian""#),
            (r#"lookup(facts, "role", "none")"#, r#""web""#),
            (r#"lookup(facts.os, "id", "none")"#, r#""debian""#),
            ("[facts.os.id, keys(facts)]", r#""os","rivet","role""#),
            ("can(facts.init)", "false"),
            (r#"lookup(facts, "init", "none")"#, r#""none""#),
            (r#"lookup(facts, "os", {}).id"#, r#""debian""#),
            ("facts.kernal", "`kernel`"),
            ("facts.os.famly", "`family`"),
        ] {
            let found = evaluate(expression, &OnDemand::new(root.path(), custom()));
            assert_eq!(found, evaluate(expression, &Value::from(&all)));
            assert!(found.contains(expected), "{expression} gave {found}");
        }
    }

    #[test]
    fn a_fact_is_read_when_it_is_first_named_and_never_again() {
        let root = debian();
        let facts = OnDemand::new(root.path(), custom());
        let named = r#"[facts.os.id, facts.role, can(facts.rack), lookup(facts, "row", 1)]"#;
        assert_eq!(evaluate(named, &facts), r#"["debian","web",false,1]"#);
        fs::write(root.path().join("etc/os-release"), "ID=alpine\n").unwrap();
        fs::create_dir_all(root.path().join("run/openrc")).unwrap();
        let through_all = "[for all in [facts] : [all.os.id, all.init]]";
        assert_eq!(evaluate(through_all, &facts), r#"[["debian","openrc"]]"#);
    }
}
