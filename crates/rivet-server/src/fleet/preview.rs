//! What a release would change, on which nodes.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use rayon::prelude::*;
use rivet_assets::Pointer;
use rivet_catalog::{Catalog, Digest, Environment};
use rivet_config::Error;
use rivet_registry::Inputs;
use serde::Serialize;

use super::diff::{self, Change, Texts};
use super::{Fleet, failed};
use crate::compile::{STACK_BYTES, describe};
use crate::library::Site;
use crate::lock;

/// Nodes whose facts are in memory at once.
const PAGE: u32 = 256;

/// What a candidate release would do to an environment's nodes.
#[derive(Debug, Serialize)]
pub struct Preview {
    /// The candidate.
    pub release: Digest,
    /// Whose nodes it was compiled for.
    pub environment: Environment,
    /// How many nodes would get what they get now.
    pub unchanged: usize,
    /// The others: failures first, and then the largest groups.
    pub groups: Vec<Group>,
    /// Why some nodes have no present catalog to compare with.
    pub warnings: Vec<String>,
}

/// Nodes on which the candidate has the same effect.
#[derive(Debug, Serialize)]
pub struct Group {
    /// That effect.
    #[serde(flatten)]
    pub outcome: Outcome,
    /// Their names, sorted.
    pub nodes: Vec<String>,
}

/// The candidate's effect on a node.
#[derive(Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(tag = "status", rename_all = "snake_case")]
pub enum Outcome {
    /// The candidate does not compile for it.
    Failed {
        /// The mistakes, each with its position.
        error: String,
    },
    /// Its facts were over its quota, so nothing can be said.
    Unknown,
    /// Its catalog would differ.
    Changed {
        /// How. If it gets no catalog now, every resource is new.
        changes: Vec<Change>,
    },
}

/// What an environment serves now.
struct Present {
    pointer: Option<Pointer>,
    sites: HashMap<Digest, Arc<Site>>,
    warnings: Vec<String>,
}

impl Present {
    fn site(&self, node: &str) -> Option<&Arc<Site>> {
        self.sites.get(&self.pointer.as_ref()?.release_for(node))
    }
}

/// What a preview compares.
struct Comparison<'a> {
    environment: &'a Environment,
    candidate: &'a Site,
    texts: Texts<'a>,
}

impl Fleet {
    /// Compiles `release`, a digest or the start of one, beside each node's present release, on
    /// every core. `progress` hears how many nodes are done, of how many.
    pub async fn preview(
        &self,
        release: &str,
        environment: &Environment,
        progress: impl Fn(u64, u64),
    ) -> Result<Preview, Error> {
        let total = self.registry.count_inputs(environment).await.map_err(failed)?;
        if total == 0 {
            // To report no changes would pass a release that was never tried.
            return Err(failed(format_args!("no node has checked in to `{environment}`"))
                .help("`rivet-server node list` shows each node's environment"));
        }
        let release = self.state.library.store().resolve(release).await.map_err(failed)?;
        let candidate = self.site(release).await?;
        let present = self.present(environment).await;
        let texts =
            Texts::new(present.sites.values().chain([&candidate]).map(|site| &*site.release));
        let comparison = Comparison { environment, candidate: &candidate, texts };
        let threads = rayon::ThreadPoolBuilder::new().stack_size(STACK_BYTES).build();
        let threads = threads.map_err(failed)?;

        let groups = Mutex::new(HashMap::<Outcome, Vec<String>>::new());
        let (mut done, mut after) = (0, String::new());
        loop {
            progress(done as u64, total.max(done as u64));
            let page =
                self.registry.inputs_after(environment, &after, PAGE).await.map_err(failed)?;
            let Some(last) = page.last() else { break };
            (done, after) = (done + page.len(), last.node.clone());
            let compare = |inputs: Inputs| {
                if let Some(outcome) =
                    self.outcome(&comparison, present.site(&inputs.node), &inputs)
                {
                    lock(&groups).entry(outcome).or_default().push(inputs.node);
                }
            };
            threads.install(|| page.into_par_iter().for_each(compare));
        }

        let groups = sorted(std::mem::take(&mut *lock(&groups)));
        let unchanged = done - groups.iter().map(|group| group.nodes.len()).sum::<usize>();
        let warnings = present.warnings;
        Ok(Preview { release, environment: environment.clone(), unchanged, groups, warnings })
    }

    /// A broken pointer or release is only a warning, since the candidate may be its cure.
    async fn present(&self, environment: &Environment) -> Present {
        let mut warnings = Vec::new();
        let mut warn = |what: &str, cause: String| {
            warnings.push(format!("{what}, so every resource of its nodes shows as new: {cause}"));
        };
        let pointer = self.state.library.store().pointer(environment).await;
        let pointer = pointer.unwrap_or_else(|error| {
            warn(&format!("the pointer of `{environment}` cannot be read"), error.to_string());
            None
        });
        let mut sites = HashMap::<_, Arc<Site>>::new();
        for digest in pointer.iter().flat_map(Pointer::serving) {
            let cause = match self.state.library.load(digest).await {
                Ok(site) => {
                    sites.entry(digest).or_insert(site).program.as_ref().err().map(describe)
                }
                Err(cause) => Some(cause),
            };
            if let Some(cause) = cause {
                warn(&format!("the release {} cannot be loaded", digest.short()), cause);
            }
        }
        Present { pointer, sites, warnings }
    }

    fn outcome(
        &self,
        comparison: &Comparison<'_>,
        present: Option<&Arc<Site>>,
        inputs: &Inputs,
    ) -> Option<Outcome> {
        let Some(rehearsal) = self.rehearsal(comparison.environment, inputs) else {
            return Some(Outcome::Unknown);
        };
        let new = match rehearsal.compile(comparison.candidate) {
            Ok(compiled) => compiled.catalog,
            Err(problems) => return Some(Outcome::Failed { error: describe(&problems) }),
        };
        let old = match present.and_then(|site| rehearsal.compile(site).ok()) {
            Some(compiled) => compiled.catalog,
            None => {
                Catalog::new(Vec::new(), Vec::new(), Default::default()).expect("it has no edge")
            }
        };
        let changes = diff::between(&old, &new, &comparison.texts);
        (!changes.is_empty()).then_some(Outcome::Changed { changes })
    }
}

fn sorted(groups: HashMap<Outcome, Vec<String>>) -> Vec<Group> {
    let mut groups: Vec<_> =
        groups.into_iter().map(|(outcome, nodes)| Group { outcome, nodes }).collect();
    groups.iter_mut().for_each(|group| group.nodes.sort_unstable());
    groups.sort_by_cached_key(|Group { outcome, nodes }| {
        let is_change = matches!(outcome, Outcome::Changed { .. });
        (is_change, std::cmp::Reverse(nodes.len()), nodes[0].clone())
    });
    groups
}
