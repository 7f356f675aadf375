//! Says what is wrong with a formula, where, and what to write instead.

use std::{fmt, ops::Range};

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::characters::is_blank;
use crate::{
    limits::{MAX_FORMULA_CHARACTERS, MAX_NESTING},
    maths::bessel::MAX_ORDER,
};

/// A place in a formula, counted in characters.
pub(super) type Span = Range<usize>;

/// How many characters are shown of the place, and on each side of it, so that lines do not wrap.
const SHOWN: usize = 36;

/// A formula that cannot be read. It displays as the cause, the formula, and carets with advice.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParseError {
    cause: Cause,
    before: String,
    place: String,
    after: String,
    advice: String,
}

impl fmt::Display for ParseError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { cause, before, place, after, advice } = self;
        let (indent, carets) = (" ".repeat(before.width()), "^".repeat(place.width().max(1)));
        write!(f, "{cause}\n    {before}{place}{after}\n    {indent}{carets} {advice}")
    }
}

impl std::error::Error for ParseError {}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Cause {
    #[error("this formula can be read in two ways")]
    Ambiguous,
    #[error("this formula has an unknown name")]
    UnknownName,
    #[error("this definition has a name with neither bounds nor a value")]
    UnboundName,
    #[error("this formula has a symbol that cannot be used here")]
    UnexpectedSymbol,
    #[error("this formula is missing a value")]
    MissingValue,
    #[error("this formula is missing an operator")]
    MissingOperator,
    #[error("this formula has an unmatched bracket")]
    UnmatchedBracket,
    #[error("this function has the wrong number of arguments")]
    ArgumentCount,
    #[error("this number cannot be read")]
    BadNumber,
    #[error("this formula is longer than {MAX_FORMULA_CHARACTERS} characters when written out")]
    TooLong,
    #[error("this formula is nested more than {MAX_NESTING} levels deep")]
    TooNested,
    #[error("this value cannot depend on x")]
    NotConstant,
    #[error("this value is not a number")]
    NotANumber,
    #[error("a complex number cannot stand here")]
    NotReal,
    #[error("the order of a Bessel function must be a constant from -{MAX_ORDER} to {MAX_ORDER}")]
    Order,
}

impl Cause {
    pub(super) fn at(self, span: Span, advice: impl Into<String>) -> Mistake {
        Mistake { cause: self, span, advice: advice.into() }
    }
}

/// A [`ParseError`] that has yet to be joined with the text as typed.
pub(super) struct Mistake {
    cause: Cause,
    span: Span,
    advice: String,
}

impl Mistake {
    pub(super) fn within(self, text: &str) -> ParseError {
        let show = |span: Span| -> String {
            text.chars().skip(span.start).take(span.len()).filter_map(printable).collect()
        };
        let ellipsis = |is_cut| if is_cut { "..." } else { "" };
        let place = self.span.start..self.span.end.min(self.span.start + SHOWN);
        let (start, end) = (place.start.saturating_sub(SHOWN), place.end + SHOWN);
        ParseError {
            cause: self.cause,
            before: ellipsis(start > 0).to_owned() + &show(start..place.start),
            after: show(place.end..end) + ellipsis(text.chars().nth(end).is_some()),
            place: show(place),
            advice: self.advice.chars().filter_map(printable).collect(),
        }
    }
}

/// Keeps out whatever could move a terminal's cursor or turn its text around.
fn printable(character: char) -> Option<char> {
    match character.width() {
        _ if character.is_whitespace() => Some(' '),
        _ if is_blank(character) => None,
        None | Some(0) => Some(char::REPLACEMENT_CHARACTER),
        Some(_) => Some(character),
    }
}
