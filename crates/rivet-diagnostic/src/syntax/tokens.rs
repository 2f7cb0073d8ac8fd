//! Splits HCL into tokens, and matches its brackets, quotes, heredocs and directives.
//!
//! The parser reports an opener that is never closed at the point where it gave up, which may be
//! far away. This pass knows the opener. It also refuses what the parser would accept wrongly or
//! take quadratic time over. It does not recurse, so no input can exhaust its stack.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use crate::{Diagnostic, Source};

/// The parser's time is quadratic in the keys of one object: these take a quarter of a second.
const MOST_OBJECT_KEYS: usize = 10_000;

/// A piece of HCL. Strings and heredocs are single tokens, their interpolations included.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Token {
    /// What it is.
    pub kind: TokenKind,
    /// Where it is, in bytes.
    pub range: Range<usize>,
}

/// The kinds of [`Token`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenKind {
    /// An identifier or a keyword.
    Name,
    /// A number, without its sign.
    Number,
    /// A quoted string or a heredoc.
    Text,
    /// A comment, without the line end after it.
    Comment,
    /// A line feed.
    Newline,
    /// `(`, `[` or `{`.
    Open,
    /// `)`, `]` or `}`.
    Close,
    /// An operator, punctuation, or a character that has no meaning.
    Symbol,
}

/// The tokens of a file or an expression.
pub fn tokenize(source: &Arc<Source>) -> Result<Vec<Token>, Diagnostic> {
    scan(source).map(|scanned| scanned.tokens)
}

/// A text whose delimiters match.
pub(super) struct Scanned<'a> {
    pub(super) tokens: Vec<Token>,
    /// What the parser is to read, with every position kept. It has `""` for each empty heredoc,
    /// whose end the parser would pass over if the delimiter came again.
    pub(super) for_parser: Cow<'a, str>,
}

/// Matches the delimiters of a file or an expression.
pub(super) fn scan(source: &Arc<Source>) -> Result<Scanned<'_>, Diagnostic> {
    Scanner::new(source).run()
}

/// Matches the interpolations and directives of a template file.
pub(super) fn scan_template(source: &Arc<Source>) -> Result<Scanned<'_>, Diagnostic> {
    let mut scanner = Scanner::new(source);
    scanner.open_text(Nest::TemplateFile, 0);
    scanner.run()
}

#[derive(Clone, Copy, PartialEq)]
enum Nest<'a> {
    Bracket(u8),
    /// `${` or `%{`.
    Sequence,
    Quote,
    Heredoc(&'a str),
    TemplateFile,
}

struct Opened<'a> {
    nest: Nest<'a>,
    range: Range<usize>,
    /// The `=` and `:` seen directly inside a brace.
    keys: usize,
    /// The `if` and `for` directives that are open directly inside a text.
    directives: Vec<(&'a str, Range<usize>)>,
}

struct Scanner<'a> {
    source: &'a Arc<Source>,
    text: &'a str,
    at: usize,
    stack: Vec<Opened<'a>>,
    /// How many of `stack` are texts. Tokens inside one are not kept.
    texts: usize,
    tokens: Vec<Token>,
    for_parser: Cow<'a, str>,
}

impl<'a> Scanner<'a> {
    fn new(source: &'a Arc<Source>) -> Self {
        let text = source.text();
        Self {
            source,
            text,
            at: 0,
            stack: Vec::new(),
            texts: 0,
            tokens: Vec::new(),
            for_parser: text.into(),
        }
    }

    fn run(mut self) -> Result<Scanned<'a>, Diagnostic> {
        while self.at < self.text.len() {
            match self.stack.last().map(|opened| opened.nest) {
                None | Some(Nest::Bracket(_) | Nest::Sequence) => self.code()?,
                Some(nest) => self.literal(nest)?,
            }
        }
        match self.stack.last() {
            None => {}
            Some(opened) if opened.nest == Nest::TemplateFile => self.close_text()?,
            Some(opened) => return Err(self.unclosed(opened)),
        }
        Ok(Scanned { tokens: self.tokens, for_parser: self.for_parser })
    }

    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    fn emit(&mut self, kind: TokenKind, length: usize) {
        if self.texts == 0 {
            self.tokens.push(Token { kind, range: self.at..self.at + length });
        }
        self.at += length;
    }

    fn push(&mut self, nest: Nest<'a>, length: usize) {
        let range = self.at..self.at + length;
        self.stack.push(Opened { nest, range, keys: 0, directives: Vec::new() });
    }

    /// Takes one token outside literal text.
    fn code(&mut self) -> Result<(), Diagnostic> {
        let rest = self.rest();
        match rest.as_bytes() {
            [b' ' | b'\t' | b'\r', ..] => self.at += 1,
            [b'\n', ..] => self.emit(TokenKind::Newline, 1),
            [b'#', ..] | [b'/', b'/', ..] => {
                self.emit(
                    TokenKind::Comment,
                    first_line(rest).trim_end_matches([' ', '\t', '\r']).len(),
                );
            }
            [b'/', b'*', ..] => match rest[2..].find("*/") {
                Some(end) => self.emit(TokenKind::Comment, end + 4),
                None => {
                    let problem = self.error("this comment is never closed", self.at..self.at + 2);
                    return Err(problem.help("end it with `*/`"));
                }
            },
            [b'"', ..] => self.open_text(Nest::Quote, 1),
            [b'<', b'<', ..] => self.open_heredoc()?,
            &[bracket @ (b'(' | b'[' | b'{'), ..] => {
                self.push(Nest::Bracket(bracket), 1);
                self.emit(TokenKind::Open, 1);
            }
            &[bracket @ (b')' | b']' | b'}'), ..] => self.close_bracket(bracket)?,
            [b'0'..=b'9', ..] => self.emit(TokenKind::Number, number_length(rest.as_bytes())),
            [b'.', b'.', b'.', ..] => self.emit(TokenKind::Symbol, 3),
            [b'=' | b'!' | b'<' | b'>', b'=', ..]
            | [b'=', b'>', ..]
            | [b'&', b'&', ..]
            | [b'|', b'|', ..]
            | [b':', b':', ..] => self.emit(TokenKind::Symbol, 2),
            [b'=' | b':', ..] => {
                self.count_key()?;
                self.emit(TokenKind::Symbol, 1);
            }
            _ => match name(rest) {
                "" => self.emit(TokenKind::Symbol, 1),
                name => self.emit(TokenKind::Name, name.len()),
            },
        }
        Ok(())
    }

    fn count_key(&mut self) -> Result<(), Diagnostic> {
        let Some(opened) = self.stack.last_mut().filter(|top| top.nest == Nest::Bracket(b'{'))
        else {
            return Ok(());
        };
        opened.keys += 1;
        if opened.keys <= MOST_OBJECT_KEYS {
            return Ok(());
        }
        let message =
            format!("these braces hold more than the limit of {MOST_OBJECT_KEYS} entries");
        Err(Diagnostic::error("too-many-keys", message)
            .at(self.source.span(opened.range.clone()))
            .help("keep data of this size in a JSON or YAML file"))
    }

    fn close_bracket(&mut self, bracket: u8) -> Result<(), Diagnostic> {
        let here = self.at..self.at + 1;
        let Some(opened) = self.stack.pop() else {
            let problem =
                self.error(format!("this `{}` closes nothing", char::from(bracket)), here);
            return Err(problem.help("remove it, or add the opening bracket that is missing above"));
        };
        if closer(opened.nest) != bracket {
            let wanted = char::from(closer(opened.nest));
            let found = format!("`{}` comes before its `{wanted}`", char::from(bracket));
            return Err(self.unclosed(&opened).secondary(self.source.span(here), found));
        }
        self.emit(TokenKind::Close, 1);
        Ok(())
    }

    fn open_text(&mut self, nest: Nest<'a>, length: usize) {
        self.push(nest, length);
        self.texts += 1;
        self.at += length;
    }

    fn open_heredoc(&mut self) -> Result<(), Diagnostic> {
        let marker = if self.rest().starts_with("<<-") { 3 } else { 2 };
        let delimiter = name(&self.rest()[marker..]);
        let length = marker + delimiter.len();
        if delimiter.is_empty() || !matches!(first_line(&self.rest()[length..]), "" | "\r") {
            return Err(self
                .error(
                    "a heredoc starts with a bare name at the end of its line",
                    self.at..self.at + length,
                )
                .help(
                    "write `<<-EOT` without quotes and with nothing after it, not even a space",
                ));
        }
        self.open_text(Nest::Heredoc(delimiter), length);
        Ok(())
    }

    fn close_text(&mut self) -> Result<(), Diagnostic> {
        let Some(opened) = self.stack.pop() else { return Ok(()) };
        if let Some(directive) = opened.directives.last() {
            return Err(self.unended(directive));
        }
        self.texts -= 1;
        if self.texts == 0 {
            self.tokens.push(Token { kind: TokenKind::Text, range: opened.range.start..self.at });
        }
        Ok(())
    }

    /// Takes the next piece of a quoted string, a heredoc or a template file.
    fn literal(&mut self, nest: Nest<'a>) -> Result<(), Diagnostic> {
        let rest = self.rest();
        match (nest, rest.as_bytes()) {
            (_, [b'$', b'$', b'{', ..] | [b'%', b'%', b'{', ..]) => self.at += 3,
            (_, &[sigil @ (b'$' | b'%'), b'{', ..]) => {
                if sigil == b'%' {
                    self.directive()?;
                }
                self.push(Nest::Sequence, 2);
                self.at += 2;
            }
            (Nest::Quote, [b'\\', b'"' | b'\\', ..]) => self.at += 2,
            (Nest::Quote, [b'"', ..]) => {
                self.at += 1;
                self.close_text()?;
            }
            (Nest::Quote, [b'\n', ..]) => {
                return Err(self.unclosed(&self.stack[self.stack.len() - 1]));
            }
            (Nest::Heredoc(delimiter), [b'\n', ..]) => self.heredoc_line(delimiter)?,
            (_, bytes) => {
                let special = |byte: &u8| matches!(byte, b'$' | b'%' | b'\\' | b'"' | b'\n');
                self.at += bytes[1..].iter().position(special).map_or(bytes.len(), |at| at + 1);
            }
        }
        Ok(())
    }

    fn heredoc_line(&mut self, delimiter: &str) -> Result<(), Diagnostic> {
        let newline = self.at;
        let line = self.rest()[1..].trim_start_matches([' ', '\t']);
        self.at = self.text.len() - line.len();
        let Some(after) = line.strip_prefix(delimiter) else { return Ok(()) };
        if first_line(after).trim_matches([' ', '\t', '\r']).is_empty() {
            self.at += delimiter.len();
            if let Some(Opened { range, .. }) = self.stack.last()
                && matches!(&self.text[range.end..newline], "" | "\r")
            {
                let empty = format!("\"\"{}", " ".repeat(self.at - range.start - 2));
                self.for_parser.to_mut().replace_range(range.start..self.at, &empty);
            }
            return self.close_text();
        }
        if after.starts_with(|c: char| c.is_alphanumeric() || matches!(c, '_' | '-')) {
            return Ok(());
        }
        // HCL reads such a line as text, but the parser would end the heredoc there.
        Err(self
            .error(format!("`{delimiter}` starts this line of its heredoc but is not alone on it"), self.at..self.at + delimiter.len())
            .help("to end the heredoc, move the rest to the next line; if the line is text, choose another delimiter"))
    }

    /// Matches the directive at `%{` with the ones before it in the same text.
    fn directive(&mut self) -> Result<(), Diagnostic> {
        let inside = self.rest()[2..].trim_start_matches('~').trim_start();
        let keyword = name(inside);
        let range = self.at..self.text.len() - inside.len() + keyword.len();
        let Some(text) = self.stack.last_mut() else { return Ok(()) };
        let opener = match keyword {
            "if" | "for" => {
                text.directives.push((keyword, range));
                return Ok(());
            }
            "else" | "endif" => "if",
            "endfor" => "for",
            "elif" | "elseif" | "elsif" => {
                let problem = self.error(format!("there is no `{keyword}` directive"), range);
                return Err(problem.help("put another `%{ if }` inside the `%{ else }`"));
            }
            _ => {
                return Err(self
                    .error(
                        "`%{` starts a directive: `if`, `else`, `endif`, `for` or `endfor`",
                        range,
                    )
                    .help("for the text `%{`, write `%%{`"));
            }
        };
        match text.directives.pop() {
            Some(open) if open.0 != opener => Err(self
                .unended(&open)
                .secondary(self.source.span(range), format!("`{keyword}` comes first"))),
            Some(open) => {
                text.directives.extend((keyword == "else").then_some(open));
                Ok(())
            }
            None => Err(self
                .error(format!("this `{keyword}` has no `{opener}` before it"), range)
                .help(format!("remove it, or add the `%{{ {opener} ... }}`"))),
        }
    }

    fn error(&self, message: impl Into<String>, range: Range<usize>) -> Diagnostic {
        Diagnostic::error("syntax", message).at(self.source.span(range))
    }

    fn unended(&self, (keyword, range): &(&str, Range<usize>)) -> Diagnostic {
        self.error(format!("this `{keyword}` is never ended"), range.clone())
            .help(format!("end it with `%{{ end{keyword} }}`"))
    }

    fn unclosed(&self, opened: &Opened) -> Diagnostic {
        let range = opened.range.clone();
        let opener = &self.text[range.clone()];
        // A `${` that lacks its `}` takes the string's closing quote for an opening one.
        if let (Nest::Quote, [.., sequence, _]) = (opened.nest, self.stack.as_slice())
            && sequence.nest == Nest::Sequence
            && !self.text[range.start..self.at].contains('}')
        {
            return self.unclosed(sequence);
        }
        match opened.nest {
            Nest::Quote | Nest::TemplateFile => self
                .error("this string is not closed on its line", range)
                .help("end it with `\"`; for text of several lines, use `\\n` or a heredoc (`<<-EOT`)"),
            Nest::Heredoc(delimiter) => self
                .error("this heredoc is never closed", range)
                .help(format!("end it with `{delimiter}` on a line of its own")),
            Nest::Sequence => self
                .error(format!("this `{opener}` is never closed"), range)
                .help(format!("end it with `}}`; for the text `{opener}`, write `{}{opener}`", &opener[..1])),
            Nest::Bracket(_) => self
                .error(format!("this `{opener}` is never closed"), self.likeliest_unclosed(range))
                .help(format!("add the `{}`", char::from(closer(opened.nest)))),
        }
    }

    /// When an inner bracket lacks its partner, it takes its parent's, and so on outwards.
    /// Indentation shows the first bracket that was closed from further left than its own line.
    fn likeliest_unclosed(&self, outermost: Range<usize>) -> Range<usize> {
        let mut open = Vec::new();
        let (mut line_start, mut indent) = (0, None);
        for token in self.tokens.iter().filter(|token| token.range.start > outermost.start) {
            let starts_line = indent.is_none();
            let column = *indent.get_or_insert(token.range.start - line_start);
            match token.kind {
                TokenKind::Newline => (line_start, indent) = (token.range.end, None),
                TokenKind::Open => open.push((token, if line_start == 0 { 0 } else { column })),
                TokenKind::Close => {
                    if let Some((inner, inner_column)) = open.pop()
                        && starts_line
                        && column < inner_column
                        && self.text[inner.range.clone()] == self.text[outermost.clone()]
                    {
                        return inner.range.clone();
                    }
                }
                _ => {}
            }
        }
        outermost
    }
}

fn closer(nest: Nest) -> u8 {
    match nest {
        Nest::Bracket(b'(') => b')',
        Nest::Bracket(b'[') => b']',
        _ => b'}',
    }
}

fn first_line(text: &str) -> &str {
    text.split('\n').next().unwrap_or(text)
}

/// The identifier that `text` starts with. Which letters outside ASCII count is the parser's to say.
fn name(text: &str) -> &str {
    let letter = |c: char| c.is_ascii_alphabetic() || c == '_' || !c.is_ascii();
    if !text.starts_with(letter) {
        return "";
    }
    text.split(|c: char| !letter(c) && !c.is_ascii_digit() && c != '-').next().unwrap_or(text)
}

fn number_length(bytes: &[u8]) -> usize {
    let digits =
        |from: usize| from + bytes[from..].iter().take_while(|b| b.is_ascii_digit()).count();
    let mut end = digits(0);
    if let [b'.', b'0'..=b'9', ..] = bytes[end..] {
        end = digits(end + 1);
    }
    match bytes[end..] {
        [b'e' | b'E', b'0'..=b'9', ..] => digits(end + 1),
        [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => digits(end + 2),
        _ => end,
    }
}
