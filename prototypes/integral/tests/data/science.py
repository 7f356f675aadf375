"""Prints integrals of the kinds that scientists meet, with values from closed forms or mpmath."""

import mpmath as mp

mp.mp.dps = 30
F = mp.mpf  # A number in a formula stands for the nearest float.
p = F(0.99999999)

CASES = [
    ("sinh(x)/sinh(1.001*x)", "0", "inf", mp.pi / (2 * F(1.001)) * mp.tan(mp.pi / 2 / F(1.001))),
    (
        "cosh(x)/cosh(1.000001*x)",
        "-inf",
        "inf",
        mp.pi / F(1.000001) / mp.cos(mp.pi / 2 / F(1.000001)),
    ),
    ("exp(x)/(1+exp(x))^2", "-inf", "inf", 1),
    ("x^2*exp(x)/(exp(x)+1)^2", "-inf", "inf", mp.pi**2 / 3),
    ("x^4*exp(x)/(exp(x)-1)^2", "0", "inf", 4 * mp.pi**4 / 15),
    ("exp((x-5)/0.001)/(exp((x-5)/0.001)+1)^2", "0", "inf", F(0.001)),
    ("x^1000*exp(-x)/1000!", "0", "inf", 1),
    ("x^200*exp(-x)/gamma(201)", "0", "inf", 1),
    ("x^700*(1-x)^500/beta(701,501)", "0", "1", 1),
    ("x^150*exp(-x)", "0", "inf", mp.factorial(150)),
    ("x^301*exp(-x^2)", "0", "inf", mp.factorial(150) / 2),
    (
        "ln(1+exp(x))*exp(-x/100)",
        "0",
        "inf",
        10000.0 + mp.quad(lambda x: mp.log1p(mp.exp(-x)) * mp.exp(-x / 100), [0, 1, 10, 100]),
    ),
    ("ln(cosh(x))", "0", "2000", 2000000.0 - 2000 * mp.log(2) + mp.pi**2 / 24),
    ("exp(x-exp(x))", "-inf", "inf", 1),
    ("exp(x)*exp(-exp(x))", "-inf", "inf", 1),
    (
        "exp(x^2)*erfc(x)/(1+x^2)",
        "0",
        "inf",
        mp.quad(
            lambda x: (
                mp.exp(x * x) * mp.erfc(x) / (1 + x * x)
                if x < 100000000.0
                else 1 / mp.sqrt(mp.pi) / x**3
            ),
            [0, 1, 10, 100, mp.inf],
        ),
    ),
    ("besseli(0,x)*exp(-1.01*x)", "0", "inf", 1 / mp.sqrt(F(1.01) ** 2 - 1)),
    ("(besseli(0,x)*exp(-x))^3", "0", "inf", 0.505462019717326),
    ("besseli(1,x)*besselk(1,x)/x", "0", "inf", mp.inf),
    ("besseli(2.5,x)*besselk(2.5,2*x)*x", "0", "inf", F(2) ** (-2.5) / 3),
    ("exp(-800)*exp(x)", "0", "700", mp.exp(-100)),
    ("sqrt(exp(-x))*exp(x/2.001)", "0", "inf", 1 / (F(0.5) - 1 / F(2.001))),
    ("2^x*exp(-x)", "0", "inf", 1 / (1 - mp.log(2))),
    ("1/gamma(x)", "0", "inf", 2.8077702420285195),
    ("x^(-x)", "0", "inf", 1.995455957500138),
    ("(1+x^2/1000)^(-500.5)*gamma(500.5)/gamma(500)/sqrt(1000*pi)", "-inf", "inf", 1),
    (
        "(1+x/1e12)^1e12",
        "0",
        "1",
        ((1 + F(1e-12)) ** (F(1000000000000.0) + 1) - 1)
        * 1000000000000.0
        / (F(1000000000000.0) + 1),
    ),
    ("(1-cos(1e-9*x))/x^2", "0", "inf", mp.pi / 2 * 1e-09),
    ("ln(1+1e-20*x)", "0", "1", 5e-21),
    ("1-erf(x)", "6", "10", 1.746641687469763e-18),
    ("1-tanh(x)", "20", "inf", mp.log1p(mp.exp(-40))),
    ("1/(x^2-2*x+1+1e-17)", "0", "2", 2 * mp.atan(1 / mp.sqrt(F(1e-17))) / mp.sqrt(F(1e-17))),
    ("exp(-(x^2-2e8*x+1e16))", "-inf", "inf", mp.sqrt(mp.pi)),
    (
        "1/(x^4-2*x^2+1+1e-12)",
        "0",
        "inf",
        mp.pi / (2 * mp.sqrt(1 + F(1e-12)) * mp.sqrt(2 * (mp.sqrt(1 + F(1e-12)) - 1))),
    ),
    (
        "1/sqrt(1-x^2/299792458^2)-1",
        "0",
        "10",
        mp.quad(lambda x: 1 / mp.sqrt(1 - x * x / F(299792458) ** 2) - 1, [0, 10]),
    ),
    ("sqrt(x^2+1)-x", "100000000.0", "1000000000.0", mp.log(10) / 2),
    (
        "sqrt((9.1e-31*3e8^2)^2+(x*3e8)^2)-9.1e-31*3e8^2",
        "0",
        "1e-33",
        F(1e-33) ** 3 / 6 / F(9.1e-31),
    ),
    ("(exp(-1e-9*x)-exp(-2e-9*x))/x", "0", "inf", mp.log(2)),
    ("1-(1+x)*exp(-x)", "0", "0.0001", mp.quad(lambda x: 1 - (1 + x) * mp.exp(-x), [0, 0.0001])),
    ("cosh(x)-1", "0", "1e-10", F(1e-10) ** 3 / 6),
    ("ln(cos(x))", "0", "1e-08", -(F(1e-08) ** 3) / 6),
    ("(x/1e9-sin(x/1e9))/x^3", "0", "inf", mp.pi / 4 / 1e18),
    ("(sin(x*1e9)-1e9*x*cos(x*1e9))^2/x^6", "0", "inf", mp.pi / 15 * 1e45),
    ("(sin(x/1e9)-x/1e9*cos(x/1e9))^2/x^6", "0", "inf", mp.pi / 15 / 1e45),
    ("(pi/2-atan(x))/x", "1", "inf", mp.catalan),
    ("ln((1+1e-12*x)/(1-1e-12*x))", "0", "1", 1e-12),
    ("(exp(1e-10)-1)*x", "0", "1", mp.expm1(F(1e-10)) / 2),
    ("-ln(1-exp(-x))", "0", "inf", mp.pi**2 / 6),
    ("x^2*ln(1-exp(-x/1e20))", "0", "inf", -(mp.pi**4) / 45 * 1e60),
    ("1/(exp(1e-34*x)-1)", "1", "2", mp.log(2) * 1e34),
    ("x^(1e-8-1)*exp(-x)", "0", "inf", mp.gamma(F(1e-08))),
    ("x^(-1.00000001)", "1", "inf", 1 / (F(1.00000001) - 1)),
    (
        "(1-x)^(-0.999999999)*cos(x)",
        "0",
        "1",
        mp.cos(1) / (1 - F(0.999999999))
        + mp.quad(lambda t: t ** (-F(0.999999999)) * (mp.cos(1 - t) - mp.cos(1)), [0, 1]),
    ),
    ("x^(-0.99999999)*ln(x)", "0", "1", -1 / (1 - F(0.99999999)) ** 2),
    ("1/(x*ln(x)^1.5)", "e", "inf", 2),
    ("1/(x*ln(x)^1.00000001)", "e", "inf", 1 / (F(1.00000001) - 1)),
    ("x^(1e-9-1)*(1-x)^(1e-8-1)", "0", "1", mp.beta(F(1e-09), F(1e-08))),
    ("sin(x)^(-0.99999999)", "0", "pi", mp.beta((1 - p) / 2, 0.5)),
    ("x^(-0.99999999)/(1+x)", "0", "inf", mp.pi / mp.sin(mp.pi * p)),
    ("1/(x^0.3*x^0.69999999)", "0", "1", 1 / (1 - F(0.3) - F(0.69999999))),
    ("abs(x-0.3)^(-0.99999999)", "0", "1", (F(0.3) ** (1 - p) + (1 - F(0.3)) ** (1 - p)) / (1 - p)),
    ("(1+x^2)^(-0.500000005)", "0", "inf", mp.beta(0.5, F(0.500000005) - 0.5) / 2),
    (
        "sin(x)^2/x^1.00000001",
        "0",
        "inf",
        -mp.gamma(1 - F(1.00000001))
        * mp.cos(mp.pi * (1 - F(1.00000001)) / 2)
        / 2 ** (2 - F(1.00000001)),
    ),
    ("sin(x)*cos(0.999999*x)/x", "0", "inf", mp.pi / 2),
    (
        "cos(x)*cos(1.00001*x)/(1+x^2)",
        "0",
        "inf",
        mp.pi / 4 * (mp.exp(-1 - F(1.00001)) + mp.exp(1 - F(1.00001))),
    ),
    ("sin(1/x)*sin(1.000001/x)", "0", "inf", mp.pi / 2),
    ("(sin(x)+sin(1e-100*x))/x", "0", "inf", mp.pi),
    ("sin(x)*sin(1.0000001*x)/x", "0", "inf", mp.log((1 + F(1.0000001)) / (F(1.0000001) - 1)) / 2),
    ("sin(1e6*x)*sin(1000001*x)/x^2", "0", "inf", mp.pi / 2 * 1000000.0),
    ("sin(x)*sin(x/3)*sin(x/5)/x^3", "0", "inf", mp.pi / 30),
    ("j0(x)*j1(1.0000001*x)", "0", "inf", 1 / F(1.0000001)),
    ("j1(x)^2/x", "0", "inf", 0.5),
    ("j0(x)*sin(1.001*x)", "0", "inf", 1 / mp.sqrt(F(1.001) ** 2 - 1)),
    ("besselj(50,x)", "0", "inf", 1),
    ("besselj(2.5,x)/x", "0", "inf", 0.4),
    ("bessely(0.3,x)", "0", "inf", -mp.tan(mp.pi * F(0.3) / 2)),
    ("x*j0(2*x)/(1+x^2)", "0", "inf", mp.besselk(0, 2)),
    (
        "j0(x)",
        "0",
        "10000.0",
        10000.0 * mp.besselj(0, 10000.0)
        + mp.pi
        * 10000.0
        / 2
        * (
            mp.besselj(1, 10000.0) * mp.struveh(0, 10000.0)
            - mp.besselj(0, 10000.0) * mp.struveh(1, 10000.0)
        ),
    ),
    ("j0(x)^2", "0", "inf", mp.inf),
    ("x*j0(x)", "0", "inf", mp.inf),
    ("j1(x/1e9)/x", "0", "inf", 1),
    ("besselj(-0.5,x)", "0", "inf", 1),
    ("j1(x)/x", "-inf", "inf", 2),
    ("j0(x)*j1(x)", "0", "inf", 0.5),
    ("k0(x)", "0", "inf", mp.pi / 2),
    ("k0(x)^2", "0", "inf", mp.pi**2 / 4),
    ("x^6*besselk(5,x)", "0", "inf", 2**5 * mp.gamma(1) * mp.gamma(6)),
    ("x^100*besselk(60,x)", "0", "inf", 2**99 * mp.gamma(20.5) * mp.gamma(80.5)),
    ("besselk(1/3,x)", "0", "inf", mp.pi / 2 / mp.cos(mp.pi / 6)),
    ("ellipk(x^2)", "0", "1", 2 * mp.catalan),
    ("ellipe(x)", "0", "1", F(4) / 3),
    ("ellipk(1-x^2)", "0", "1", mp.pi**2 / 4),
    ("ellipk(x)/sqrt(1-x)", "0", "1", mp.pi**2 / 2),
    ("ellipk(sin(x)^2)", "0", "pi/2", mp.ellipk(0.5) ** 2),
    ("lgamma(x)", "0", "1", mp.log(2 * mp.pi) / 2),
    ("gamma(x)", "0", "1", mp.inf),
    ("gamma(x)", "-1.9", "-1.1", mp.quad(mp.gamma, [-1.9, -1.1])),
    ("1/gamma(x)", "-3", "2", mp.quad(mp.rgamma, [-3, 0, 2])),
    ("atanh(x)", "0", "1", mp.log(2)),
    ("atanh(x)/sqrt(1-x^2)", "0", "1", 2 * mp.catalan),
    ("1/acosh(x)", "1", "2", mp.shi(mp.acosh(2))),
    ("beta(x,2)", "1", "inf", mp.log(2)),
    ("beta(x,x)", "1", "inf", mp.quad(lambda x: mp.beta(x, x), [1, 10, 100])),
    ("erfc(x)", "0", "inf", 1 / mp.sqrt(mp.pi)),
    ("(sin(x)-x*cos(x))^2/x^6", "0", "inf", mp.pi / 15),
    ("(exp(x)-1-x)/x^2", "0", "1e-12", 5e-13 + 1e-24 / 12),
    ("(x-ln(1+x))/x^2.5", "0", "inf", 2 * mp.pi / 3),
    ("sin(1e9*x)/x", "0", "inf", mp.pi / 2),
    ("1/(exp(x)-1)-1/x", "0", "1", mp.log(1 - 1 / mp.e)),
    ("1/x^2-1/sin(x)^2", "0", "1", mp.cot(1) - 1),
    ("x^170*exp(-x)", "0", "inf", mp.factorial(170)),
    ("x^160*exp(-x)", "0", "2000", mp.factorial(160)),
    ("1e300*exp(-x^2)", "-inf", "inf", 1e300 * mp.sqrt(mp.pi)),
    ("sin(x)*sin(0.0001*x)/x+exp(-x)", "0", "inf", mp.atanh(0.0001) + 1),
    ("exp(x)", "0", "709", mp.exp(709) - 1),
    ("x^1999*(1-x)^2999/beta(2000,3000)", "0", "1", 1),
    ("x^300*(1-x)^9699/beta(300,9700)", "0", "1", 0.03),
    (
        "(1+x/5000)^5000*exp(-2*x)",
        "0",
        "inf",
        mp.quad(lambda x: (1 + x / 5000) ** 5000 * mp.exp(-2 * x), [0, 10, 100]),
    ),
]

print("id\tformula\tfrom\tto\tvalue")
for number, (formula, start, end, exact) in enumerate(CASES, 1):
    value = repr(float(exact)) if mp.isfinite(exact) else "divergent"
    print(f"s{number:03}\t{formula}\t{start}\t{end}\t{value}")
