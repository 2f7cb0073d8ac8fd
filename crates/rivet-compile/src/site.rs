//! A site's files as the evaluator wants them. Each is read, parsed and lowered at most once for the release.

use std::{
    hash::Hash,
    sync::{Arc, Mutex, OnceLock, PoisonError, atomic::AtomicU32},
};

use foldhash::HashMap;
use rivet_catalog::{Asset, FolderEntry, SourceTree, TreeError, is_source_only};
use rivet_diagnostic::{Diagnostic, Diagnostics, Source};

use crate::{
    budget::Cost,
    formats,
    ir::Template,
    lower,
    required::Required,
    value::{Origin, Value},
};

pub(crate) struct Site {
    pub(crate) tree: Arc<dyn SourceTree>,
    /// Set once the root module is parsed.
    pub(crate) required: OnceLock<Required>,
    files: Vec<File>,
    /// What a decoder made of a file.
    pub(crate) decoded: Memo<(usize, &'static str)>,
    pub(crate) hierarchies: Memo<Layers, (Value, Cost)>,
    assets: Memo<String>,
    /// The last [`Origin`] that a data file took.
    origins: AtomicU32,
}

/// One call of `hierarchy`: the files that exist, lowest first, and the keys whose lists add up.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Layers {
    pub(crate) files: Vec<usize>,
    pub(crate) union: Vec<Arc<str>>,
}

#[derive(Default)]
struct File {
    text: OnceLock<Result<Value, Diagnostic>>,
    data: OnceLock<Result<Value, Diagnostic>>,
    template: OnceLock<Box<Lowered>>,
}

/// A template, or what is wrong with it.
pub(crate) struct Lowered {
    pub(crate) template: Option<Template>,
    pub(crate) findings: lower::Findings,
}

impl Site {
    pub(crate) fn new(tree: Arc<dyn SourceTree>) -> Self {
        let files = tree.paths().iter().map(|_| File::default()).collect();
        Self {
            tree,
            required: OnceLock::new(),
            files,
            decoded: Memo::default(),
            hierarchies: Memo::default(),
            assets: Memo::default(),
            origins: AtomicU32::new(0),
        }
    }

    pub(crate) fn required(&self) -> &Required {
        self.required.get_or_init(Required::default)
    }

    pub(crate) fn path(&self, file: usize) -> &str {
        &self.tree.paths()[file]
    }

    /// The `.hcl` files directly in `folder`, in name order.
    pub(crate) fn code_in(&self, folder: &str) -> impl Iterator<Item = &String> {
        let start = if folder.is_empty() { 0 } else { folder.len() + 1 };
        self.tree.under(folder).iter().filter(move |path| {
            path.ends_with(".hcl")
                && !path[start..].contains('/')
                && !path[start..].starts_with('.')
        })
    }

    /// The folder of the nearest module that holds `path`.
    pub(crate) fn module_of<'a>(&self, path: &'a str) -> &'a str {
        let mut folders = path.rmatch_indices('/').map(|(at, _)| &path[..at]);
        folders
            .find(|folder| *folder != "tests" && self.code_in(folder).next().is_some())
            .unwrap_or("")
    }

    /// Code or data, with line ends and a byte-order mark made no matter.
    pub(crate) fn source(&self, path: &str) -> Result<Arc<Source>, Diagnostic> {
        Source::from_text_file(path, &self.tree.read(path).map_err(unreadable)?)
    }

    fn verbatim(&self, file: usize) -> Result<Arc<Source>, Diagnostic> {
        Source::verbatim(self.path(file), &self.tree.read(self.path(file)).map_err(unreadable)?)
    }

    pub(crate) fn text(&self, file: usize) -> Result<Value, Diagnostic> {
        self.files[file].text.get_or_init(|| Ok(self.verbatim(file)?.text().into())).clone()
    }

    pub(crate) fn data(&self, file: usize) -> Result<Value, Diagnostic> {
        let decode = || {
            let mut data = formats::decode_data_file(&self.source(self.path(file))?)?;
            data.number_from(&self.origins);
            Ok(data)
        };
        self.files[file].data.get_or_init(decode).clone()
    }

    /// The data file that has the value with `origin`, and the way to that value.
    pub(crate) fn place_of(&self, origin: Origin) -> Option<(&str, String)> {
        self.files.iter().enumerate().find_map(|(position, file)| {
            Some((self.path(position), file.data.get()?.as_ref().ok()?.way_to(origin)?))
        })
    }

    /// Lowering never renders a template, so this cannot be entered again for the same file.
    pub(crate) fn template(&self, file: usize) -> &Lowered {
        self.files[file].template.get_or_init(|| {
            let mut findings = lower::Findings::default();
            let source = findings.errors.keep(self.verbatim(file));
            let template =
                source.and_then(|source| lower::template_file(self, &source, &mut findings));
            Box::new(Lowered {
                template: template.filter(|_| !findings.errors.has_errors()),
                findings,
            })
        })
    }

    /// The file or folder at `path`, or `None` if the site has neither.
    pub(crate) fn asset(&self, path: &str) -> Result<Option<Value>, Diagnostic> {
        if let Some(known) = self.assets.get(path) {
            return Ok(Some(known));
        }
        let blob = |path: &str| match is_source_only(path) {
            false => self.tree.blob(path).map_err(unreadable),
            true => Err(Diagnostic::error("not-an-asset", format!("`{path}` cannot be an asset"))
                .note("`.hcl` files, `data/` and `tests/` are never delivered to hosts")
                .help("use `content = file(…)`, or move or rename the file")),
        };
        let asset = match (self.tree.position(path), self.tree.under(path)) {
            (Some(_), _) => Asset::File(blob(path)?),
            (None, []) => return Ok(None),
            (None, files) => {
                let entry = |file: &String| {
                    let path = file[path.len()..].trim_start_matches('/').to_owned();
                    Ok(FolderEntry {
                        path,
                        blob: blob(file)?,
                        executable: self.tree.is_executable(file),
                    })
                };
                Asset::Folder(files.iter().map(entry).collect::<Result<_, Diagnostic>>()?)
            }
        };
        Ok(Some(self.assets.keep(path.to_owned(), asset.into(), 0)))
    }

    /// The mistakes in the YAML and JSON files under `data/`.
    pub(crate) fn check_data(&self, diagnostics: &mut Diagnostics) {
        let is_data = |path: &str| {
            path.starts_with("data/")
                && [".yaml", ".yml", ".json"].iter().any(|end| path.ends_with(end))
        };
        for file in (0..self.files.len()).filter(|file| is_data(self.path(*file))) {
            diagnostics.keep(self.data(file));
        }
    }
}

fn unreadable(error: TreeError) -> Diagnostic {
    Diagnostic::error("unreadable-file", error.to_string())
}

/// Values that were computed from the release alone.
pub(crate) struct Memo<K, V = Value>(Mutex<(HashMap<K, V>, u64)>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, V: Clone> Memo<K, V> {
    const MOST_BYTES: u64 = 64 << 20;

    pub(crate) fn get<Q: Eq + Hash + ?Sized>(&self, key: &Q) -> Option<V>
    where
        K: std::borrow::Borrow<Q>,
    {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).0.get(key).cloned()
    }

    /// Where hosts can make up keys, each entry counts its `bytes`, and the memo starts over when it is full. Where the
    /// keys are the site's paths, the site bounds it and `bytes` is 0.
    pub(crate) fn keep(&self, key: K, value: V, bytes: u64) -> V {
        let (known, held) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if *held > Self::MOST_BYTES {
            known.clear();
            *held = 0;
        }
        *held += bytes;
        known.insert(key, value.clone());
        value
    }
}
