//! Cuts a formula into tokens, so that the parser sees one notation.

use std::f64::consts;

use super::{
    characters::{is_blank, lowered, prefix_length},
    error::{Cause, Mistake, Span},
    frame::Frame,
    names::{self, Callee},
    number,
};
use crate::maths::{Function, Special};

#[derive(Clone, Debug)]
pub(super) struct Token {
    pub(super) kind: Kind,
    pub(super) span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    Number(f64),
    /// A number that has a name.
    Constant(f64),
    /// This multiple of the imaginary unit.
    Imaginary(f64),
    /// A variable, by its place among the formula's names.
    Variable(usize),
    Function(Callee),
    /// √ or ∛.
    Root(Function),
    /// LaTeX's `\frac`.
    Fraction,
    Plus,
    Minus,
    Times,
    Divide,
    Power,
    Factorial,
    /// Comes before the bracket that the lexer puts around a superscript.
    Superscript,
    Compare(Function),
    /// Holds the character that closes it.
    Open(char),
    Close(char),
    Bar,
    Comma,
    End,
}

impl Kind {
    pub(super) fn is_variable(self) -> bool {
        matches!(self, Self::Variable(_))
    }
}

/// Where one symbol begins another, the longer comes first.
const SYMBOLS: &[(Kind, &[&str])] = &[
    (Kind::Power, &["^", "**", ".^"]),
    (Kind::Plus, &["+"]),
    (Kind::Minus, &["-"]),
    (Kind::Times, &["*", ".*", "\\cdot", "\\times"]),
    (Kind::Divide, &["/", "./", "\\div"]),
    (Kind::Compare(Function::NotEqual), &["!=", "~=", "<>", "≠"]),
    (Kind::Compare(Function::LessOrEqual), &["<=", "≤", "\\leq"]),
    (Kind::Compare(Function::GreaterOrEqual), &[">=", "≥", "\\geq"]),
    (Kind::Compare(Function::Less), &["<"]),
    (Kind::Compare(Function::Greater), &[">"]),
    (Kind::Compare(Function::Equal), &["=="]),
    (Kind::Factorial, &["!"]),
    (Kind::Open(')'), &["("]),
    (Kind::Open(']'), &["["]),
    (Kind::Open('}'), &["{"]),
    (Kind::Open('⌋'), &["⌊"]),
    (Kind::Open('⌉'), &["⌈"]),
    (Kind::Close(')'), &[")"]),
    (Kind::Close(']'), &["]"]),
    (Kind::Close('}'), &["}"]),
    (Kind::Close('⌋'), &["⌋"]),
    (Kind::Close('⌉'), &["⌉"]),
    (Kind::Bar, &["|"]),
    (Kind::Comma, &[",", ";"]),
    (Kind::Root(Function::Sqrt), &["√"]),
    (Kind::Root(Function::Cbrt), &["∛", "\\sqrt[3]"]),
    (Kind::Fraction, &["\\frac", "\\dfrac", "\\tfrac"]),
    (Kind::Constant(consts::PI), &["π"]),
    (Kind::Constant(f64::INFINITY), &["∞"]),
    (Kind::Imaginary(1.0), &["ⅈ"]),
    (Kind::Number(1.0 / 2.0), &["½"]),
    (Kind::Number(1.0 / 3.0), &["⅓"]),
    (Kind::Number(2.0 / 3.0), &["⅔"]),
    (Kind::Number(1.0 / 4.0), &["¼"]),
    (Kind::Number(3.0 / 4.0), &["¾"]),
];

const GAMMA: Kind = Kind::Function(Callee::Plain(Function::Special(Special::Gamma)));

/// LaTeX that affects only the layout.
const LAYOUT: &[&str] = &["\\left", "\\right", "\\,", "\\;", "\\!", "\\ "];

/// The tokens of `text`, ending with [`Kind::End`].
pub(super) fn tokens(text: &[char], variables: &[&str]) -> Result<Vec<Token>, Mistake> {
    let Frame { body, names } = Frame::of(text);
    for span in names {
        let name = String::from_iter(&text[span.clone()]);
        if !variables.iter().any(|known| known.eq_ignore_ascii_case(&name)) {
            let advice = format!("give --over {name}=A..B, or --let {name}=VALUE");
            return Err(Cause::UnboundName.at(span, advice));
        }
    }
    let text = &text[..body.end];
    let mut lexer = Lexer::new(text, body.start, variables);
    lexer.run()?;
    lexer.push(Kind::End, 0);
    Ok(lexer.tokens)
}

struct Lexer<'a> {
    text: &'a [char],
    variables: &'a [&'a str],
    at: usize,
    tokens: Vec<Token>,
    /// For each open bracket, whether it holds a function's arguments.
    brackets: Vec<bool>,
}

impl<'a> Lexer<'a> {
    fn new(text: &'a [char], at: usize, variables: &'a [&'a str]) -> Self {
        Self { text, variables, at, tokens: Vec::new(), brackets: Vec::new() }
    }

    fn run(&mut self) -> Result<(), Mistake> {
        loop {
            self.at += self.any_of(LAYOUT).unwrap_or(0);
            match self.text[self.at..] {
                [] => return Ok(()),
                [blank, ..] if is_blank(blank) => self.at += 1,
                ['0'..='9', ..] | ['.', '0'..='9', ..] => self.number()?,
                [raised, ..] if lowered(raised).is_some() => self.superscript()?,
                _ if self.any_of(LAYOUT).is_some() || self.symbol() => {}
                _ if self.hidden_function()? || self.variable() => {}
                ['Γ', ..] => self.push(GAMMA, 1),
                ['\\', 'G', ..] if self.any_of(&["\\Gamma"]).is_some() => self.push(GAMMA, 6),
                ['a'..='z' | 'A'..='Z', ..] | ['\\', 'a'..='z', ..] => self.name()?,
                // In a spreadsheet's IF, a lone = compares.
                ['=', ..] if !self.brackets.is_empty() => {
                    self.push(Kind::Compare(Function::Equal), 1)
                }
                [other, ..] => {
                    return Err(Cause::UnexpectedSymbol
                        .at(self.at..self.at + 1, advice(other, self.variables)));
                }
            }
        }
    }

    fn number(&mut self) -> Result<(), Mistake> {
        // Where the comma is the decimal mark, spreadsheets separate arguments by semicolons.
        let decimal_comma = !self.brackets.contains(&true) || self.text.contains(&';');
        let (value, end) = number::read(self.text, self.at, decimal_comma)?;
        // Python's `2j` is one number.
        let suffix = self.text[end..].iter().take_while(|&&next| names::is_in_name(next));
        let suffix = String::from_iter(suffix);
        match names::meaning(&suffix, self.variables) {
            Some(Kind::Imaginary(_)) if suffix.eq_ignore_ascii_case("j") => {
                self.push(Kind::Imaginary(value), end + 1 - self.at)
            }
            _ => self.push(Kind::Number(value), end - self.at),
        }
        Ok(())
    }

    fn superscript(&mut self) -> Result<(), Mistake> {
        let mut text = self.text[..self.at].to_vec();
        text.extend(self.text[self.at..].iter().map_while(|&raised| lowered(raised)));
        let mut inner = Lexer::new(&text, self.at, self.variables);
        inner.run()?;
        self.push(Kind::Superscript, 0);
        self.push(Kind::Open(')'), 0);
        self.tokens.append(&mut inner.tokens);
        self.at = text.len();
        self.push(Kind::Close(')'), 0);
        Ok(())
    }

    /// Takes one of the [`SYMBOLS`], if one is next.
    fn symbol(&mut self) -> bool {
        let found = SYMBOLS.iter().find_map(|&(kind, forms)| Some((kind, self.any_of(forms)?)));
        let Some((kind, length)) = found else { return false };
        self.push(kind, length);
        true
    }

    /// Takes a call of a function whose name a variable has too, unless it may be a product.
    fn hidden_function(&mut self) -> Result<bool, Mistake> {
        let word = self.word();
        let is_variable = self.variables.iter().any(|name| name.eq_ignore_ascii_case(&word));
        let rest = &self.text[self.at + word.len()..];
        let (true, Some(callee), ['(' | '[', inner @ ..]) =
            (is_variable, names::function(&word), rest)
        else {
            return Ok(false);
        };
        let takes_two = matches!(callee, Callee::Plain(function) if function.arity() == 2);
        if !takes_two && rest[0] == '(' {
            let advice = format!("write {word}*(…) for a product, or {word}[…] for the function");
            return Err(Cause::Ambiguous.at(self.at..self.at + word.len() + 1, advice));
        }
        let is_call = !takes_two || has_comma(inner);
        if is_call {
            self.push(Kind::Function(callee), word.len());
        }
        Ok(is_call)
    }

    /// Takes a variable that is spelt exactly, in any alphabet.
    fn variable(&mut self) -> bool {
        let rest = self.text[self.at..].iter().copied();
        let word = rest.take_while(|&character| names::is_in_name(character));
        let found = self.variables.iter().position(|name| name.chars().eq(word.clone()));
        let Some(place) = found else { return false };
        self.push(Kind::Variable(place), word.count());
        true
    }

    fn name(&mut self) -> Result<(), Mistake> {
        let start = self.at;
        while let Some(length) = self.any_of(names::PREFIXES).or(self.any_of(&["\\"])) {
            self.at += length;
        }
        let word = self.word();
        let whole = match (self.text[start], names::function(&word)) {
            // In LaTeX, `\gamma` and `\beta` are letters.
            ('\\', _) if ["gamma", "beta"].contains(&word.as_str()) => {
                self.variables.iter().position(|name| *name == word).map(Kind::Variable)
            }
            (_, Some(callee)) if start < self.at => Some(Kind::Function(callee)),
            _ => names::meaning(&word, self.variables),
        };
        let whole = whole.map(|kind| (kind, word.len()));
        let first = || {
            let length = names::first_of_several(&word)?;
            Some((names::meaning(&word[..length], self.variables)?, length))
        };
        let end = self.at + word.len();
        let Some((kind, length)) = whole.or_else(first) else {
            let is_called = matches!(self.text.get(end), Some('(' | '['));
            let advice = names::advice(&word, is_called, self.variables);
            return Err(Cause::UnknownName.at(start..end, advice));
        };
        self.at += length;
        self.tokens.push(Token { kind, span: start..self.at });
        Ok(())
    }

    /// The letters, digits and subscript ahead, all ASCII.
    fn word(&self) -> String {
        let rest = self.text[self.at..].iter();
        let is_in_word = |c: &&char| c.is_ascii_alphanumeric() || **c == '_';
        let word: String = rest.clone().take_while(is_in_word).collect();
        let mut braced = ["{2}", "{10}"].into_iter().filter(|_| word.ends_with('_'));
        let after = &self.text[self.at + word.len()..];
        let subscript = braced.find(|base| prefix_length(after, base).is_some());
        word + subscript.unwrap_or("")
    }

    /// The length of the first of `forms` that the text ahead starts with.
    fn any_of(&self, forms: &[&str]) -> Option<usize> {
        forms.iter().find_map(|form| prefix_length(&self.text[self.at..], form))
    }

    fn push(&mut self, kind: Kind, length: usize) {
        match (kind, self.tokens.last().map(|token| token.kind)) {
            (Kind::Open(_), previous) => {
                self.brackets.push(matches!(previous, Some(Kind::Function(_))));
            }
            (Kind::Close(_), _) => _ = self.brackets.pop(),
            _ => {}
        }
        self.tokens.push(Token { kind, span: self.at..self.at + length });
        self.at += length;
    }
}

/// Whether a comma parts what comes before the bracket that `text` is in closes.
fn has_comma(text: &[char]) -> bool {
    let mut depth = 0;
    let next = text.iter().find(|character| {
        depth +=
            i32::from(matches!(character, '(' | '[')) - i32::from(matches!(character, ')' | ']'));
        depth < 0 || depth == 0 && matches!(character, ',' | ';')
    });
    matches!(next, Some(',' | ';'))
}

fn advice(symbol: char, variables: &[&str]) -> String {
    match symbol {
        '%' => "write /100 for a percentage, or a - b*floor(a/b) for a remainder".into(),
        '=' => "give only the right-hand side, or compare with ==".into(),
        '&' => "multiply conditions, as in (x > 0)*(x < 1)".into(),
        '?' | ':' => "write if(condition, a, b)".into(),
        '°' => "angles are in radians; write *pi/180".into(),
        '∫' => "give only the function to integrate".into(),
        '.' => "write a digit after the point, or * for a product".into(),
        _ if symbol.is_alphabetic() => {
            format!("{}, and this is U+{:04X}", names::list(variables), symbol as u32)
        }
        _ => format!("remove this character, U+{:04X}", symbol as u32),
    }
}
