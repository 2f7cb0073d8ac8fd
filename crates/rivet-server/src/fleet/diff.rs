//! The differences between two catalogs of one node.
//!
//! A change holds nothing that stayed the same, not even a line's number or its neighbours. So
//! nodes whose catalogs all differ still have equal changes when one edit reaches them all.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use rivet_assets::Release;
use rivet_catalog::{Asset, Blob, Catalog, Data, Digest, Link, Output, Resource, SourceTree};
use serde::Serialize;
use similar::{ChangeTag, TextDiff};

/// Of one attribute's diff.
const MOST_LINES: usize = 200;
/// After this long, a diff is still right but may not be the shortest.
const PATIENCE: Duration = Duration::from_millis(200);

/// A resource or an output that differs.
#[derive(Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Change {
    /// A resource's address, `output.NAME`, or `order` for the order of application.
    pub address: String,
    /// What becomes of it.
    pub action: Action,
    /// Its attributes that differ. A resource that is removed lists none.
    pub edits: Vec<Edit>,
}

/// What becomes of a resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// It is new to the catalog.
    Add,
    /// It is no longer managed. What it made stays on the host.
    Remove,
    /// It is declared otherwise.
    Change,
}

/// One attribute that differs.
#[derive(Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Edit {
    /// Its name.
    pub attribute: &'static str,
    /// The lines that go and come, each after `-` or `+`; or only `(sensitive)`.
    pub diff: Vec<String>,
}

/// Finds the text of an asset, where a release has it among its sources.
pub(super) struct Texts<'a>(HashMap<Digest, (&'a Release, &'a str)>);

impl<'a> Texts<'a> {
    pub(super) fn new(releases: impl Iterator<Item = &'a Release>) -> Self {
        let files = releases.flat_map(|release| {
            let file =
                move |path: &'a String| Some((release.blob(path).ok()?.digest, (release, &**path)));
            release.paths().iter().filter_map(file)
        });
        Self(files.collect())
    }

    fn show<'d>(&self, data: &'d Data) -> Cow<'d, str> {
        let brief = |Blob { digest, size }: &Blob| format!("{size} bytes, {}", digest.short());
        let asset = match data {
            Data::Text(text) => return Cow::Borrowed(text),
            Data::Asset(asset) => &**asset,
            other => return format!("{:#}", serde_json::json!(other)).into(),
        };
        Cow::Owned(match asset {
            Asset::File(blob) => self.text(blob.digest).unwrap_or_else(|| brief(blob)),
            Asset::External { uri, digest } => format!("{uri}, {}", digest.short()),
            Asset::Folder(entries) => (entries.iter())
                .map(|it| {
                    let mode = if it.executable { ", executable" } else { "" };
                    format!("{} ({}{mode})\n", it.path, brief(&it.blob))
                })
                .collect(),
        })
    }

    fn text(&self, digest: Digest) -> Option<String> {
        let (release, path) = self.0.get(&digest)?;
        String::from_utf8(release.read(path).ok()?.to_vec()).ok().filter(|it| !it.contains('\0'))
    }

    fn edit(&self, attribute: &'static str, values: [Option<&Data>; 2], sensitive: bool) -> Edit {
        if sensitive {
            return Edit { attribute, diff: vec!["(sensitive)".into()] };
        }
        let [old, new] = values.map(|value| value.map(|it| self.show(it)).unwrap_or_default());
        Edit { attribute, diff: lines(&old, &new) }
    }
}

pub(super) fn between(old: &Catalog, new: &Catalog, texts: &Texts<'_>) -> Vec<Change> {
    let earlier = earlier_places(old.resources(), new.resources());
    let mut stays = vec![false; old.resources().len()];
    earlier.iter().flatten().for_each(|&place| stays[place] = true);
    // Only when a resource has come, gone or moved do equal links not mean equal edges.
    let aligned = old.groups() == new.groups()
        && stays.len() == earlier.len()
        && earlier.iter().enumerate().all(|(place, was)| *was == Some(place));
    let is_kept: Vec<_> = earlier.iter().map(Option::is_some).collect();
    let mut edges = None;

    let mut changes = Vec::new();
    let mut note = |address: &str, action, edits: Vec<Edit>| {
        if action != Action::Change || !edits.is_empty() {
            changes.push(Change { address: address.into(), action, edits });
        }
    };
    for (resource, was) in new.resources().iter().zip(&earlier) {
        let Some(was) = was.map(|place| &old.resources()[place]) else {
            note(&resource.address, Action::Add, edits(None, resource, texts));
            continue;
        };
        if aligned && was == resource {
            continue;
        }
        let mut edits = edits(Some(was), resource, texts);
        if !aligned || (&was.after, &was.subscribes) != (&resource.after, &resource.subscribes) {
            let edges = edges.get_or_insert_with(|| Edges::new([(old, &stays), (new, &is_kept)]));
            edits.extend(edges.edits(was, resource));
        }
        note(&resource.address, Action::Change, edits);
    }
    for (resource, _) in old.resources().iter().zip(&stays).filter(|(_, stays)| !**stays) {
        note(&resource.address, Action::Remove, Vec::new());
    }
    if !earlier.iter().flatten().is_sorted() {
        let [was, is] = [(old, &stays), (new, &is_kept)].map(|(catalog, shared)| {
            addresses(catalog, (0..shared.len()).filter(|&place| shared[place]))
        });
        let diff = lines(&was, &is);
        note("order", Action::Change, vec![Edit { attribute: "resources", diff }]);
    }
    for name in old.outputs().keys().chain(new.outputs().keys()).collect::<BTreeSet<_>>() {
        let outputs = [old, new].map(|catalog| catalog.outputs().get(name));
        let action = match outputs {
            [was, is] if was == is => continue,
            [None, _] => Action::Add,
            [_, None] => Action::Remove,
            _ => Action::Change,
        };
        let sensitive = outputs.iter().flatten().any(|output| output.is_sensitive());
        let edit = texts.edit("value", outputs.map(|it| it.map(Output::expose)), sensitive);
        note(&format!("output.{name}"), action, vec![edit]);
    }
    changes
}

/// For each new resource, where the old catalog has its address.
fn earlier_places(old: &[Resource], new: &[Resource]) -> Vec<Option<usize>> {
    let mut places = None;
    let find = |(place, resource): (usize, &Resource)| match old.get(place) {
        Some(same) if same.address == resource.address => Some(place),
        _ => {
            let all = || old.iter().map(|it| &it.address).zip(0..).collect::<HashMap<_, _>>();
            places.get_or_insert_with(all).get(&resource.address).copied()
        }
    };
    new.iter().enumerate().map(find).collect()
}

/// A resource's own differences. Its address fixes its type, but a plugin may have changed the
/// type's attributes, so they are matched by name.
fn edits(old: Option<&Resource>, new: &Resource, texts: &Texts<'_>) -> Vec<Edit> {
    let mut edits = Vec::new();
    if old.is_none_or(|old| old.attributes != new.attributes) {
        let sides = || old.into_iter().chain([new]);
        let declared = sides().flat_map(|it| it.attributes.schema().attributes.iter());
        for name in declared.map(|it| it.name).collect::<BTreeSet<_>>() {
            let values = [old, Some(new)].map(|it| it?.attributes.named(name));
            let hidden =
                [old, Some(new)].map(|it| it.is_some_and(|it| it.is_sensitive_attribute(name)));
            if values[0] != values[1] || hidden[0] != hidden[1] {
                edits.push(texts.edit(name, values, hidden.contains(&true)));
            }
        }
    }
    let tags = |it: &Resource| it.tags.iter().map(|tag| format!("{tag}\n")).collect::<String>();
    if old.map_or(&[][..], |it| &it.tags) != new.tags {
        let diff = lines(&old.map(tags).unwrap_or_default(), &tags(new));
        edits.push(Edit { attribute: "tags", diff });
    }
    if old.is_some_and(|it| it.noop) != new.noop {
        let diff =
            lines(&old.map(|it| it.noop.to_string()).unwrap_or_default(), &new.noop.to_string());
        edits.push(Edit { attribute: "noop", diff });
    }
    edits
}

/// Compares edges by the addresses at their ends. Each group is summed once, so that an edge
/// between two modules does not cost the product of their sizes unless it has changed.
struct Edges<'a>([Side<'a>; 2]);

struct Side<'a> {
    catalog: &'a Catalog,
    /// Which of its resources both catalogs have.
    shared: &'a [bool],
    /// For each resource and each group: a sum of its addresses' hashes, and one of the shared ones'.
    resources: Vec<[u64; 2]>,
    groups: Vec<[u64; 2]>,
}

impl<'a> Edges<'a> {
    fn new(sides: [(&'a Catalog, &'a Vec<bool>); 2]) -> Self {
        let hasher = RandomState::new();
        Self(sides.map(|(catalog, shared)| {
            let hashes = catalog.resources().iter().map(|it| hasher.hash_one(&it.address));
            let resources = hashes.zip(shared).map(|(hash, &is)| [hash, if is { hash } else { 0 }]);
            let mut side =
                Side { catalog, shared, resources: resources.collect(), groups: Vec::new() };
            for members in catalog.groups() {
                side.groups.push(side.sum(members));
            }
            side
        }))
    }

    /// A resource that comes or goes is reported as that, and not again for all that wait for it.
    /// It does count for those that it would refresh.
    fn edits(&self, old: &Resource, new: &Resource) -> impl Iterator<Item = Edit> {
        let [was, is] = &self.0;
        let kinds =
            [("subscribes", &old.subscribes, &new.subscribes), ("after", &old.after, &new.after)];
        kinds.into_iter().enumerate().filter_map(move |(kind, (attribute, old, new))| {
            if was.sum(old)[kind] == is.sum(new)[kind] {
                return None;
            }
            let diff = lines(&was.list(old, kind == 1), &is.list(new, kind == 1));
            (!diff.is_empty()).then_some(Edit { attribute, diff })
        })
    }
}

impl Side<'_> {
    fn sum(&self, links: &[Link]) -> [u64; 2] {
        let part = |link: &Link| match *link {
            Link::Resource(place) => self.resources[place as usize],
            Link::Group(place) => self.groups[place as usize],
        };
        links.iter().map(part).fold([0; 2], |a, b| [0, 1].map(|n| a[n].wrapping_add(b[n])))
    }

    fn list(&self, links: &[Link], only_shared: bool) -> String {
        let mut places = self.catalog.expand(links.iter().copied());
        places.retain(|&place| !only_shared || self.shared[place]);
        places.sort_by_key(|&place| &self.catalog.resources()[place].address);
        addresses(self.catalog, places)
    }
}

fn addresses(catalog: &Catalog, places: impl IntoIterator<Item = usize>) -> String {
    places.into_iter().map(|place| format!("{}\n", catalog.resources()[place].address)).collect()
}

fn lines(old: &str, new: &str) -> Vec<String> {
    let diff = TextDiff::configure().timeout(PATIENCE).diff_lines(old, new);
    let mut changed = diff.iter_all_changes().filter(|line| line.tag() != ChangeTag::Equal);
    let show = |line: similar::Change<&str>| {
        format!("{}{}", line.tag(), line.value().strip_suffix('\n').unwrap_or(line.value()))
    };
    let mut shown: Vec<_> = changed.by_ref().take(MOST_LINES).map(show).collect();
    let rest: Vec<_> = changed.map(show).collect();
    if !rest.is_empty() {
        // The digest keeps nodes apart whose diffs differ only here.
        shown.push(format!("({} more lines, {})", rest.len(), Digest::of(rest.join("\n")).short()));
    }
    if !old.is_empty() && !new.is_empty() && old.ends_with('\n') != new.ends_with('\n') {
        shown.push("(the final newline differs)".into());
    }
    shown
}
