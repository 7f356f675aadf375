"""Prints integrals over two and three variables, with values from closed forms or mpmath."""

import mpmath as mp

mp.mp.dps = 30
F = mp.mpf  # A number in a formula stands for the nearest float.

CASES = [
    ("exp(-x^2-y^2)", "x -inf inf, y -inf inf", mp.pi),
    ("exp(-x^2-x*y-y^2)", "x -inf inf, y -inf inf", 2 * mp.pi / mp.sqrt(3)),
    ("exp(-(x^2-1.8*x*y+y^2))", "x -inf inf, y -inf inf", mp.pi / mp.sqrt(1 - F(1.8) ** 2 / 4)),
    ("exp(-x^2-y^2-z^2)", "x -inf inf, y -inf inf, z -inf inf", mp.pi**1.5),
    ("1/(1+x^2+y^2)^2", "x -inf inf, y -inf inf", mp.pi),
    ("exp(-x*y)/y^5", "x 0 inf, y 1 inf", 0.2),
    ("exp(-x-y)*x^2*y", "x 0 inf, y 0 inf", 2),
    ("exp(-y)", "x 0 inf, y x inf", 1),
    ("exp(-r^2)*r*cos(t)^2", "r 0 inf, t 0 2*pi", mp.pi / 2),
    ("r^2*sin(t)*exp(-2*r)", "r 0 inf, t 0 pi, p 0 2*pi", mp.pi),
    ("exp(-x^2-y^2)+exp(-(x-1000)^2-y^2)", "x -inf inf, y -inf inf", 2 * mp.pi),
    ("1", "x -1 1, y -sqrt(1-x^2) sqrt(1-x^2)", mp.pi),
    ("sqrt(1-x^2-y^2)", "x -1 1, y -sqrt(1-x^2) sqrt(1-x^2)", 2 * mp.pi / 3),
    ("1", "x -1 1, y -sqrt(1-x^2) sqrt(1-x^2), z -sqrt(1-x^2-y^2) sqrt(1-x^2-y^2)", 4 * mp.pi / 3),
    ("x^2+y^2<1", "x -1 1, y -1 1", mp.pi),
    ("abs(x)+abs(y)<1", "x -2 2, y -2 2", 2),
    ("x*y*z", "x 0 1, y 0 1-x, z 0 1-x-y", F(1) / 720),
    ("x^2+y^2<1", "x -2 2, y -0.5 3", mp.pi - (mp.acos(0.5) - 0.5 * mp.sqrt(0.75))),
    ("1/(1-x*y)", "x 0 1, y 0 1", mp.pi**2 / 6),
    ("1/(1-x*y*z)", "x 0 1, y 0 1, z 0 1", mp.zeta(3)),
    ("ln(x*y)", "x 0 1, y 0 1", -2),
    ("1/sqrt(x*y)", "x 0 1, y 0 1", 4),
    ("x^-0.9*y", "x 0 1, y 0 1", 5),
    ("1/(x+y)", "x 0 1, y 0 1", 2 * mp.log(2)),
    (
        "1/(x^2+y^2)^0.9",
        "x 0 1, y 0 1",
        2 / F(0.2) * mp.quad(lambda t: mp.cos(t) ** (-F(0.2)), [0, mp.pi / 4]),
    ),
    ("1/sqrt(x^2+y^2+z^2)", "x 0 1, y 0 1, z 0 1", 1.1900386819897768),
    ("1/(x^2+y^2+z^2)", "x 0 1, y 0 1, z 0 1", 1.918531055610933),
    ("x*y/(x^2+y^2)", "x 0 1, y 0 1", mp.log(2) / 2),
    ("ln(abs(x-y))", "x 0 1, y 0 1", -1.5),
    ("abs(x-y)^-0.5", "x 0 1, y 0 1", F(8) / 3),
    ("abs(x-y)", "x 0 1, y 0 1", F(1) / 3),
    ("max(x,y)", "x 0 1, y 0 1", F(2) / 3),
    ("max(x,y,z)", "x 0 1, y 0 1, z 0 1", 0.75),
    ("sqrt(x^2+y^2)", "x 0 1, y 0 1", (mp.sqrt(2) + mp.asinh(1)) / 3),
    ("1/sqrt((x-0.5)^2+(y-0.5)^2)", "x 0 1, y 0 1", 4 * mp.asinh(1)),
    ("sin(x*y)/(x*y)", "x 0 1, y 0 1", mp.quad(lambda x: mp.si(x) / x, [0, 1])),
    ("1/sqrt((1-x)*(1-y))", "x 0 1, y 0 1", 4),
    ("ln(2-cos(x)-cos(y))", "x 0 pi, y 0 pi", 4 * mp.pi * mp.catalan - mp.pi**2 * mp.log(2)),
    ("1/(3-cos(x)-cos(y)-cos(z))", "x 0 pi, y 0 pi, z 0 pi", mp.pi**3 * 0.505462019717326),
    ("1/sqrt(x^2+y^2)", "x 0 1, y 0 x", mp.asinh(1)),
    ("exp(-(1e5*(x+y-1))^2)", "x 0 1, y 0 1", mp.sqrt(mp.pi) / 100000.0 - 1e-10),
    ("exp(-1e10*(x^2+y^2-1)^2)", "x -2 2, y -2 2", mp.pi**1.5 / 100000.0),
    ("exp(-(1e4*(y-x^2))^2)", "x 0 1, y -1 2", mp.sqrt(mp.pi) / 10000.0),
    (
        "1e-6/((x-y)^2+1e-12)",
        "x 0 1, y 0 1",
        2 * mp.atan(1000000.0) - F(1e-06) * mp.log(1 + F(1000000000000.0)),
    ),
    ("exp(-1e8*(y-sin(x))^2)", "x 0 6, y -2 2", 6 * mp.sqrt(mp.pi) / 10000.0),
    ("1+1e12*exp(-1e12*((x-0.3)^2+(y-0.6)^2))", "x 0 1, y 0 1", 1 + mp.pi),
    ("exp(-1e6*(sqrt(x^2+y^2)-1)^2)", "x -inf inf, y -inf inf", 2 * mp.pi**1.5 / 1000.0),
    ("1+1e5*exp(-(1e5*(x-z))^2)*y", "x 0 1, y 0 1, z 0 1", 1 + (mp.sqrt(mp.pi) - 1e-05) / 2),
    (
        "exp(-1e6*(x*y-0.5)^2)",
        "x 0 1, y 0 1",
        mp.quad(lambda u: -mp.log(u) * mp.exp(-1000000.0 * (u - 0.5) ** 2), [0.49, 0.5, 0.51]),
    ),
    ("cos(x+y+z)", "x 0 1, y 0 1, z 0 1", 8 * mp.sin(0.5) ** 3 * mp.cos(1.5)),
    ("exp(-(5.3*abs(x-0.31)+7.1*abs(y-0.62)))", "x 0 1, y 0 1", 0.09088078980352547),
    ("x*y", "x 1 0, y 0 2", -1),
    ("1", "x -1 2, y 0 x", 1.5),
    ("x^200*exp(-x-y)/200!", "x 0 inf, y 0 inf", 1),
    ("1-cos(1e-9*x*y)", "x 0 1, y 0 1", F(1e-09) ** 2 / 18),
    (
        "j0(x*y)",
        "x 0 5, y 0 5",
        mp.quad(lambda u: mp.besselj(0, u) * mp.log(25 / u), mp.linspace(0, 25, 9)),
    ),
    ("(exp(1e-14)-1)*x*y", "x 0 1, y 0 1", mp.expm1(F(1e-14)) / 4),
    ("x^3/(exp(x)-1)*y", "x 0 inf, y 0 1", mp.pi**4 / 30),
    ("exp(-(x^2+y^2+z^2)/5e5)", "x -inf inf, y -inf inf, z -inf inf", (5e5 * mp.pi) ** 1.5),
    ("x^2*exp(-x/1e9-y^2)", "x 0 inf, y -inf 0", 1e27 * mp.sqrt(mp.pi)),
]

print("formula\tover\tvalue")
for formula, over, exact in CASES:
    print(f"{formula}\t{over}\t{float(exact)!r}")
