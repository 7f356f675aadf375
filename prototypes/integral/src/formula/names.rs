//! Knows the names of constants and functions in every notation, and advises on unknown ones.

use std::f64::consts;

use super::{
    characters::{lowered, plain},
    lexer::Kind,
};
use crate::maths::{
    Bessel::{self, *},
    Complex::*,
    Function::{self, *},
    Special::*,
};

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
    Factorial,
    /// A Bessel function whose order is in its name.
    OfOrder(Bessel, u8),
}

impl Callee {
    pub(super) fn is_elementary(self) -> bool {
        ELEMENTARY.iter().any(|&(callee, _)| callee == self)
    }
}

/// Each function's spellings. The first is echoed. No variable may have one of these names.
const ELEMENTARY: &[(Callee, &[&str])] = &[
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

/// A variable may have one of these names, as `gamma` and `k0` often do. The first spelling that
/// none has is echoed.
const OTHERS: &[(Callee, &[&str])] = &[
    (Callee::Plain(Special(Asinh)), &["asinh", "arcsinh", "arsinh"]),
    (Callee::Plain(Special(Acosh)), &["acosh", "arccosh", "arcosh"]),
    (Callee::Plain(Special(Atanh)), &["atanh", "arctanh", "artanh"]),
    (Callee::Plain(Special(Erfc)), &["erfc"]),
    (Callee::Plain(Special(Gamma)), &["gamma", "tgamma"]),
    (Callee::Plain(Special(LnGamma)), &["lgamma", "gammaln", "loggamma", "lngamma"]),
    (Callee::Plain(Beta), &["beta"]),
    (Callee::Factorial, &["factorial", "fact"]),
    (Callee::Plain(Bessel(J)), &["besselj", "jv", "jn"]),
    (Callee::Plain(Bessel(Y)), &["bessely", "yv", "yn"]),
    (Callee::Plain(Bessel(I)), &["besseli", "iv"]),
    (Callee::Plain(Bessel(K)), &["besselk", "kv", "kn"]),
    (Callee::OfOrder(J, 0), &["j0", "j_0"]),
    (Callee::OfOrder(J, 1), &["j1", "j_1"]),
    (Callee::OfOrder(Y, 0), &["y0", "y_0"]),
    (Callee::OfOrder(Y, 1), &["y1", "y_1"]),
    (Callee::OfOrder(I, 0), &["i0", "i_0"]),
    (Callee::OfOrder(I, 1), &["i1", "i_1"]),
    (Callee::OfOrder(K, 0), &["k0", "k_0"]),
    (Callee::OfOrder(K, 1), &["k1", "k_1"]),
    (Callee::Plain(Special(EllipK)), &["ellipk", "elliptick", "ellipke"]),
    (Callee::Plain(Special(EllipE)), &["ellipe", "elliptice"]),
    (Callee::Plain(Complex(RealPart)), &["real", "re"]),
    (Callee::Plain(Complex(ImaginaryPart)), &["imag", "im"]),
    (Callee::Plain(Complex(Conjugate)), &["conj", "conjugate"]),
    (Callee::Plain(Complex(Argument)), &["arg", "angle"]),
];

/// The spellings of the imaginary unit.
const UNITS: &[&str] = &["i", "j", "ⅈ"];

/// What may stand before a name, in Python, JavaScript and C.
pub(super) const PREFIXES: &[&str] = &[
    "np.", "numpy.", "math.", "Math.", "scipy.", "special.", "sp.", "sympy.", "mp.", "mpmath.",
    "jnp.", "torch.", "std::", "M_", "cmath.", "sc.", "sps.",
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
        name if UNITS.contains(&name) => Some(Kind::Imaginary(1.0)),
        name => function(name).map(Kind::Function),
    }
}

/// The function of this name, in either case.
pub(super) fn function(name: &str) -> Option<Callee> {
    let is_spelt = |known: &&str| known.eq_ignore_ascii_case(name);
    let mut functions = ELEMENTARY.iter().chain(OTHERS);
    functions.find(|(_, spellings)| spellings.iter().any(is_spelt)).map(|&(callee, _)| callee)
}

/// Whether a variable may be called this. One called `e` or `i` hides the constant.
pub fn is_free_name(name: &str) -> bool {
    name.starts_with(char::is_alphabetic)
        && name.chars().all(|character| is_in_name(character) && plain(character) == character)
        && match meaning(name, &[]) {
            Some(Kind::Function(callee)) => !callee.is_elementary(),
            Some(Kind::Constant(value)) => value == consts::E,
            _ => true,
        }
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
    let is_function = |name| function(name).is_some_and(Callee::is_elementary);
    let is_applied =
        |name| is_function(name) || str::strip_suffix(name, 'x').is_some_and(is_function);
    let follows_x = |rest| rest == "e" || is_applied(rest);
    match (word.strip_prefix("pi"), word.strip_prefix('x')) {
        (Some(rest), _) if rest == "x" || follows_x(rest) => Some(2),
        (_, Some(rest)) if follows_x(rest) => Some(1),
        _ if ["ix", "ipi", "ipix"].contains(&word) => Some(1),
        _ => is_applied(word).then(|| word.len() - 1),
    }
}

/// The name of a function, among these variables.
pub(super) fn spelling(function: Function, variables: &[&str]) -> &'static str {
    let mut functions = ELEMENTARY.iter().chain(OTHERS);
    let spellings = match functions.find(|(callee, _)| *callee == Callee::Plain(function)) {
        Some((_, spellings)) => spellings,
        None => UNITS,
    };
    let is_hidden = |name: &str| variables.iter().any(|known| known.eq_ignore_ascii_case(name));
    spellings.iter().find(|name| !is_hidden(name)).unwrap_or(&spellings[0])
}

/// What to write in place of an unknown name.
pub(super) fn advice(name: &str, is_called: bool, variables: &[&str]) -> String {
    let name = name.to_ascii_lowercase();
    if let Some(instead) = substitute(&name) {
        return format!("write {instead}");
    }
    let echoed = ELEMENTARY.iter().chain(OTHERS).map(|(_, spellings)| spellings[0]);
    match echoed.clone().find(|known| name.len() > 2 && is_one_slip_from(&name, known)) {
        Some(known) => format!("did you mean {known}?"),
        None if is_called && name.len() > 1 => {
            format!("the functions are {}", echoed.collect::<Vec<_>>().join(" "))
        }
        None => format!("{}; give a constant its value with --let", list(variables)),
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

/// The formula that stands in for a function.
fn substitute(name: &str) -> Option<&'static str> {
    Some(match name {
        "erfcx" => "exp(x^2)*erfc(x)",
        "ive" | "i0e" | "i1e" => "besseli(n, x)*exp(-abs(x))",
        "kve" | "k0e" | "k1e" => "besselk(n, x)*exp(x)",
        "spherical_jn" | "sphericalbesselj" => "sqrt(pi/(2*x))*besselj(n + 0.5, x)",
        "betaln" => "ln(beta(a, b))",
        "binomial" | "binom" | "comb" | "nchoosek" => "n!/(k!*(n - k)!)",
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
