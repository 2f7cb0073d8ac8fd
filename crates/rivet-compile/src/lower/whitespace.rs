//! A template as a flat list of tokens, with strip markers and `<<-` applied as OpenTofu applies them.
//!
//! hcl-edit only flags strip markers, dedents wrongly inside directives, and leaves escapes alone in a quoted string's
//! directives. So literals are taken again from the source.

use hcl_edit::{
    Span as _,
    expr::Expression,
    template::{Directive, Element, ForTemplateExpr, Strip, Template},
};

/// How a template is written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Quoted,
    Heredoc { flush: bool },
    File,
}

pub(super) enum Token<'a> {
    /// In a heredoc or a file, at most one line.
    Text(String),
    Value(&'a Expression),
    If(&'a Expression),
    Else,
    For(&'a ForTemplateExpr),
    End,
}

/// The tokens of `template`, whose positions are those of `text`.
pub(super) fn tokens<'a>(template: &'a Template, text: &str, form: Form) -> Vec<Token<'a>> {
    let mut flattener = Flattener { text, form, tokens: Vec::new(), strip_next: false };
    flattener.template(template);
    if form == (Form::Heredoc { flush: true }) {
        dedent(&mut flattener.tokens);
    }
    flattener.tokens
}

struct Flattener<'a, 't> {
    text: &'t str,
    form: Form,
    tokens: Vec<Token<'a>>,
    strip_next: bool,
}

impl<'a> Flattener<'a, '_> {
    fn template(&mut self, template: &'a Template) {
        for element in template {
            match element {
                Element::Literal(literal) => self.literal(
                    literal.span().and_then(|range| self.text.get(range)).unwrap_or(literal),
                ),
                Element::Interpolation(it) => self.control(Token::Value(&it.expr), it.strip),
                Element::Directive(directive) => match &**directive {
                    Directive::If(it) => {
                        self.control(Token::If(&it.if_expr.cond_expr), it.if_expr.strip);
                        self.template(&it.if_expr.template);
                        if let Some(otherwise) = &it.else_expr {
                            self.control(Token::Else, otherwise.strip);
                            self.template(&otherwise.template);
                        }
                        self.control(Token::End, it.endif_expr.strip);
                    }
                    Directive::For(it) => {
                        self.control(Token::For(&it.for_expr), it.for_expr.strip);
                        self.template(&it.for_expr.template);
                        self.control(Token::End, it.endfor_expr.strip);
                    }
                },
            }
        }
    }

    fn literal(&mut self, written: &str) {
        let unmarked = |text: &str| text.replace("$${", "${").replace("%%{", "%{");
        let lines: Vec<String> = match self.form {
            Form::Quoted if written.contains('\\') => match format!("\"{written}\"").parse() {
                Ok(Expression::String(text)) => vec![text.into_value()],
                _ => vec![unmarked(written)],
            },
            _ => written.split_inclusive('\n').map(unmarked).collect(),
        };
        for line in lines {
            let stripped = std::mem::take(&mut self.strip_next);
            self.tokens.push(Token::Text(if stripped { line.trim_start().into() } else { line }));
        }
    }

    fn control(&mut self, token: Token<'a>, strip: Strip) {
        if let Some(Token::Text(before)) = self.tokens.last_mut().filter(|_| strip.strip_start()) {
            before.truncate(before.trim_end().len());
        }
        self.strip_next = strip.strip_end();
        self.tokens.push(token);
    }
}

/// Removes the least indentation of the lines that are not blank from each of them.
fn dedent(tokens: &mut [Token<'_>]) {
    let (mut least, mut at_line_start, mut indented) = (usize::MAX, true, Vec::new());
    for token in tokens {
        let Token::Text(text) = token else {
            if std::mem::take(&mut at_line_start) {
                least = 0;
            }
            continue;
        };
        let starts_line = std::mem::replace(&mut at_line_start, text.ends_with('\n'));
        if starts_line && !(at_line_start && text.trim().is_empty()) {
            least = least.min(text.chars().take_while(|c| c.is_whitespace()).count());
            indented.push(text);
        }
    }
    for text in indented {
        text.drain(..text.chars().take(least).map(char::len_utf8).sum::<usize>());
    }
}
