//! A loaded site, and what can be asked of it.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use rivet_catalog::{
    Catalog, Environment, Extensions, FolderTree, NoExtensions, SourceTree,
    plugin::{NoPlugins, Plugins},
};
use rivet_diagnostic::{Diagnostic, Diagnostics, Source};

use crate::{
    FactSource, Limits, Reads, Value,
    eval::Evaluator,
    ir::Module,
    link,
    lower::{self, Findings, Interface},
    site::Site,
    stack, testing,
};

/// A site, parsed and lowered once. It can compile for any number of hosts, on any number of threads.
pub struct Program {
    pub(crate) site: Site,
    /// The root module comes first.
    pub(crate) modules: Vec<Module>,
    root: Interface,
    findings: Findings,
}

/// All that a compile depends on besides the site.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    /// The value of `environment`.
    pub environment: &'a Environment,
    /// What the host says of itself.
    pub facts: &'a dyn FactSource,
    /// The host's verified identity. With `None`, a site that mentions `trusted` does not compile.
    pub trusted: Option<&'a Value>,
    /// Names and values for the root module's variables. A value is taken as text, unless the variable has a list, map
    /// or object type; then it is an HCL expression.
    pub variables: &'a [(String, String)],
    /// Where secrets come from.
    pub extensions: &'a dyn Extensions,
    /// What the compile may spend.
    pub limits: Limits,
}

impl<'a> Input<'a> {
    /// These facts, with no `trusted`, variables or secrets, and the default limits.
    pub fn new(environment: &'a Environment, facts: &'a dyn FactSource) -> Self {
        Self {
            environment,
            facts,
            trusted: None,
            variables: &[],
            extensions: &NoExtensions,
            limits: Limits::default(),
        }
    }
}

/// The result of a compile.
#[derive(Debug)]
pub struct Compiled {
    /// What the host is to be.
    pub catalog: Catalog,
    /// The parts of the input that it depends on.
    pub reads: Reads,
}

impl Program {
    /// Loads the root module and every module that it calls. The error has every mistake in their syntax and names.
    pub fn load(tree: Arc<dyn SourceTree>) -> Result<Self, Diagnostics> {
        Self::load_with(tree, &NoPlugins)
    }

    /// [`load`](Self::load) for a site that may require some of the `approved` plugins.
    pub fn load_with(
        tree: Arc<dyn SourceTree>,
        approved: &dyn Plugins,
    ) -> Result<Self, Diagnostics> {
        Self::load_from(tree, approved, false)
    }

    /// [`load`](Self::load) for the site in a folder.
    pub fn load_folder(folder: impl AsRef<Path>) -> Result<Self, Diagnostics> {
        Self::load_folder_with(folder, &NoPlugins)
    }

    /// [`load_with`](Self::load_with) for the site in a folder.
    pub fn load_folder_with(
        folder: impl AsRef<Path>,
        approved: &dyn Plugins,
    ) -> Result<Self, Diagnostics> {
        let tree = FolderTree::open(folder)
            .map_err(|error| Diagnostic::error("unreadable-site", error.to_string()))?;
        Self::load_with(Arc::new(tree), approved)
    }

    /// Every mistake and warning that can be found in a site without a host: in all its modules, called or not, in
    /// the templates that they name, in `data/`, and in all that compiles without facts or `trusted`.
    pub fn check(tree: Arc<dyn SourceTree>) -> Diagnostics {
        Self::check_with(tree, &NoPlugins)
    }

    /// [`check`](Self::check) for a site that may require some of the `approved` plugins.
    pub fn check_with(tree: Arc<dyn SourceTree>, approved: &dyn Plugins) -> Diagnostics {
        match Self::load_from(tree, approved, true) {
            Ok(program) => {
                let mut found = program.findings.all(&program.site);
                let mut evaluator =
                    Evaluator::new(&program.site, &program.modules, None, Limits::default());
                stack::with_room(|| link::compile(&mut evaluator));
                let is_new =
                    |it: &Diagnostic| !found.errors().any(|known| known.span() == it.span());
                let new: Vec<_> =
                    evaluator.diagnostics.errors().filter(|it| is_new(it)).cloned().collect();
                new.into_iter().for_each(|it| found.push(it));
                program.site.check_data(&mut found);
                found.extend(testing::check(&program.site));
                found.sort();
                found
            }
            Err(found) => found,
        }
    }

    fn load_from(
        tree: Arc<dyn SourceTree>,
        approved: &dyn Plugins,
        everything: bool,
    ) -> Result<Self, Diagnostics> {
        let site = Site::new(tree);
        let mut findings = Findings::default();
        let (modules, root) =
            stack::with_room(|| lower::site(&site, approved, everything, &mut findings));
        if !findings.errors.has_errors() {
            return Ok(Self { site, modules, root, findings });
        }
        let mut found = findings.all(&site);
        if everything {
            site.check_data(&mut found);
            found.extend(testing::check(&site));
        }
        found.sort();
        Err(found)
    }

    /// The sorted paths of a site's modules' files and its tests. Any other `.hcl` file is content for a host.
    pub fn code_files(tree: Arc<dyn SourceTree>) -> Vec<String> {
        let site = Site::new(tree);
        let folders = stack::with_room(|| lower::module_folders(&site));
        let folders = folders.iter().map(String::as_str).chain(["tests"]);
        let files: std::collections::BTreeSet<_> =
            folders.flat_map(|it| site.code_in(it)).collect();
        files.into_iter().cloned().collect()
    }

    /// The version requirement of each plugin that the site requires, by name.
    pub fn required_plugins(&self) -> BTreeMap<String, String> {
        self.site.required().versions().map(|(name, it)| (name.clone(), it.to_string())).collect()
    }

    /// The site's files.
    pub fn tree(&self) -> &Arc<dyn SourceTree> {
        &self.site.tree
    }

    /// Compiles one host's catalog. The error has every independent mistake.
    pub fn compile(&self, input: &Input<'_>) -> Result<Compiled, Diagnostics> {
        let mut evaluator = self.evaluator(input);
        match stack::with_room(|| link::compile(&mut evaluator)) {
            Some(catalog) => Ok(Compiled { catalog, reads: evaluator.reads }),
            None => Err(evaluator.diagnostics),
        }
    }

    /// Evaluates an expression as if it stood in the root module. Only what it needs of the site is evaluated.
    pub fn evaluate(
        &self,
        expression: &Arc<Source>,
        input: &Input<'_>,
    ) -> Result<Value, Diagnostics> {
        stack::with_room(|| {
            let syntax = rivet_diagnostic::parse_expression(expression)?;
            let snippet = lower::snippet(&self.site, expression, &syntax, Some(&self.root), &[])?;
            let mut evaluator = self.evaluator(input);
            evaluator.snippet(&snippet, &[]).ok_or(evaluator.diagnostics)
        })
    }

    pub(crate) fn evaluator<'p>(&'p self, input: &Input<'p>) -> Evaluator<'p> {
        Evaluator::new(&self.site, &self.modules, Some(*input), input.limits)
    }
}
