//! Finding, parsing and lowering a site's modules.

use std::{collections::BTreeMap, sync::Arc};

use hcl_edit::{
    expr::Expression,
    structure::{Block, Body},
};
use rivet_catalog::plugin::{NoPlugins, Plugins};
use rivet_diagnostic::{Diagnostic, Diagnostics, Source};

use super::{
    File, Findings, Lowerer,
    interface::{Interface, Syntax, declarations, header},
    mask, parse, plugin,
};
use crate::{
    Limits,
    budget::{Budget, Limit},
    eval,
    ir::{Expr, Item, ItemKind, Module, Op},
    site::Site,
    stack,
    value::Value,
};

/// Lowers the root module and all that it calls; with `everything`, each module in `modules/` too.
pub(crate) fn site(
    site: &Site,
    approved: &dyn Plugins,
    everything: bool,
    findings: &mut Findings,
) -> (Vec<Module>, Interface) {
    let (mut interfaces, parsed) = parse_modules(site, approved, everything, &mut findings.errors);
    let mut budget = Budget::new(Limits::default());
    let mut masked = Vec::new();
    let modules = parsed.into_iter().zip(&interfaces).map(|(files, interface)| {
        let shown: Vec<_> = files
            .iter()
            .map(|(source, body)| {
                mask::sensitive_literals(site.required(), source, body, interface, &interfaces)
            })
            .collect();
        let pairs = shown.iter().zip(&files);
        masked.extend(
            pairs.filter(|(it, (source, _))| !Arc::ptr_eq(it, source)).map(|(it, _)| it.clone()),
        );
        let declared = files.iter().zip(&shown).flat_map(|((source, body), shown)| {
            declarations(site.required(), source, body, drop)
                .into_iter()
                .map(move |syntax| (File { text: source.text(), shown }, syntax))
        });
        let nothing = Source::new("", "");
        let mut lowerer = Lowerer::new(
            site,
            findings,
            &mut budget,
            &interface.folder,
            File { text: "", shown: &nothing },
        );
        (lowerer.module, lowerer.interfaces) = (Some(interface), &interfaces);
        lowerer.module(interface, declared.collect())
    });
    let modules = modules.collect();
    // Declarations are read before it is known what to mask.
    findings.errors.show_from(&masked);
    findings.lints.show_from(&masked);
    (modules, interfaces.swap_remove(0))
}

/// The folder of every module, called or not, as far as the site can be parsed.
pub(crate) fn module_folders(site: &Site) -> Vec<String> {
    let (interfaces, _) = parse_modules(site, &NoPlugins, true, &mut Diagnostics::new());
    interfaces.into_iter().map(|interface| interface.folder).collect()
}

/// The files of one module.
type Parsed = Vec<(Arc<Source>, Body)>;

fn parse_modules(
    site: &Site,
    approved: &dyn Plugins,
    everything: bool,
    errors: &mut Diagnostics,
) -> (Vec<Interface>, Vec<Parsed>) {
    let mut folders = Folders::default();
    folders.position("");
    if site.code_in("").next().is_none() {
        let empty = Diagnostic::error("empty-site", "the site has no `.hcl` file at its root");
        errors.push(empty.help("name the site's folder, or make one with `rivet init`"));
    }
    for path in
        site.tree.under("modules").iter().filter(|path| everything && path.ends_with(".hcl"))
    {
        if let Some((folder, _)) =
            path.rsplit_once('/').filter(|(folder, _)| folder.matches('/').count() == 1)
        {
            folders.position(folder);
        }
    }

    let (mut interfaces, mut parsed) = (Vec::new(), Vec::new());
    while let Some(folder) = folders.list.get(interfaces.len()).cloned() {
        let (interface, files) = parse_module(site, approved, folder, &mut folders, errors);
        interfaces.push(interface);
        parsed.push(files);
    }

    (interfaces, parsed)
}

/// The folders of the modules found so far.
#[derive(Default)]
struct Folders {
    list: Vec<String>,
    positions: BTreeMap<String, usize>,
}

impl Folders {
    fn position(&mut self, folder: &str) -> usize {
        *self.positions.entry(folder.into()).or_insert_with(|| {
            self.list.push(folder.into());
            self.list.len() - 1
        })
    }
}

fn parse_module(
    site: &Site,
    approved: &dyn Plugins,
    folder: String,
    folders: &mut Folders,
    errors: &mut Diagnostics,
) -> (Interface, Parsed) {
    let mut interface = Interface::default();
    let mut files = Vec::new();
    for path in site.code_in(&folder) {
        let Some((body, source)) = errors.keep(parse(site.source(path))) else {
            interface.partial = true;
            continue;
        };
        files.push((source, body));
    }
    // The root module is parsed first.
    let required = site.required.get_or_init(|| {
        let mut required = plugin::requirements(&files, approved, errors);
        required.partial = interface.partial;
        required
    });
    for (source, body) in &files {
        for syntax in declarations(required, source, body, |refused| errors.push(refused)) {
            interface.declare(required, source, syntax, errors, |block, errors| {
                errors
                    .keep(called_folder(site, &folder, source, block))
                    .map(|called| folders.position(&called))
            });
        }
    }
    interface.folder = folder;
    (interface, files)
}

/// The folder that a `module` block's `source` names.
fn called_folder(
    site: &Site,
    caller: &str,
    source: &Arc<Source>,
    block: &Block,
) -> Result<String, Diagnostic> {
    let Some(attribute) = block.body.get_attribute("source") else {
        let missing = Diagnostic::error("missing-attribute", "a `module` needs `source`")
            .at(header(source, block));
        return Err(
            missing.help(format!("add `source = \"./modules/{}\"`", block.labels[0].as_str()))
        );
    };
    let wrong = |message: &str| {
        Diagnostic::error("module-source", message).at(source.span_of(&attribute.value))
    };
    let path = attribute
        .value
        .as_str()
        .ok_or_else(|| wrong("a module's `source` must be a literal string"))?;
    let mut segments: Vec<_> =
        caller.split('/').filter(|segment| !segment.is_empty() && !path.starts_with('/')).collect();
    for segment in path.split('/') {
        match segment {
            "" | "." => {}
            ".." => drop(
                segments.pop().ok_or_else(|| wrong("a module's `source` cannot leave the site"))?,
            ),
            _ => segments.push(segment),
        }
    }
    let folder = segments.join("/");
    if site.code_in(&folder).next().is_some() {
        return Ok(folder);
    }
    let modules = site
        .tree
        .paths()
        .iter()
        .filter(|path| path.ends_with(".hcl"))
        .filter_map(|path| Some(path.rsplit_once('/')?.0));
    Err(wrong(&format!("the site has no module at `{folder}`"))
        .suggest(&folder, modules)
        .note("a module is a folder of `.hcl` files, named relative to the calling module"))
}

/// A module's locals. Each is lowered when it is first named, so that a constant one can stand in for its name.
#[derive(Default)]
pub(super) struct Locals<'a> {
    states: BTreeMap<usize, Local<'a>>,
    /// Those being lowered, outermost first.
    active: Vec<usize>,
}

enum Local<'a> {
    Waiting(File<'a>, &'a Expression),
    Active,
    Lowered(Expr),
}

impl<'a> Lowerer<'a> {
    fn module(mut self, interface: &'a Interface, declared: Vec<(File<'a>, Syntax<'a>)>) -> Module {
        let named = declared
            .iter()
            .filter(|(_, syntax)| matches!(syntax, Syntax::Local(_) | Syntax::Named(_)));
        for (position, (file, syntax)) in named.enumerate() {
            if let Syntax::Local(local) = syntax {
                self.locals.states.insert(position, Local::Waiting(*file, &local.value));
            }
        }
        let (mut items, mut asserts) = (Vec::new(), Vec::new());
        for (file, syntax) in declared {
            self.file = file;
            let (span, kind) = match syntax {
                Syntax::Assert(block) => {
                    asserts.extend(self.check(block));
                    continue;
                }
                Syntax::Settings(block) => {
                    self.settings(block);
                    continue;
                }
                Syntax::Local(local) => {
                    self.local(items.len());
                    (self.span(&local.key), ItemKind::Local(self.invalid(&local.value)))
                }
                Syntax::Named(block) => (
                    header(file.shown, block),
                    self.block(block, interface.entries[items.len()].kind),
                ),
            };
            items.push(Item { name: interface.entries[items.len()].name.clone(), span, kind });
        }
        for (position, local) in self.locals.states {
            if let Local::Lowered(expr) = local {
                items[position].kind = ItemKind::Local(expr);
            }
        }
        let outputs =
            interface.under("output").map(|(name, position)| (name.clone(), position)).collect();
        Module { items, asserts, outputs, trusted: self.trusted }
    }

    /// Lowers the local at `position` if that is still to do, and gives its value if it is a constant.
    pub(super) fn local(&mut self, position: usize) -> Option<Value> {
        let (file, syntax) = match self.locals.states.get(&position)? {
            Local::Lowered(expr) => return expr.constant().cloned(),
            Local::Waiting(file, syntax) => (*file, *syntax),
            Local::Active => {
                let entries = &self.module?.entries;
                let members = self
                    .locals
                    .active
                    .iter()
                    .skip_while(|active| **active != position)
                    .map(|member| &entries[*member]);
                let cycle = eval::cycle(
                    members
                        .map(|entry| (format!("local.{}", entry.name), entry.span.clone()))
                        .collect(),
                );
                self.error(cycle);
                return None;
            }
        };
        let limit = self.budget.limits().depth;
        if self.locals.active.len() >= limit as usize {
            self.error(eval::exceeded(Limit::Depth(limit)).at(file.shown.span_of(syntax)));
            self.locals.states.insert(
                position,
                Local::Lowered(Expr { op: Op::Invalid, span: file.shown.span_of(syntax) }),
            );
            return None;
        }
        self.locals.states.insert(position, Local::Active);
        self.locals.active.push(position);
        let outer = (std::mem::replace(&mut self.file, file), std::mem::take(&mut self.context));
        let expr = stack::with_room(|| self.expr(syntax));
        (self.file, self.context) = outer;
        self.locals.active.pop();
        let value = expr.constant().cloned();
        self.locals.states.insert(position, Local::Lowered(expr));
        value
    }
}
