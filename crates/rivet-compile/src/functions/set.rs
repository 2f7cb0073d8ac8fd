//! Sets, which are sorted lists without repeats.

use std::cmp::Ordering;

use foldhash::HashSet;

use super::{
    Fault, Function, Outcome,
    arguments::{Arguments, charge_sort},
    conversion::unify,
    function,
};
use crate::{
    budget::Budget,
    value::{Kind, Reference, Value},
};

pub(super) const FUNCTIONS: &[Function] = &[
    function(
        "setintersection(set, sets...)",
        "What is in all of them.",
        r#"setintersection(["a", "b"], ["b", "c"])"#,
        |budget, args| select(budget, args, true),
    ),
    function(
        "setproduct(first, second, others...)",
        "Every way to take one element from each.",
        r#"setproduct(["a", "b"], [1, 2])"#,
        product,
    ),
    function(
        "setsubtract(set, other)",
        "What is in the first and not in the second.",
        r#"setsubtract(["a", "b"], ["b"])"#,
        |budget, args| select(budget, args, false),
    ),
    function(
        "setunion(set, sets...)",
        "What is in any of them.",
        r#"setunion(["c", "a"], ["b", "a"])"#,
        |budget, args| {
            let all = elements(budget, args)?;
            into_set(budget, all)
        },
    ),
];

/// `items` sorted, each once.
pub(super) fn into_set(budget: &mut Budget, mut items: Vec<Value>) -> Outcome {
    charge_sort(budget, items.len(), items.iter().map(Value::weight).fold(0, u64::saturating_add))?;
    items.sort_by(order);
    items.dedup();
    Ok(items.into())
}

/// The order of a set's elements: each kind in its natural order, and null last.
pub(crate) fn order(a: &Value, b: &Value) -> Ordering {
    fn first_difference(mut orders: impl Iterator<Item = Ordering>) -> Ordering {
        orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
    }
    let rank = |value: &Value| match value.kind {
        Kind::Bool(value) => (0, value.into()),
        Kind::Number(_) => (1, 0),
        Kind::String(_) => (2, 0),
        Kind::List(_) => (3, 0),
        Kind::Map(_) => (4, 0),
        Kind::Asset(_) => (5, 0),
        Kind::Reference(Reference::Resource(position)) => (6, position),
        Kind::Reference(Reference::Module(position)) => (7, position),
        Kind::Reference(Reference::Identity(position)) => (8, position),
        Kind::Null => (9, 0),
    };
    match (&a.kind, &b.kind) {
        (Kind::Number(a), Kind::Number(b)) => a.cmp(b),
        (Kind::String(a), Kind::String(b)) => a.cmp(b),
        (Kind::List(a), Kind::List(b)) => {
            first_difference(a.iter().zip(b.iter()).map(|(a, b)| order(a, b)))
                .then(a.len().cmp(&b.len()))
        }
        (Kind::Map(a), Kind::Map(b)) => {
            let entries =
                a.iter().zip(b.iter()).map(|(a, b)| a.0.cmp(&b.0).then_with(|| order(&a.1, &b.1)));
            first_difference(entries).then(a.len().cmp(&b.len()))
        }
        (Kind::Asset(a), Kind::Asset(b)) => {
            serde_json::to_vec(a).ok().cmp(&serde_json::to_vec(b).ok())
        }
        _ => rank(a).cmp(&rank(b)),
    }
}

/// The elements of all the arguments in turn, brought to one type.
fn elements(budget: &mut Budget, args: &[Value]) -> Result<Vec<Value>, Fault> {
    let mut all = Vec::new();
    for index in 0..args.len() {
        let list = args.list(index)?;
        budget.elements(list.len() as u64)?;
        all.extend_from_slice(list);
    }
    unify(budget, &all).map_err(|fault| match fault {
        Fault::Argument(..) => {
            Fault::Call("the elements of all the sets must be of one type".into())
        }
        other => other,
    })
}

/// The elements of the first argument that are in every other one, or in none.
fn select(budget: &mut Budget, args: &[Value], shared: bool) -> Outcome {
    let all = elements(budget, args)?;
    let (first, mut rest) = all.split_at(args.list(0)?.len());
    let mut kept: HashSet<_> = first.iter().collect();
    for index in 1..args.len() {
        let (other, after) = rest.split_at(args.list(index)?.len());
        if shared {
            kept = other.iter().filter(|item| kept.contains(item)).collect();
        } else {
            other.iter().for_each(|item| _ = kept.remove(item));
        }
        rest = after;
    }
    into_set(budget, kept.into_iter().cloned().collect())
}

fn product(budget: &mut Budget, args: &[Value]) -> Outcome {
    let mut lists = Vec::new();
    for index in 0..args.len() {
        lists.push(unify(budget, args.list(index)?).map_err(|fault| match fault {
            Fault::Argument(_, why) => Fault::Argument(index, why),
            other => other,
        })?);
    }
    let count = lists.iter().map(Vec::len).fold(1, usize::saturating_mul);
    budget.elements((count as u64).saturating_mul(lists.len() as u64 + 3))?;
    let combination = |number: usize| {
        let mut period = count;
        let pick = |list: &Vec<Value>| {
            period /= list.len();
            list[number / period % list.len()].clone()
        };
        Value::from(lists.iter().map(pick).collect::<Vec<_>>())
    };
    Ok((0..count).map(combination).collect::<Vec<_>>().into())
}
