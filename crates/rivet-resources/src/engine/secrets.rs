//! Recognises sensitive values where a command that was not given them quotes them.
//!
//! A host knows that a value is sensitive, but not which part of it is the secret. So it looks for
//! each line, and for each word that could be one.

use foldhash::HashSet;
use rivet_catalog::Data;

/// What is shown in place of something sensitive.
pub(super) const HIDDEN: &str = "(sensitive)";

/// Hiding something shorter wherever it occurs would garble output, and protect nothing.
const SHORTEST: usize = 4;

#[derive(Default)]
pub(super) struct Secrets {
    /// Hidden wherever they occur.
    texts: HashSet<String>,
    /// Hidden unless they are part of a longer word.
    words: HashSet<String>,
}

impl Secrets {
    pub(super) fn add(&mut self, value: &Data) {
        match value {
            Data::Text(text) => text.lines().for_each(|line| self.add_line(line.trim())),
            Data::List(items) => items.iter().for_each(|item| self.add(item)),
            Data::Map(map) => map.values().for_each(|item| self.add(item)),
            _ => {}
        }
    }

    /// Has `text` hidden wherever it occurs.
    pub(super) fn add_text(&mut self, text: &str) {
        if text.len() >= SHORTEST {
            self.texts.insert(text.to_owned());
        }
    }

    fn add_line(&mut self, line: &str) {
        self.add_text(line);
        // A secret may hold punctuation or be set off by it, so the line is split in several ways.
        let values = line.split_once(['=', ':']).map(|(_, value)| value).into_iter();
        let fields = line.split(|c: char| c.is_whitespace() || "\"'".contains(c));
        let whole =
            values.chain(fields).map(|it| it.trim_matches([' ', '\t', '"', '\'', ',', ';']));
        let pieces = line.split(|c: char| c.is_whitespace() || "\"'=:,;@&?<>()[]{}".contains(c));
        // Hiding the names of settings and the prose of comments would leave little to read.
        let is_plain = |word: &str| {
            (line.starts_with('#') || line.starts_with(word))
                && word.chars().all(|c| c.is_ascii_alphabetic() || c == '_')
        };
        let words = whole.chain(pieces).filter(|word| word.len() >= SHORTEST && !is_plain(word));
        self.words.extend(words.map(str::to_owned));
    }

    /// `text` without the whole lines of sensitive values.
    pub(super) fn hide_lines(&self, text: &str) -> String {
        hide(text, self.texts.iter().flat_map(|secret| places(text, secret)))
    }

    /// `text` without the lines of sensitive values, or their words.
    pub(super) fn hide_words(&self, text: &str) -> String {
        let lines = self.texts.iter().flat_map(|secret| places(text, secret));
        let words =
            self.words.iter().flat_map(|word| places(text, word)).filter(|&(start, end)| {
                !text[..start].ends_with(char::is_alphanumeric)
                    && !text[end..].starts_with(char::is_alphanumeric)
            });
        hide(text, lines.chain(words))
    }
}

/// Where each occurrence of `secret` starts and ends.
fn places<'a>(text: &'a str, secret: &'a str) -> impl Iterator<Item = (usize, usize)> + 'a {
    text.match_indices(secret).map(|(start, found)| (start, start + found.len()))
}

/// Places that overlap are hidden as one, so that neither leaves a remnant of the other.
fn hide(text: &str, places: impl Iterator<Item = (usize, usize)>) -> String {
    let mut places: Vec<_> = places.collect();
    places.sort_unstable();
    let (mut shown, mut done) = (String::new(), 0);
    for (start, end) in places {
        if start >= done {
            shown.push_str(&text[done..start]);
            shown.push_str(HIDDEN);
        }
        done = done.max(end);
    }
    shown + &text[done..]
}
