//! Knows the names of constants and functions in every notation, and advises on unknown ones.

use std::f64::consts;

use super::{
    characters::{lowered, plain},
    lexer::Kind,
};
use crate::maths::Function::{self, *};

/// What a function's name stands for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Callee {
    Plain(Function),
    /// One over the function, as `sec` is of `cos`.
    Reciprocal(Function),
    /// `log`, whose base depends on the notation.
    Log,
    /// NumPy's `square`.
    Square,
}

/// Each function's spellings. The first is echoed.
const FUNCTIONS: &[(Callee, &[&str])] = &[
    (Callee::Plain(Sin), &["sin"]),
    (Callee::Plain(Cos), &["cos"]),
    (Callee::Plain(Tan), &["tan", "tg"]),
    (Callee::Plain(Asin), &["asin", "arcsin"]),
    (Callee::Plain(Acos), &["acos", "arccos"]),
    (Callee::Plain(Atan), &["atan", "arctan", "arctg"]),
    (Callee::Plain(Atan2), &["atan2", "arctan2"]),
    (Callee::Plain(Sinh), &["sinh"]),
    (Callee::Plain(Cosh), &["cosh"]),
    (Callee::Plain(Tanh), &["tanh"]),
    (Callee::Plain(Exp), &["exp"]),
    (Callee::Plain(ExpMinusOne), &["expm1"]),
    (Callee::Plain(LnOnePlus), &["log1p"]),
    (Callee::Plain(Ln), &["ln", "log_e"]),
    (Callee::Plain(Log10), &["log10", "log_10", "log_{10}"]),
    (Callee::Plain(Log2), &["log2", "log_2", "log_{2}"]),
    (Callee::Plain(Sqrt), &["sqrt"]),
    (Callee::Plain(Cbrt), &["cbrt", "cuberoot"]),
    (Callee::Plain(Abs), &["abs", "fabs", "absolute"]),
    (Callee::Plain(Floor), &["floor"]),
    (Callee::Plain(Ceil), &["ceil", "ceiling"]),
    (Callee::Plain(Sign), &["sign", "sgn"]),
    (Callee::Plain(Min), &["min", "minimum"]),
    (Callee::Plain(Max), &["max", "maximum"]),
    (Callee::Plain(Pow), &["pow", "power"]),
    (Callee::Plain(Erf), &["erf"]),
    (Callee::Plain(If), &["if", "where", "ifelse"]),
    (Callee::Reciprocal(Cos), &["sec"]),
    (Callee::Reciprocal(Sin), &["csc", "cosec"]),
    (Callee::Reciprocal(Tan), &["cot", "ctg"]),
    (Callee::Reciprocal(Cosh), &["sech"]),
    (Callee::Reciprocal(Sinh), &["csch"]),
    (Callee::Reciprocal(Tanh), &["coth"]),
    (Callee::Log, &["log"]),
    (Callee::Square, &["square"]),
];

/// What may stand before a name, in Python, JavaScript and C.
pub(super) const PREFIXES: &[&str] = &[
    "np.", "numpy.", "math.", "Math.", "scipy.", "special.", "sp.", "sympy.", "mp.", "mpmath.",
    "jnp.", "torch.", "std::", "M_",
];

/// What a name means, in either case.
pub(super) fn meaning(name: &str, variables: &[&str]) -> Option<Kind> {
    // A variable E does not hide the constant.
    let place = variables.iter().position(|known| known.eq_ignore_ascii_case(name));
    if let Some(place) = place.filter(|_| name != "e") {
        return Some(Kind::Variable(place));
    }
    let name = name.to_ascii_lowercase();
    match name.as_str() {
        "pi" => Some(Kind::Constant(consts::PI)),
        "e" => Some(Kind::Constant(consts::E)),
        "inf" | "infinity" | "infty" | "oo" => Some(Kind::Constant(f64::INFINITY)),
        name => FUNCTIONS
            .iter()
            .find(|(_, spellings)| spellings.contains(&name))
            .map(|&(callee, _)| Kind::Function(callee)),
    }
}

/// Whether a variable may be called this. One called `e` hides the constant.
pub fn is_free_name(name: &str) -> bool {
    name.starts_with(char::is_alphabetic)
        && name.chars().all(|character| is_in_name(character) && plain(character) == character)
        && (name.eq_ignore_ascii_case("e") || meaning(name, &[]).is_none())
}

pub(super) fn is_in_name(character: char) -> bool {
    (character.is_alphabetic() || character.is_ascii_digit() || character == '_')
        && character != 'π'
        && lowered(character).is_none()
}

/// The length of the first name in a word that runs several together: `pix`, `xsin`, `cosx`.
///
/// `ex` and `xx` are left unknown, being more likely a lost superscript and a slip.
pub(super) fn first_of_several(word: &str) -> Option<usize> {
    let is_function = |name| matches!(meaning(name, &[]), Some(Kind::Function(_)));
    let is_applied =
        |name| is_function(name) || str::strip_suffix(name, 'x').is_some_and(is_function);
    let follows_x = |rest| rest == "e" || is_applied(rest);
    match (word.strip_prefix("pi"), word.strip_prefix('x')) {
        (Some(rest), _) if rest == "x" || follows_x(rest) => Some(2),
        (_, Some(rest)) if follows_x(rest) => Some(1),
        _ => is_applied(word).then(|| word.len() - 1),
    }
}

pub(super) fn spelling(function: Function) -> &'static str {
    let entry = FUNCTIONS.iter().find(|(callee, _)| *callee == Callee::Plain(function));
    entry.expect("every function that is parsed is an operator or has a name").1[0]
}

/// What to write in place of an unknown name.
pub(super) fn advice(name: &str, is_called: bool, variables: &[&str]) -> String {
    let name = name.to_ascii_lowercase();
    if let Some(instead) = substitute(&name) {
        return format!("write {instead}");
    }
    let echoed = FUNCTIONS.iter().map(|(_, spellings)| spellings[0]);
    match echoed.clone().find(|known| name.len() > 2 && is_one_slip_from(&name, known)) {
        Some(known) => format!("did you mean {known}?"),
        None if is_called && name.len() > 1 => {
            format!("the functions are {}", echoed.collect::<Vec<_>>().join(" "))
        }
        None => format!("{}, and the constants are pi and e", list(variables)),
    }
}

/// Says which variables there are.
pub(super) fn list(variables: &[&str]) -> String {
    match variables {
        [] => "no variable can stand here".into(),
        [only] => format!("the only variable is {only}"),
        _ => format!("the variables are {}", variables.join(" ")),
    }
}

/// The formula that stands in for a function. None may subtract numbers that are nearly equal, as
/// `1 - erf(x)` would.
fn substitute(name: &str) -> Option<&'static str> {
    Some(match name {
        "asinh" | "arcsinh" | "arsinh" => "sign(x)*log1p(abs(x) + x^2/(1 + sqrt(1 + x^2)))",
        "acosh" | "arccosh" | "arcosh" => "log1p(x - 1 + sqrt((x - 1)*(x + 1)))",
        "atanh" | "arctanh" | "artanh" => "(log1p(x) - log1p(-x))/2",
        "erfc" => "2/sqrt(pi)*exp(-t^2), and integrate that too with --over t=x..inf",
        "exp2" => "2^x",
        "lg" | "lb" => "log10 or log2",
        "sinc" => "sin(x)/x or sin(pi*x)/(pi*x)",
        "hypot" => "sqrt(a^2 + b^2)",
        "mod" | "fmod" | "rem" => "a - b*floor(a/b)",
        "round" => "floor(x + 0.5)",
        "heaviside" | "unitstep" | "step" => "(x >= 0)",
        "else" | "piecewise" => "if(condition, a, b)",
        "and" | "or" => "(a)*(b) for and, or max(a, b) for or",
        "ex" => "e^x or e*x",
        "dx" => "the formula without dx",
        _ if name.starts_with("log_") => "log(x, base)",
        _ if name.strip_prefix('x').is_some_and(|rest| rest.parse::<u32>().is_ok()) => {
            "^ for a power or * for a product, as in x^2 or x*2"
        }
        _ => return None,
    })
}

/// Whether one letter was added, dropped, changed, or swapped with the next.
fn is_one_slip_from(typed: &str, known: &str) -> bool {
    let same = typed.bytes().zip(known.bytes()).take_while(|(a, b)| a == b).count();
    match (&typed.as_bytes()[same..], &known.as_bytes()[same..]) {
        ([a, b, typed @ ..], [c, d, known @ ..]) if (a, b, typed) == (d, c, known) => true,
        (typed, known) => [(1, 0), (0, 1), (1, 1)]
            .iter()
            .any(|&(a, b)| typed.get(a..).is_some_and(|rest| Some(rest) == known.get(b..))),
    }
}
