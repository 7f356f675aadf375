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
        ("sp.gammaln(x) + special.jv(2, x)*k0(x)", "lgamma(x) + besselj(2, x)*besselk(0, x)"),
        (
            "BesselI[1/2, x] Gamma[x] ArcSinh[x] EllipticE[x]",
            "besseli(1/2, x)*gamma(x)*asinh(x)*ellipe(x)",
        ),
        ("=BESSELJ(X,2)*FACT(3)", "besselj(2, x)*gamma(3 + 1)"),
        (r"\Gamma(x)/Γ(2) + 2x! + 2^x!", "gamma(x)/gamma(2) + 2*gamma(x + 1) + 2^gamma(x + 1)"),
        ("cmath.exp(1j*x)/2j + E^(I x) + e^{ix}", "exp(i*x)/(2*i) + exp(i*x) + exp(i*x)"),
        ("def density(t): return t**2", "x^2"),
        ("g[u_] := Re[(u + I)^2]", "real((x + i)^2)"),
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
        ("hermite(x)", "the functions are sin cos"),
        ("gamma x", "give gamma a value with --let"),
        (r"\gamma(x)", "unknown name"),
        ("gamma(2, x)", "incomplete"),
        ("BESSELJ(X, 2)", "spreadsheets put x first"),
        ("x!!", "double factorial"),
        ("gamma(1 + i*x)", "gamma takes only real values"),
        ("1/2i", "two ways"),
        ("lambda y, x: x*y", "give --over y=A..B"),
        ("sin(t)", "the only variable is x"),
        ("x if x > 0 else 0", "if(condition, a, b)"),
        ("atan2(x)", "write atan2(y, x)"),
        ("sin(x", "close this with )"),
        ("x)", "remove this"),
        ("x // 2", "floor(a/b)"),
        ("1e999", "the largest number"),
        ("1e-999", "the smallest number"),
        ("erfcx(x)", "exp(x^2)*erfc(x)"),
        ("", "write a number"),
    ] {
        assert!(refusal(typed).contains(advice), "{}", refusal(typed));
    }
}

#[test]
fn a_variable_may_have_the_name_of_a_special_function() {
    let read = |typed| Formula::of(&["gamma", "beta", "i"], typed).map(|it| it.to_string());
    assert_eq!(read("beta(1 + i)*beta(gamma, 2)").unwrap(), "beta*(1 + i)*beta(gamma, 2)");
    assert_eq!(read("gamma[gamma]*1j + i!").unwrap(), "tgamma(gamma)*j + tgamma(i + 1)");
    assert!(read("gamma(1 + i)").unwrap_err().to_string().contains("write gamma*(…)"));
}

/// The values are those of Python's `cmath`.
#[test]
fn complex_functions_have_their_principal_values() {
    for (function, [real, imaginary]) in [
        ("exp(z)", [0.20963237074155633, -0.1952927744725172]),
        ("ln(z)", [0.3768859011881901, -2.601173153319209]),
        ("log10(z)", [0.16367946719316517, -1.1296751469614137]),
        ("log1p(z)", [-0.2350018146228678, -1.892546881191539]),
        ("expm1(z)", [-0.7903676292584436, -0.1952927744725172]),
        ("sqrt(z)", [0.32228711866232346, -1.1635587595199748]),
        ("sin(z)", [-1.2286345240950955, -0.2592948545511628]),
        ("cos(z)", [0.40824259187796885, -0.7803659308458533]),
        ("tan(z)", [-0.38579595260975064, -1.3726075705337832]),
        ("sinh(z)", [-1.1721063598927026, -1.2872229100264918]),
        ("cosh(z)", [1.381738730634259, 1.0919301355539746]),
        ("tanh(z)", [-0.9753632850312357, -0.16080778591620645]),
        ("z^-3", [0.01628332994097293, 0.322409932831264]),
        ("z^z", [-0.0874235636811587, 0.015258128412901169]),
        ("2^z/i", [-0.20886141973260067, -0.3649021822953643]),
        ("conj(z)*abs(z)/z + arg(z)", [-1.9151788127491738, -1.2862393885688166]),
    ] {
        let formula: Formula = function.replace('z', "(x - 0.75i)").parse().unwrap();
        let parts = formula.parts().unwrap().map(|part| part.parse::<Formula>().unwrap().at(-1.25));
        assert!((parts[0] - real).hypot(parts[1] - imaginary) < 1e-14, "{function}: {parts:?}");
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
    assert!(constant("2i").unwrap_err().to_string().contains("complex"));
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
    let pieces = r"x x x 2 0,5 1. e pi ( ( ) ) [ ] { } | + - * / ^ .^ ² ⁻ ⁽ ⁾ √ , ; < = ! i 2j gamma : sin Log max if \frac \left \ np. _ $";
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
