//! Finds the formula inside what was copied with it, such as `lambda x:` or `f(t) =`.

use super::{
    characters::{is_blank, plain},
    error::Span,
    names::{is_free_name, is_in_name},
};
use crate::limits::MAX_FORMULA_CHARACTERS;

/// What may come first, written without spaces. `#` stands for a name, and `*` for the names of the
/// variables, with commas between.
const HEADS: &[&str] = &[
    "=",
    "y=",
    "f=",
    "#(*)=",
    "#(*):=",
    "y=#(*)=",
    "#[*]:=",
    "#[*]=",
    "lambda*:",
    "#=lambda*:",
    "def#(*):return",
    "@(*)",
    "#=@(*)",
    "*=>",
    "(*)=>",
    "*->",
    "(*)->",
    "*↦",
    "(*)↦",
    "function(*)",
];

pub(super) struct Frame {
    /// The part of the text that is the formula itself.
    pub(super) body: Span,
    /// The variables that its head names.
    pub(super) names: Vec<Span>,
}

impl Frame {
    pub(super) fn of(text: &[char]) -> Self {
        // A semicolon ends a MATLAB statement, and dollars enclose LaTeX.
        let is_padding = |c: &&char| is_blank(**c) || matches!(c, '$' | ';');
        let end = text.len() - text.iter().rev().take_while(is_padding).count();
        let start = text[..end].iter().take_while(is_padding).count();
        let frames = HEADS.iter().filter_map(|head| Self::with_head(&text[..end], start, head));
        let bare = Self { body: start..end, names: Vec::new() };
        frames.max_by_key(|frame| frame.body.start).unwrap_or(bare)
    }

    fn with_head(text: &[char], start: usize, head: &str) -> Option<Self> {
        let (mut cursor, mut names) = (Cursor { text, at: start }, Vec::new());
        for expected in head.chars() {
            match expected {
                '#' => _ = cursor.name()?,
                '*' => loop {
                    names.push(cursor.name()?);
                    if !cursor.eat(',') {
                        break;
                    }
                },
                _ => cursor.eat(expected).then_some(())?,
            }
        }
        // `y == 0` compares.
        let is_comparison = head.ends_with('=') && text.get(cursor.at) == Some(&'=');
        (!is_comparison).then_some(Self { body: cursor.at..text.len(), names })
    }
}

struct Cursor<'a> {
    text: &'a [char],
    at: usize,
}

impl Cursor<'_> {
    fn skip(&mut self, is_skipped: impl Fn(char) -> bool) -> usize {
        self.at += self.text[self.at..].iter().take_while(|&&next| is_skipped(next)).count();
        self.at
    }

    fn eat(&mut self, expected: char) -> bool {
        let at = self.skip(is_blank);
        let is_next = self.text.get(at).is_some_and(|next| next.eq_ignore_ascii_case(&expected));
        self.at += usize::from(is_next);
        is_next
    }

    /// A name that a variable may have, less the mark of Wolfram's `x_`.
    fn name(&mut self) -> Option<Span> {
        let (start, end) = (self.skip(is_blank), self.skip(is_in_name));
        let end = end - usize::from(self.text[start..end].ends_with(&['_']));
        is_free_name(&String::from_iter(&self.text[start..end])).then_some(start..end)
    }
}

/// The variables that a pasted definition names, such as `y` and `x` in `lambda y, x: x*y`.
pub fn defined_variables(text: &str) -> Vec<String> {
    let text: Vec<_> = text.chars().take(MAX_FORMULA_CHARACTERS).map(plain).collect();
    Frame::of(&text).names.into_iter().map(|name| String::from_iter(&text[name])).collect()
}

/// Whether the text starts as a spreadsheet's formulas do.
pub(super) fn is_spreadsheet(text: &[char]) -> bool {
    text.iter().find(|&&character| !is_blank(character)) == Some(&'=')
}
