//! `format` and `formatlist`: Go's `printf`, as OpenTofu has it.

mod number;
mod verb;

use verb::Verb;

use super::{
    Fault, Function, Outcome,
    arguments::{Arguments, wrong},
    function,
    string::{characters, split_characters},
};
use crate::{
    budget::Budget,
    formats::{Output, json},
    value::{Kind, Value},
};

pub(super) const FUNCTIONS: &[Function] = &[
    function(
        "format(pattern, values...)",
        "The pattern with its verbs filled in: `%s` string, `%q` quoted string, `%d` `%x` `%X` `%o` `%b` integer, \
         `%f` `%e` `%E` `%g` `%G` number, `%t` bool, `%v` anything, `%#v` JSON, and `%%`. \
         Flags, a width, a `.precision` and an `[index]` may come between.",
        r#"format("%s-%03d", "web", 7)"#,
        format,
    ),
    function(
        "formatlist(pattern, values...)",
        "`format` once for each position in the lists, which have one length. Other values are repeated.",
        r#"formatlist("%s:%d", ["a", "b"], 22)"#,
        formatlist,
    ),
];

fn format(budget: &mut Budget, args: &[Value]) -> Outcome {
    let pattern = args.text(0)?;
    let mut out = Output::new(budget);
    let (mut rest, mut next, mut highest) = (&*pattern, 1, 0);
    while let Some((literal, after)) = rest.split_once('%') {
        out.push(literal)?;
        if let Some(after) = after.strip_prefix('%') {
            out.push("%")?;
            rest = after;
            continue;
        }
        let offset = pattern.len() - after.len() - 1;
        let malformed = || {
            wrong(
                0,
                format!(
                    "has a `%` at offset {offset} that starts no verb; write `%%` for the sign itself"
                ),
            )
        };
        let (verb, after) = Verb::parse(after).ok_or_else(malformed)?;
        let index = verb.index.unwrap_or(next);
        if index >= args.len() {
            return Err(Fault::Call(format!(
                "the pattern needs value {index}, but has only {}",
                args.len() - 1
            )));
        }
        write_verb(&mut out, &verb, args, index)?;
        (rest, next, highest) = (after, index + 1, highest.max(index));
    }
    if highest + 1 < args.len() {
        return Err(wrong(highest + 1, "has no verb in the pattern"));
    }
    out.push(rest)?;
    Ok(out.into())
}

fn write_verb(out: &mut Output, verb: &Verb, args: &[Value], index: usize) -> Result<(), Fault> {
    let value = &args[index];
    // With `[index]`, one large argument can be read any number of times.
    out.budget().scan(value.weight())?;
    match (verb.letter, &value.kind) {
        (b's' | b'q', _) => {
            let text = args.text(index)?;
            let precision = verb.precision.filter(|&precision| precision > 0);
            let text = precision.map_or(&*text, |precision| split_characters(&text, precision).0);
            if verb.letter == b's' {
                return pad(out, verb, text);
            }
            let quoted =
                json::encode(out.budget(), &text.into()).map_err(|error| error.of(index))?;
            pad(out, verb, &quoted)
        }
        (b'v', Kind::String(text)) if !verb.sharp => pad(out, verb, text),
        (b'v', Kind::Number(number)) if !verb.sharp => pad(out, verb, &number::shortest(*number)),
        (b'v', _) => {
            let text = json::encode(out.budget(), value).map_err(|error| error.of(index))?;
            pad(out, verb, &text)
        }
        (b't', _) => {
            Ok(out.push(if args.read(index, Value::to_bool)? { "true" } else { "false" })?)
        }
        (b'd' | b'b' | b'o' | b'x' | b'X', _) => {
            number::write_integer(out, verb, args.number(index)?, index)
        }
        (b'e' | b'E' | b'f' | b'g' | b'G', _) => {
            Ok(number::write_float(out, verb, args.number(index)?)?)
        }
        (letter, _) => Err(wrong(0, format!("has `%{}`, which is not a verb", char::from(letter)))),
    }
}

fn pad(out: &mut Output, verb: &Verb, text: &str) -> Result<(), Fault> {
    let missing = if verb.width == 0 { 0 } else { verb.width.saturating_sub(characters(text)) };
    let filler = if verb.zero { '0' } else { ' ' };
    out.repeat(filler, if verb.minus { 0 } else { missing })?;
    out.push(text)?;
    Ok(out.repeat(filler, if verb.minus { missing } else { 0 })?)
}

fn formatlist(budget: &mut Budget, args: &[Value]) -> Outcome {
    args.text(0)?;
    let mut lists =
        args.iter().enumerate().filter_map(|(index, it)| Some((index, it.as_list()?.len())));
    let rows = lists.next().map_or(1, |(_, length)| length);
    if let Some((index, length)) = lists.find(|&(_, length)| length != rows) {
        return Err(wrong(
            index,
            format!("has {length} elements, but the list before it has {rows}"),
        ));
    }
    budget.elements(rows as u64)?;
    let format_row = |row: usize| {
        budget.steps(args.len() as u64)?;
        let row: Vec<_> =
            args.iter().map(|it| it.as_list().map_or(it, |list| &list[row]).clone()).collect();
        budget.scan(row[0].weight())?;
        budget.bytes(Budget::TEXT_HEADER_BYTES)?;
        format(budget, &row)
    };
    Ok((0..rows).map(format_row).collect::<Result<Vec<_>, _>>()?.into())
}
