//! Finds the formula inside what was copied with it, such as `lambda x:` or `f(x) =`.

use super::{characters::is_blank, error::Span};

/// What may come first, written without spaces. `#` stands for any one letter.
const HEADS: &[&str] = &[
    "=",
    "y=",
    "f=",
    "#(x)=",
    "y=f(x)=",
    "#[x_]:=",
    "#[x_]=",
    "lambdax:",
    "#=lambdax:",
    "@(x)",
    "#=@(x)",
    "x=>",
    "(x)=>",
    "x->",
    "x↦",
    "function(x)",
];

/// The part of `text` that is the formula itself.
pub(super) fn body(text: &[char]) -> Span {
    // A semicolon ends a MATLAB statement, and dollars enclose LaTeX.
    let is_padding = |c: &&char| is_blank(**c) || matches!(c, '$' | ';');
    let end = text.len() - text.iter().rev().take_while(is_padding).count();
    let start = text[..end].iter().take_while(is_padding).count();
    let head = HEADS.iter().filter_map(|head| head_length(&text[start..end], head)).max();
    start + head.unwrap_or(0)..end
}

/// Whether the text starts as a spreadsheet's formulas do.
pub(super) fn is_spreadsheet(text: &[char]) -> bool {
    text.iter().find(|&&character| !is_blank(character)) == Some(&'=')
}

fn head_length(text: &[char], head: &str) -> Option<usize> {
    let mut typed = text.iter().enumerate().filter(|(_, character)| !is_blank(**character));
    head.chars().try_fold(0, |_, expected| {
        let (index, character) = typed.next()?;
        let fits = match expected {
            '#' => character.is_ascii_alphabetic(),
            _ => character.eq_ignore_ascii_case(&expected),
        };
        fits.then_some(index + 1)
    })
}
