//! Whether claims hold what a rule demands: all of any one group.

use serde_json::{Map, Value};

use crate::Claims;

/// Groups of required claims. Claims match if they meet every requirement of some group.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClaimsMatcher(Vec<Claims>);

/// Why groups of required claims cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidPattern {
    /// There are no groups.
    #[error("the list is empty; write at least one group of claims, or leave the setting out")]
    NoGroups,
    /// The group of this number, counted from 1, is empty.
    #[error("group {0} is empty, and would match everyone")]
    EmptyGroup(usize),
    /// The value at this path is null, `{}` or `[]`.
    #[error("`{0}` is null or empty, so it demands nothing")]
    EmptyValue(String),
}

/// The names that lead to a claim through nested objects.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ClaimPath(Vec<String>);

/// A string, number or boolean, in a form that is equal exactly when the values match.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Scalar(ScalarKind);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum ScalarKind {
    Text(String),
    Flag(bool),
    Whole(i128),
    Fraction(u64),
}

/// One value that a group demands. An index can find the group by it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Requirement {
    /// Where the value must be.
    pub path: ClaimPath,
    /// What it must be.
    pub value: Scalar,
}

impl ClaimsMatcher {
    /// Checks that every group, and every part of one, demands something.
    pub fn new(groups: Vec<Claims>) -> Result<Self, InvalidPattern> {
        if groups.is_empty() {
            return Err(InvalidPattern::NoGroups);
        }
        for (index, group) in groups.iter().enumerate() {
            if group.is_empty() {
                return Err(InvalidPattern::EmptyGroup(index + 1));
            }
            requirements(group)?;
        }
        Ok(Self(groups))
    }

    /// Whether the claims contain all of some group, nested alike and with equal types.
    ///
    /// A list claim matches by any of its elements. A list in a group demands a list claim that
    /// matches each of its elements.
    pub fn matches(&self, claims: &Claims) -> bool {
        self.0.iter().any(|group| contains(claims, group))
    }

    /// For each group, the values that matching claims must have. None is without any.
    pub fn groups(&self) -> impl Iterator<Item = Vec<Requirement>> {
        self.0.iter().map(|group| requirements(group).expect("`new` checked each group"))
    }
}

impl ClaimPath {
    /// The names, outermost first.
    pub fn names(&self) -> &[String] {
        &self.0
    }

    /// Every value that the claims have at this path, looking into each list on the way.
    pub fn values(&self, claims: &Claims) -> Vec<Scalar> {
        fn collect(value: &Value, path: &[String], found: &mut Vec<Scalar>) {
            match (value, path) {
                (Value::Array(items), _) => items.iter().for_each(|v| collect(v, path, found)),
                (_, []) => found.extend(Scalar::new(value)),
                (_, [name, rest @ ..]) => {
                    value.get(name).into_iter().for_each(|v| collect(v, rest, found));
                }
            }
        }

        let mut found = Vec::new();
        if let Some((name, rest)) = self.0.split_first()
            && let Some(value) = claims.get(name)
        {
            collect(value, rest, &mut found);
        }
        found
    }
}

impl Scalar {
    fn new(value: &Value) -> Option<Self> {
        Some(Self(match value {
            Value::String(text) => ScalarKind::Text(text.clone()),
            Value::Bool(flag) => ScalarKind::Flag(*flag),
            // JSON has one type of number, so 1.0 is 1.
            Value::Number(number) => match (number.as_i128(), number.as_f64()?) {
                (Some(whole), _) => ScalarKind::Whole(whole),
                (None, float) if float.fract() == 0.0 && float.abs() < 2_f64.powi(53) => {
                    ScalarKind::Whole(float as i128)
                }
                (None, float) => ScalarKind::Fraction(float.to_bits()),
            },
            Value::Null | Value::Array(_) | Value::Object(_) => return None,
        }))
    }
}

fn contains(claims: &Claims, wanted: &Claims) -> bool {
    wanted.iter().all(|(name, wanted)| claims.get(name).is_some_and(|claim| meets(claim, wanted)))
}

fn meets(claim: &Value, wanted: &Value) -> bool {
    match (claim, wanted) {
        (Value::Array(_), Value::Array(all)) => all.iter().all(|wanted| meets(claim, wanted)),
        (Value::Array(items), _) => items.iter().any(|item| meets(item, wanted)),
        (Value::Object(claims), Value::Object(wanted)) => contains(claims, wanted),
        (Value::String(claim), Value::String(wanted)) => claim == wanted,
        _ => Scalar::new(claim).is_some_and(|claim| Some(claim) == Scalar::new(wanted)),
    }
}

fn requirements(group: &Map<String, Value>) -> Result<Vec<Requirement>, InvalidPattern> {
    let mut pending: Vec<_> = group.iter().map(|(name, v)| (vec![name.clone()], v)).collect();
    let mut found = Vec::new();
    while let Some((path, value)) = pending.pop() {
        match value {
            Value::Array(items) if !items.is_empty() => {
                pending.extend(items.iter().map(|item| (path.clone(), item)));
            }
            Value::Object(members) if !members.is_empty() => {
                let below = |name: &String| path.iter().chain([name]).cloned().collect();
                pending.extend(members.iter().map(|(name, value)| (below(name), value)));
            }
            _ => match Scalar::new(value) {
                Some(value) => found.push(Requirement { path: ClaimPath(path), value }),
                None => return Err(InvalidPattern::EmptyValue(path.join("."))),
            },
        }
    }
    Ok(found)
}
