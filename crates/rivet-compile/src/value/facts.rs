//! Facts as a service receives them. A site reads few of a host's facts, so the larger ones stay text until it does.

use std::{borrow::Cow, fmt};

use rivet_diagnostic::without_position;
use serde::{
    Deserialize, Deserializer,
    de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor},
};
use serde_json::value::RawValue;

use super::{
    List, Map, Marks, Value,
    collection::Summary,
    json::{Key, repeated},
};
use crate::budget::Budget;

/// A shorter list or map costs less to build than to put off.
const SHORTEST_DEFERRED: usize = 256;

/// A JSON object, read with serde_json's `from_slice` or `from_str`. All of it is checked as [`Value::from_json`] would,
/// and gives an equal value, but its larger members are built only when something looks into them.
#[derive(Debug)]
pub struct JsonFacts(pub Value);

impl JsonFacts {
    /// How many lists and maps lie within one another, the object itself included.
    pub fn depth(&self) -> usize {
        self.0.nesting().into()
    }
}

impl<'de> Deserialize<'de> for JsonFacts {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(FactsVisitor)
    }
}

struct FactsVisitor;

impl<'de> Visitor<'de> for FactsVisitor {
    type Value = JsonFacts;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("`facts` to be an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<JsonFacts, A::Error> {
        let (mut entries, mut keys) = (Vec::new(), Vec::new());
        while let Some((Key(name), json)) = map.next_entry::<_, &RawValue>()? {
            let value = fact(json.get(), &mut keys).map_err(|error| {
                // Its position counts from the start of the fact. The outer reader adds a true one.
                let message = error.to_string();
                let cause = without_position(&message);
                de::Error::custom(format_args!("{cause} in the fact {name:?}, which ends"))
            })?;
            entries.push((name, value));
        }
        let facts = Map::from_distinct(entries).map_err(|name| repeated(&name))?;
        Ok(JsonFacts(facts.into()))
    }
}

fn fact<'de>(json: &'de str, keys: &mut Vec<Cow<'de, str>>) -> serde_json::Result<Value> {
    if json.len() < SHORTEST_DEFERRED || !json.starts_with(['[', '{']) {
        return serde_json::from_str(json);
    }
    let whole = Survey { keys }.deserialize(&mut serde_json::Deserializer::from_str(json))?;
    let summary = Summary { weight: whole.weight - Budget::ELEMENT_BYTES, ..whole };
    let (is_list, json) = (json.starts_with('['), json.to_owned());
    let build = move || serde_json::from_str::<Value>(&json).expect("the survey has checked it");
    Ok(if is_list {
        List::deferred(summary, move || build().as_list().expect("it has brackets").clone()).into()
    } else {
        Map::deferred(summary, move || build().as_map().expect("it has braces").clone()).into()
    })
}

/// Checks a value and gives its weight and nesting, without building it.
struct Survey<'k, 'de> {
    /// The keys so far of each map that is open.
    keys: &'k mut Vec<Cow<'de, str>>,
}

fn scalar<E>(bytes: usize) -> Result<Summary, E> {
    Ok(Summary { weight: Budget::ELEMENT_BYTES + bytes as u64, nesting: 0, marks: Marks::NONE })
}

fn collection<E>(contents: Summary) -> Result<Summary, E> {
    Ok(Summary { weight: Budget::ELEMENT_BYTES + contents.weight, ..contents })
}

impl<'de> DeserializeSeed<'de> for Survey<'_, 'de> {
    type Value = Summary;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Summary, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Survey<'_, 'de> {
    type Value = Summary;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Summary, E> {
        scalar(0)
    }

    fn visit_bool<E>(self, _: bool) -> Result<Summary, E> {
        scalar(0)
    }

    fn visit_i64<E>(self, _: i64) -> Result<Summary, E> {
        scalar(0)
    }

    fn visit_u64<E>(self, _: u64) -> Result<Summary, E> {
        scalar(0)
    }

    /// serde_json refuses a number that is not finite.
    fn visit_f64<E>(self, _: f64) -> Result<Summary, E> {
        scalar(0)
    }

    fn visit_str<E>(self, text: &str) -> Result<Summary, E> {
        scalar(text.len())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Summary, A::Error> {
        let mut contents = Summary::EMPTY;
        while let Some(item) = seq.next_element_seed(Survey { keys: self.keys })? {
            contents = contents.holding(0, item);
        }
        collection(contents)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Summary, A::Error> {
        let (mut contents, first) = (Summary::EMPTY, self.keys.len());
        while let Some(BorrowedKey(key)) = map.next_key()? {
            let member = map.next_value_seed(Survey { keys: self.keys })?;
            contents = contents.holding(key.len(), member);
            self.keys.push(key);
        }
        // Any order brings equal keys together, and most differ in length.
        let keys = &mut self.keys[first..];
        keys.sort_unstable_by(|a, b| a.len().cmp(&b.len()).then_with(|| a.cmp(b)));
        if let Some(pair) = keys.windows(2).find(|pair| pair[0] == pair[1]) {
            return Err(repeated(&pair[0]));
        }
        self.keys.truncate(first);
        collection(contents)
    }
}

#[derive(Deserialize)]
#[serde(transparent)]
struct BorrowedKey<'a>(#[serde(borrow)] Cow<'a, str>);

#[cfg(test)]
mod tests {
    use super::*;

    fn json(random: &mut fastrand::Rng, depth: u8) -> String {
        const SCALARS: [&str; 9] = [
            "null",
            "true",
            "-0",
            "1.5e3",
            "18446744073709551616",
            r#""""#,
            r#""a/b \n é \ud83d\ude00""#,
            "1e999",
            r#""\ud83d""#,
        ];
        let count = random.usize(..6);
        match random.u8(..if depth == 0 { 1 } else { 3 }) {
            0 if random.u8(..) == 0 => SCALARS[random.usize(7..9)].into(),
            0 => SCALARS[random.usize(..7)].into(),
            1 => format!(
                "[{}]",
                Vec::from_iter((0..count).map(|_| json(random, depth - 1))).join(", ")
            ),
            _ => object(random, count, depth - 1),
        }
    }

    fn object(random: &mut fastrand::Rng, count: usize, depth: u8) -> String {
        let member = |position| {
            // The escape spells `k0`, so it is sometimes a repeat.
            let key = if random.u8(..) == 0 { r"\u006b0".into() } else { format!("k{position}") };
            format!(r#""{key}": {}"#, json(random, depth))
        };
        format!("{{{}}}", Vec::from_iter((0..count).map(member)).join(",\n"))
    }

    #[test]
    fn facts_are_accepted_and_weighed_exactly_as_if_all_were_built() {
        let random = &mut fastrand::Rng::with_seed(1);
        let (mut accepted, mut refused) = (0, 0);
        for _ in 0..400 {
            let text = object(random, 4, 5);
            match (Value::from_json(text.as_bytes()), serde_json::from_str(&text)) {
                (Ok(built), Ok(JsonFacts(deferred))) => {
                    let summary = |value: &Value| value.as_map().unwrap().summary();
                    assert_eq!(summary(&deferred), summary(&built), "{text}");
                    assert_eq!(deferred, built);
                    accepted += 1;
                }
                (Err(_), Err(_)) => refused += 1,
                (built, deferred) => panic!("{built:?} and {deferred:?} from {text}"),
            }
        }
        assert!(accepted > 100 && refused > 20, "{accepted} accepted, {refused} refused");
    }

    #[test]
    fn a_mistake_in_a_fact_that_nothing_reads_is_named_and_placed() {
        let padding = "x".repeat(SHORTEST_DEFERRED);
        let text = format!("{{\n\"disks\": {{\"a\": \"{padding}\",\n\"a\": 1}}}}");
        assert_eq!(
            serde_json::from_str::<JsonFacts>(&text).unwrap_err().to_string(),
            r#"the key "a" is repeated in the fact "disks", which ends at line 3 column 8"#
        );
    }
}
