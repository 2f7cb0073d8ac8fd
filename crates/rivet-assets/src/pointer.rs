//! Which release an environment uses, which it used before, and who gets its canary.

use std::fmt;

use globset::{Glob, GlobSet, GlobSetBuilder};
use jiff::{SignedDuration, Timestamp};
use rivet_catalog::Digest;
use serde::{Deserialize, Serialize};

use crate::layout::FORMAT;

/// History is capped, since every replica reads the whole pointer at each poll.
const HISTORY: usize = 200;
/// How long hosts may still be downloading a release that was replaced: a refresh grant lasts an
/// hour, and the URLs that it gives last another.
const DRAIN: SignedDuration = SignedDuration::from_hours(2);
/// More writers than can overtake one between its write and its reading back.
const REMEMBERED_CHANGES: usize = 32;

/// The contents of `environments/NAME.json`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pointer {
    format: u32,
    live: Deployment,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    canary: Option<Canary>,
    history: Vec<Deployment>,
    /// Releases that were taken out of service lately, and when.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    retired: Vec<Deployment>,
    /// Random ids of the latest changes. By them a writer whose answer was lost learns whether its
    /// change was made, and so never makes it twice.
    #[serde(default)]
    changes: Vec<u32>,
}

/// A release, and when an environment was pointed at it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Deployment {
    /// The release.
    pub release: Digest,
    /// When.
    pub at: Timestamp,
}

/// A release that only some of an environment's nodes get.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Canary {
    /// The release.
    pub release: Digest,
    /// When it began, or its audience last changed.
    pub at: Timestamp,
    /// Who gets it.
    pub audience: Audience,
}

/// The nodes that get a canary, chosen by their verified identity.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Audience {
    /// About this many in a hundred. Raising it keeps the nodes that were already chosen, and a
    /// later canary goes to the same ones.
    Percent(u8),
    /// Those that match.
    Nodes(NodeGlobs),
}

/// Patterns that are matched against a whole node identity.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(try_from = "Vec<String>", into = "Vec<String>")]
pub struct NodeGlobs {
    patterns: Vec<String>,
    set: GlobSet,
}

impl Pointer {
    /// The release of every node outside the canary.
    pub fn live(&self) -> Digest {
        self.live.release
    }

    /// When the live release became so.
    pub fn live_since(&self) -> Timestamp {
        self.live.at
    }

    /// The canary, if one is running.
    pub fn canary(&self) -> Option<&Canary> {
        self.canary.as_ref()
    }

    /// The releases that rollbacks return to, latest first.
    pub fn history(&self) -> &[Deployment] {
        &self.history
    }

    /// The release for the node with this verified identity.
    pub fn release_for(&self, node: &str) -> Digest {
        let canary = self.canary.as_ref().filter(|canary| canary.audience.includes(node));
        canary.map_or(self.live(), |canary| canary.release)
    }

    /// The live release, then the canary's if there is one.
    pub fn serving(&self) -> Vec<Digest> {
        [self.live()].into_iter().chain(self.canary.as_ref().map(|canary| canary.release)).collect()
    }

    pub(crate) fn new(release: Digest, now: Timestamp) -> Self {
        let (history, retired, changes) = Default::default();
        let live = Deployment { release, at: now };
        Self { format: FORMAT, live, canary: None, history, retired, changes }
    }

    /// Gives `release` to every node, which ends any canary.
    pub(crate) fn promoted(&self, release: Digest, now: Timestamp) -> Self {
        let mut next = Self { canary: None, ..self.clone() };
        if release != self.live() {
            next.live = Deployment { release, at: now };
            next.history.insert(0, self.live);
            next.history.truncate(HISTORY);
        }
        next
    }

    pub(crate) fn with_canary(&self, release: Digest, audience: Audience, now: Timestamp) -> Self {
        let same = |canary: &Canary| canary.release == release && canary.audience == audience;
        let canary = self.canary.clone().filter(same);
        let canary = canary.unwrap_or(Canary { release, at: now, audience });
        Self { canary: Some(canary), ..self.clone() }
    }

    /// One step back: the end of the canary, or else of the live release. What is undone leaves
    /// the history, so a second rollback goes further back instead of returning to it.
    pub(crate) fn rolled_back(&self, now: Timestamp) -> Option<Self> {
        let mut next = Self { canary: None, ..self.clone() };
        if self.canary.is_none() {
            next.live = Deployment { release: self.history.first()?.release, at: now };
            next.history.remove(0);
        }
        Some(next)
    }

    /// Records that this follows `previous` by the change `id`.
    pub(crate) fn stamped(mut self, previous: Option<&Self>, id: u32, now: Timestamp) -> Self {
        let serving = self.serving();
        let ended = previous.into_iter().flat_map(Self::serving).filter(|r| !serving.contains(r));
        self.retired.splice(..0, ended.map(|release| Deployment { release, at: now }));
        self.retired.retain(|retired| now.duration_since(retired.at) < DRAIN);
        self.retired.truncate(HISTORY);
        self.changes.insert(0, id);
        self.changes.truncate(REMEMBERED_CHANGES);
        self
    }

    pub(crate) fn has_change(&self, id: u32) -> bool {
        self.changes.contains(&id)
    }

    /// The releases that a prune must keep. `written` is when the store last wrote this pointer.
    pub(crate) fn kept(&self, history: usize, written: Timestamp, now: Timestamp) -> Vec<Digest> {
        let draining = |retired: &&Deployment| now.duration_since(retired.at.min(written)) < DRAIN;
        let past = self.history.iter().take(history).chain(self.retired.iter().filter(draining));
        past.map(|deployment| deployment.release).chain(self.serving()).collect()
    }
}

impl Audience {
    /// Whether the node with this verified identity is among them.
    pub fn includes(&self, node: &str) -> bool {
        match self {
            Self::Percent(percent) => {
                let [a, b, c, d, ..] = *Digest::of(node).as_bytes();
                u32::from_be_bytes([a, b, c, d]) % 100 < u32::from(*percent)
            }
            Self::Nodes(globs) => globs.set.is_match(node),
        }
    }
}

impl fmt::Display for Audience {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Percent(percent) => write!(f, "{percent}% of nodes"),
            Self::Nodes(globs) => {
                let quoted: Vec<_> =
                    globs.patterns.iter().map(|glob| format!("{glob:?}")).collect();
                write!(f, "nodes matching {}", quoted.join(" or "))
            }
        }
    }
}

impl TryFrom<Vec<String>> for NodeGlobs {
    type Error = String;

    fn try_from(patterns: Vec<String>) -> Result<Self, String> {
        let mut set = GlobSetBuilder::new();
        for pattern in &patterns {
            set.add(Glob::new(pattern).map_err(|error| error.to_string())?);
        }
        Ok(Self { set: set.build().map_err(|error| error.to_string())?, patterns })
    }
}

impl From<NodeGlobs> for Vec<String> {
    fn from(globs: NodeGlobs) -> Self {
        globs.patterns
    }
}

impl PartialEq for NodeGlobs {
    fn eq(&self, other: &Self) -> bool {
        self.patterns == other.patterns
    }
}

impl Eq for NodeGlobs {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_growing_percentage_keeps_its_nodes_and_is_about_right() {
        let chosen = |percent| -> Vec<u32> {
            let node = |n: &u32| format!("urn:rivet:node:web-{n}");
            (0..2000).filter(|n| Audience::Percent(percent).includes(&node(n))).collect()
        };
        let (few, more) = (chosen(10), chosen(50));
        assert!((150..250).contains(&few.len()), "{}", few.len());
        assert!((900..1100).contains(&more.len()), "{}", more.len());
        assert!(few.iter().all(|node| more.contains(node)));
        assert_eq!((chosen(0).len(), chosen(100).len()), (0, 2000));
    }

    #[test]
    fn globs_match_whole_identities_across_slashes() {
        let patterns = vec!["urn:rivet:node:web-*".to_owned(), "attested:k8s:*".to_owned()];
        let audience = Audience::Nodes(patterns.try_into().unwrap());
        assert!(audience.includes("urn:rivet:node:web-01"));
        assert!(audience.includes("attested:k8s:shop/cart"));
        assert!(!audience.includes("oidc:x:urn:rivet:node:web-01"));
    }

    #[test]
    fn a_rolled_back_release_is_kept_while_hosts_may_be_downloading_it() {
        let (a, b, start) = (Digest::of("a"), Digest::of("b"), Timestamp::UNIX_EPOCH);
        let before = Pointer::new(a, start).promoted(b, start);
        let after = before.rolled_back(start).unwrap().stamped(Some(&before), 1, start);
        assert_eq!(after.kept(0, start, start + SignedDuration::from_mins(90)), [b, a]);
        assert_eq!(after.kept(0, start, start + DRAIN), [a]);
    }
}
