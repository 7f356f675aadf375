//! How formulas are read, echoed and refused.

use std::f64::consts::PI;

use proptest::{prelude::*, sample::select};
use taskgrove_integral::{Formula, constant};

use crate::seeded;

fn echo(typed: &str) -> String {
    typed.parse::<Formula>().unwrap_or_else(|error| panic!("{error}")).to_string()
}

fn refusal(typed: &str) -> String {
    typed.parse::<Formula>().expect_err(typed).to_string()
}

#[test]
fn pasted_formulas_get_their_labelled_reading() {
    for row in include_str!("../data/formulas.tsv").lines().skip(1) {
        match row.split('\t').collect::<Vec<_>>()[..2] {
            [typed, "refuse"] => assert!(refusal(typed).contains("two ways"), "{row}"),
            [typed, means] => assert_eq!(echo(typed), echo(means), "{row}"),
            _ => unreachable!("the slice has two fields"),
        }
    }
}

#[test]
fn each_notation_is_echoed_plainly() {
    for (typed, plain) in [
        ("scipy.special.erf(x) + numpy.e**x", "erf(x) + exp(x)"),
        ("f = lambda x: np.where(x > 1_000, np.square(x), 0.)", "if(x > 1000, x^2, 0)"),
        ("math.log(x, 3)", "ln(x)/ln(3)"),
        ("x => Math.pow(x, 2)*Math.PI", "x^2*pi"),
        ("f[x_] := x^2 Sin[2 Pi x]", "x^2*sin(2*pi*x)"),
        ("ArcTan[2, x] + Log[10,x] + 1.5*^-7", "atan2(x, 2) + log10(x) + 1.5e-7"),
        ("f = @(x) 2.^x./x.*(x ~= 1);", "2^x/x*(x != 1)"),
        ("=LOG(X) + ATAN2(2,X)", "log10(x) + atan2(x, 2)"),
        ("=IF(X=0;0,5;1-X^2)", "if(x == 0, 0.5, 1 - x^2)"),
        ("=-(X^2)", "-x^2"),
        (r"$\frac{1}{\sqrt{2\pi}}e^{-x^2/2}$", "1/sqrt(2*pi)*exp(-x^2/2)"),
        (r"\sin^{2}\left(x\right)\cdot\log_{10} x", "sin(x)^2*log10(x)"),
        ("y = 𝑥⁻¹ ÷ 2 – e⁻ˣ", "x^(-1)/2 - exp(-x)"),
        ("½x²sin²x", "0.5*x^2*sin(x)^2"),
        ("log₂\u{2061}(x)\u{a0}+ ∛x + ⌊x⌋ + √3/2", "log2(x) + cbrt(x) + floor(x) + sqrt(3)/2"),
        ("f(x) = sin 2x cos x + ln|x|", "sin(2*x)*cos(x) + ln(abs(x))"),
        ("xe^x + xsinx + 2pix", "x*exp(x) + x*sin(x) + 2*pi*x"),
        ("||x| - 1||x|", "abs(abs(x) - 1)*abs(x)"),
        ("sec(x)^2", "(1/cos(x))^2"),
        ("max(0,5) + 0,125", "max(0, 5) + 0.125"),
        ("1 - (x - 2)/(x*3) + (-x)^2^3", "1 - (x - 2)/(x*3) + (-x)^(2^3)"),
    ] {
        assert_eq!(echo(typed), plain);
    }
}

#[test]
fn a_refusal_says_what_to_write() {
    for (typed, advice) in [
        ("x/2pi", "write (x/2)*pi or x/(2*pi)"),
        ("1/(x+1)(x+2)", "or 1/((x+1)*(x+2))"),
        ("e^-2x", "write e^(-2*x) or e^-2*x"),
        ("e^2 x", "write e^(2*x) or e^2*x"),
        ("sin x^2", "write sin(x^2) or sin(x)^2"),
        ("ln x/2", "write ln(x/2) or ln(x)/2"),
        ("√2x", "write √(2*x) or √(2)*x"),
        ("tan⁻¹(x)", "write atan(x) or 1/tan(x)"),
        ("cos^(-1)(x)", "write acos(x) or 1/cos(x)"),
        ("=EXP(-X^2)", "write (-X)^2, as a spreadsheet reads it, or -(X^2)"),
        ("=2^X^2", "(a^b)^c"),
        ("x.^2.^3", "(a^b)^c"),
        ("LOG(X)", "write log10"),
        ("log(2, x)", "ln(value)/ln(base)"),
        ("0 < x < 1", "(a < x)*(x < b)"),
        ("12,345", "write 12.345 or 12345"),
        ("x2", "x^2 or x*2"),
        ("1 000", "write * or ^"),
        ("sqr(x)", "did you mean sqrt?"),
        ("gamma(x)", "the functions are sin cos"),
        ("sin(t)", "the only variable is x"),
        ("x if x > 0 else 0", "if(condition, a, b)"),
        ("atan2(x)", "write atan2(y, x)"),
        ("sin(x", "close this with )"),
        ("x)", "remove this"),
        ("x // 2", "floor(a/b)"),
        ("1e999", "the largest number"),
        ("1e-999", "the smallest number"),
        ("erfc(x)", "--over t=x..inf"),
        ("", "write a number"),
    ] {
        assert!(refusal(typed).contains(advice), "{}", refusal(typed));
    }
}

#[test]
fn what_a_refusal_advises_keeps_its_digits() {
    let advised = |name: &str, x: f64| {
        let refusal = refusal(&format!("{name}(x)"));
        refusal.split_once("^ write ").unwrap().1.parse::<Formula>().unwrap().at(x)
    };
    let close = |a: f64, b: f64| assert!((a / b - 1.0).abs() < 1e-15, "{a} is not {b}");
    for x in [1e-15, 1e-8, 0.5, 1.0 - 1e-12] {
        close(advised("asinh", -x), libm::asinh(-x));
        close(advised("asinh", -1.0 / x), libm::asinh(-1.0 / x));
        close(advised("acosh", 1.0 + x), libm::acosh(1.0 + x));
        close(advised("atanh", x), libm::atanh(x));
        close("expm1(x)".parse::<Formula>().unwrap().at(x), x.exp_m1());
        close("log1p(x)".parse::<Formula>().unwrap().at(x), x.ln_1p());
    }
}

#[test]
fn carets_stand_under_the_place() {
    let lines = |typed| refusal(typed).lines().map(String::from).collect::<Vec<_>>();
    assert_eq!(
        lines("1/2x"),
        ["this formula can be read in two ways", "    1/2x", "      ^^ write (1/2)*x or 1/(2*x)"]
    );
    assert!(lines("π·（x）+ y")[2].starts_with(&format!("{}^ the only", " ".repeat(4 + 9))));
    assert_eq!(lines("x\n+\t\x1b[2J")[1], "    x + \u{fffd}[2J");
}

#[test]
fn bounds_are_constant_formulas() {
    assert_eq!(constant("pi/2"), Ok(PI / 2.0));
    assert_eq!(constant("-inf"), Ok(f64::NEG_INFINITY));
    assert_eq!(constant("1e3"), Ok(1000.0));
    assert_eq!(constant("-2^2"), Ok(-4.0));
    assert!(constant("inf - inf").unwrap_err().to_string().contains("not a number"));
    assert!(constant("0*x").unwrap_err().to_string().contains("cannot depend on x"));
}

#[test]
fn size_is_limited_before_the_stack_is() {
    for opener in ["(", "-", "√", "sin ", "sin(", "sin^", "2^", "|", "x^{", r"\frac{"] {
        assert!(refusal(&(opener.repeat(600) + "x")).contains("nested"), "{opener}");
    }
    assert!(refusal(&"x+".repeat(100_000)).contains("longer than 4096"));
    let long = "x*".repeat(2000) + "x";
    assert_eq!(echo(&long), long);
}

/// Mostly nonsense, made of pieces that the parser knows.
fn soup() -> impl Strategy<Value = String> {
    let pieces = r"x x x 2 0,5 1. e pi ( ( ) ) [ ] { } | + - * / ^ .^ ² ⁻ ⁽ ⁾ √ , ; < = sin Log max if \frac \left \ np. _ $";
    let pieces: Vec<_> = pieces.split(' ').chain([" "]).collect();
    prop::collection::vec(select(pieces), 0..9).prop_map(|pieces| pieces.concat())
}

/// Fully bracketed arithmetic, and its value as Rust computes it.
fn arithmetic() -> impl Strategy<Value = (String, f64)> {
    let number = prop_oneof![0.0..9.0, 1e-9..1e-8, 1e20..1e21f64];
    number.prop_map(|n| (format!("{n}"), n)).prop_recursive(5, 32, 2, |part| {
        (0..6, part.clone(), part).prop_map(|(operator, (s, a), (t, b))| match operator {
            0 => (format!("({s})+({t})"), a + b),
            1 => (format!("({s})-({t})"), a - b),
            2 => (format!("({s})({t})"), a * b),
            3 => (format!("({s})/({t})"), a / b),
            4 => (format!("({s})^({t})"), power(a, b)),
            _ => (format!("-({s})"), -a),
        })
    })
}

/// The crate's own, since two libraries may round a power differently.
fn power(base: f64, exponent: f64) -> f64 {
    constant(&format!("pow({base:e}, {exponent:e})").replace("NaN", "0/0")).unwrap_or(f64::NAN)
}

proptest! {
    #![proptest_config(seeded(20_000))]

    #[test]
    fn any_text_is_echoed_stably_or_refused_safely(text in prop_oneof![9 => soup(), 1 => ".*"]) {
        match text.parse::<Formula>() {
            Ok(formula) => prop_assert_eq!(formula.to_string().parse(), Ok(formula)),
            Err(error) => prop_assert_eq!(error.to_string().matches(char::is_control).count(), 2),
        }
    }
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn the_echo_keeps_the_order_of_operations((text, value) in arithmetic()) {
        prop_assert_eq!(constant(&echo(&text)).ok(), (!value.is_nan()).then_some(value));
    }
}
