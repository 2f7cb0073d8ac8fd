//! Functions on numbers.

use super::{
    Fault, Function, Outcome,
    arguments::{Arguments, wrong},
    function,
};
use crate::{
    budget::Budget,
    value::{Number, Value},
};

pub(super) const FUNCTIONS: &[Function] = &[
    function("abs(number)", "The number without its sign.", "abs(-3)", |_, args| {
        let number = args.number(0)?;
        Ok(number.max(-number).into())
    }),
    function(
        "ceil(number)",
        "The least integer that is not below the number.",
        "ceil(4.2)",
        |_, args| round(args, f64::ceil),
    ),
    function(
        "floor(number)",
        "The greatest integer that is not above the number.",
        "floor(4.8)",
        |_, args| round(args, f64::floor),
    ),
    function("log(number, base)", "The logarithm of the number.", "log(1024, 2)", |_, args| {
        finite(args.number(0)?.as_f64().ln() / args.number(1)?.as_f64().ln())
    }),
    function(
        "max(number, numbers...)",
        "The greatest. For a list, write `max(list...)`.",
        "max(2, 7, 4)",
        |_, args| extreme(args, Number::max),
    ),
    function(
        "min(number, numbers...)",
        "The least. For a list, write `min(list...)`.",
        "min(2, 7, 4)",
        |_, args| extreme(args, Number::min),
    ),
    function(
        "parseint(string, base)",
        "The integer that the string spells in a base from 2 to 62.",
        r#"parseint("755", 8)"#,
        parseint,
    ),
    function("pow(number, power)", "The number raised to the power.", "pow(2, 10)", pow),
    function(
        "range(start, limit?, step?)",
        "The numbers from `start` up to, but without, `limit`. With one argument, that is the limit and the start is 0.",
        "range(1, 10, 4)",
        range,
    ),
    function(
        "signum(number)",
        "-1, 0 or 1, as the number is negative, zero or positive.",
        "signum(-40)",
        |_, args| Ok((args.number(0)?.cmp(&ZERO) as i64).into()),
    ),
    function("sum(list)", "The total of a list that is not empty.", "sum([1, 2, 3])", |_, args| {
        let numbers = args.elements(0, Value::to_number)?;
        if numbers.is_empty() {
            return Err(wrong(
                0,
                "must not be empty; `sum(concat([0], list))` gives 0 for an empty list",
            ));
        }
        numbers
            .into_iter()
            .try_fold(ZERO, Number::checked_add)
            .map(Value::from)
            .ok_or_else(not_finite)
    }),
];

const ZERO: Number = Number::Int(0);

fn not_finite() -> Fault {
    Fault::Call("the result is not a finite number".into())
}

fn finite(value: f64) -> Outcome {
    Number::from_f64(value).map(Value::from).ok_or_else(not_finite)
}

fn round(args: &[Value], direction: fn(f64) -> f64) -> Outcome {
    match args.number(0)? {
        Number::Float(value) => finite(direction(value)),
        whole => Ok(whole.into()),
    }
}

fn extreme(args: &[Value], pick: fn(Number, Number) -> Number) -> Outcome {
    let fold = |best, index| Ok::<_, Fault>(pick(best, args.number(index)?));
    Ok((1..args.len()).try_fold(args.number(0)?, fold)?.into())
}

fn parseint(_: &mut Budget, args: &[Value]) -> Outcome {
    let text = args[0].as_str().ok_or_else(|| wrong(0, args[0].mismatch("a string")))?;
    let base = args.int(1)?;
    if !(2..=62).contains(&base) {
        return Err(wrong(1, "must be from 2 to 62"));
    }
    let digit = |c: char| {
        let capital = if base > 36 && c.is_ascii_uppercase() { 26 } else { 0 };
        Some(i64::from(c.to_digit(36)? + capital)).filter(|&digit| digit < base)
    };
    let digits = text.strip_prefix(['+', '-']).unwrap_or(text);
    if digits.is_empty() || digits.chars().any(|c| digit(c).is_none()) {
        return Err(wrong(0, format!("is not an integer in base {base}")));
    }
    let push =
        |total: Number, digit: i64| total.checked_mul(base.into())?.checked_add(digit.into());
    let magnitude = digits.chars().filter_map(digit).try_fold(ZERO, push).ok_or_else(not_finite)?;
    Ok(if text.starts_with('-') { -magnitude } else { magnitude }.into())
}

fn pow(_: &mut Budget, args: &[Value]) -> Outcome {
    let (base, power) = (args.number(0)?, args.number(1)?);
    let exact = || base.as_i128()?.checked_pow(power.as_i128()?.try_into().ok()?);
    match exact() {
        Some(whole) => Ok(Number::from_i128(whole).into()),
        None => finite(base.as_f64().powf(power.as_f64())),
    }
}

fn range(budget: &mut Budget, args: &[Value]) -> Outcome {
    let (start, limit) =
        if args.len() == 1 { (ZERO, args.number(0)?) } else { (args.number(0)?, args.number(1)?) };
    let step = if args.len() == 3 {
        args.number(2)?
    } else {
        Number::Int(if limit < start { -1 } else { 1 })
    };
    let direction = limit.cmp(&start);
    if direction.is_eq() {
        return Ok(Vec::new().into());
    }
    if step.cmp(&ZERO) != direction {
        return Err(wrong(2, "must lead from the start towards the limit"));
    }
    let count =
        limit.checked_sub(start).and_then(|span| span.checked_div(step)).ok_or_else(not_finite)?;
    let count = count.as_f64().ceil() as u64;
    budget.elements(count)?;
    let nth = |n: u64| start.checked_add(step.checked_mul(n.into())?).and_then(without_residue);
    let numbers = (0..count).map_while(nth).take_while(|number| limit.cmp(number) == direction);
    Ok(numbers.map(Value::from).collect::<Vec<_>>().into())
}

/// Three steps of 0.1 are 0.3 to an author, and to OpenTofu with its wider floats.
fn without_residue(number: Number) -> Option<Number> {
    match number {
        Number::Float(value) => Number::parse(&format!("{value:.14e}")),
        whole => Some(whole),
    }
}
