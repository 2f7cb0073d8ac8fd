//! Which neighbouring tokens have a space between them.

use rivet_diagnostic::syntax::TokenKind::{Close, Comment, Name, Number, Open, Symbol, Text};

use super::Word;

/// `words` on one line.
pub(super) fn join(words: &[Word]) -> String {
    let mut line = String::new();
    for (index, word) in words.iter().enumerate() {
        if index > 0
            && space_between(index.checked_sub(2).map(|at| &words[at]), &words[index - 1], word)
        {
            line.push(' ');
        }
        line.push_str(word.text);
    }
    line
}

fn space_between(earlier: Option<&Word>, left: &Word, right: &Word) -> bool {
    let is_keyword =
        |word: &Word| matches!(word.text, "in" | "if") && earlier.is_some_and(ends_value);
    match (left.text, right.text) {
        _ if left.kind == Comment || right.kind == Comment => true,
        // Closing either of these gaps could make the dot part of the number.
        (_, "." | "...") if left.kind == Number => right.spaced,
        (".", _) if earlier.is_some_and(|word| word.kind == Number) => right.spaced,
        (".", _) | (_, "." | "," | "...") | ("::", _) | (_, "::") => false,
        (",", _) => true,
        _ if is_keyword(left) => true,
        (_, "(") if left.kind == Name => false,
        (_, "[") if ends_value(left) => false,
        ("!", _) => false,
        ("-", _) => earlier.is_some_and(|word| {
            word.kind == Comment || ends_value(word) && !matches!(word.text, "in" | "if")
        }),
        ("{", "}") => false,
        ("{", _) | (_, "}") => true,
        _ => left.kind != Open && right.kind != Close,
    }
}

fn ends_value(word: &Word) -> bool {
    matches!(word.kind, Name | Number | Text | Close) || word.kind == Symbol && word.text == "..."
}
