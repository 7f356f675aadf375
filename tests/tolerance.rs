//! `integrate` to a tolerance: its verdicts, several variables, tables and plots.

use std::f64::consts::PI;

use serde_json::Value;

use crate::lab::Lab;

fn number(json: &Value, key: &str) -> f64 {
    json[key].as_f64().unwrap()
}

#[test]
fn the_default_gives_a_value_and_its_error() {
    let (lab, command) = (Lab::empty(), "integrate sin(x)/x --from inf --to 0");
    let result = lab.json(command);
    assert_eq!(result["converged"], true);
    assert!((number(&result, "value") + PI / 2.0).abs() <= number(&result, "error"));
    assert!(number(&result, "error") < 1e-10);
    assert!(lab.run(command).success().stdout.starts_with("-1.570796326"));
}

#[test]
fn a_miss_has_its_own_exit_code_and_a_place() {
    let ended = Lab::empty().run("integrate 1/abs(x-0.4129) --from 0 --to 1 --json");
    let result: Value = serde_json::from_str(&ended.stdout).unwrap();
    assert_eq!((&result["converged"], &result["error"]), (&false.into(), &Value::Null));
    assert_eq!((&result["value"], &result["bits"]), (&Value::Null, &Value::Null));
    assert_eq!(ended.code, Some(3));
    assert!(ended.stderr.contains("grows without bound near x = 0.4129"), "{}", ended.stderr);
}

#[test]
fn what_has_no_value_prints_no_number() {
    let lab = Lab::empty();
    for (integral, code, reason) in [
        ("1/x --from 1 --to inf", 3, "diverges"),
        ("abs(sin(x))/x --from 1 --to inf", 3, "no limit was found as x goes to inf"),
        ("1/(x-0.5) --from 0 --to 2", 3, "--principal-value takes"),
        ("1/(x*y) --over x=0..1 --over y=0..1 --depth 16", 3, "much of a pole"),
        ("sqrt(x) --from -1 --to 1", 1, "not a number"),
    ] {
        let ended = lab.run(&format!("integrate {integral}"));
        assert_eq!((ended.code, ended.stdout.as_str()), (Some(code), ""), "{integral}");
        assert!(ended.stderr.contains(reason), "{}", ended.stderr);
    }
}

#[test]
fn the_printed_value_is_within_the_printed_error() {
    let ended = Lab::empty().run("integrate exp(x) --from 0 --to 100").success();
    let error = ended.stderr.lines().find_map(|line| line.strip_prefix("Error ")).unwrap();
    let [value, error] = [ended.stdout.trim(), error].map(|text| text.parse::<f64>().unwrap());
    assert!((value - 2.6881171418161356e43).abs() <= error && error < 1e30, "{value} ± {error}");
}

#[test]
fn a_cluster_gives_the_bits_of_one_thread_over_several_rounds() {
    let lab = Lab::with_nodes(2, "");
    for integral in [
        "sin(x^2)^2/sqrt(x) --from 0 --to 900 --tasks 2",
        "abs(a-b) --over a=0..1 --over b=0..a+1 --tol 1e-6 --rule sobol",
        "sin(900*a*b)^2 --over a=0..2 --over b=0..a+1",
    ] {
        let [here, there] = ["--local --threads 1", ""]
            .map(|flags| lab.json(&format!("integrate {integral} {flags}")));
        assert_eq!((&here["bits"], &there["converged"]), (&there["bits"], &true.into()));
        assert!(number(&there, "tasks") > 16.0, "{there}");
    }
}

#[test]
fn the_listing_adds_up_though_pieces_were_computed_twice() {
    let lab = Lab::empty();
    let command =
        "integrate sin(x^2)^2/x^2 --from 900 --to 0 --tasks 2 --output tasks.csv --plot plot.svg";
    let result = lab.json(command);
    let mut table = csv::Reader::from_path(lab.path("tasks.csv")).unwrap();
    let rows: Vec<(usize, f64, f64, f64, String)> =
        table.deserialize().map(Result::unwrap).collect();
    assert!(rows.len() < number(&result, "tasks") as usize);
    assert_eq!((rows[0].1, rows[rows.len() - 1].2), (900.0, 0.0));
    assert!(rows.windows(2).all(|pair| pair[0].2 == pair[1].1));
    assert!((rows.iter().map(|row| row.3).sum::<f64>() - number(&result, "value")).abs() < 1e-13);
    assert!(lab.read("plot.svg").contains(&format!(">{}: {}<", rows[0].4, rows.len())));
}

#[test]
fn a_plot_keeps_a_formula_as_text() {
    let lab = Lab::empty();
    lab.run("integrate (x<1)*x --from 0 --to 2 --plot plot.svg").success();
    assert!(lab.read("plot.svg").contains("(x &lt; 1)*x from 0 to 2"));
}

#[test]
fn variables_have_any_names() {
    let lab = Lab::empty();
    let result = lab.json("integrate r*sin(θ) --over r=0..2 --over θ=0..pi --seed 3");
    assert!((number(&result, "value") - 4.0).abs() <= number(&result, "error"));
    assert_eq!(lab.run("integrate 2t --over t=0..3").success().stdout, "9\n");
}

#[test]
fn two_variables_get_ten_digits_or_else_what_sampling_gives() {
    let lab = Lab::empty();
    let smooth = lab.json("integrate x^2*y --over x=1..2 --over y=x..2*x");
    assert!((number(&smooth, "value") - 9.3).abs() < 1e-9 && number(&smooth, "error") < 1e-9);
    // The jump lies along a curve that cannot be solved for.
    let jump =
        lab.json("integrate sin(x+y)>0.5 --over x=0..1 --over y=0..1 --max-evaluations 2^22");
    let exact = 1.0 - (PI / 6.0).powi(2) / 2.0;
    assert!((number(&jump, "value") - exact).abs() <= number(&jump, "error"), "{jump}");
}

#[test]
fn a_pasted_definition_names_its_variables_and_let_its_constants() {
    let lab = Lab::empty();
    let printed = |words: &str| lab.shell(&format!("taskgrove integrate {words}")).success().stdout;
    assert_eq!(printed("'@(t) a*t.^2' --from 0 --to b --let a=3 --let b=a-1"), "8\n");
    assert_eq!(printed("'f(a, t) = a*t' --from 0 --to 2 --let a=3"), "6\n");
    assert_eq!(printed("'lambda y, x: x*y**2' --over x=0..2 --over y=0..3"), "18\n");
    lab.write("shapes.csv", "alpha,beta\n2,3\n");
    let table = printed(
        "'t -> t^(alpha-1)*(1-t)^(beta-1)/beta(alpha, beta)' --from 0 --to 1 --each shapes.csv",
    );
    assert!(table.starts_with("alpha,beta,value,error\n2,3,1,"), "{table}");
    let refused =
        |words: &str, text| lab.shell(&format!("taskgrove integrate {words}")).fails(2, text);
    refused("'lambda y, x: x*y' --from 0 --to 1", "--over y=A..B");
    refused("'f(t) = t*x' --from 0 --to 1", "the only variable is t");
    refused("'gamma(1+x)' --from 0 --to 1 --let gamma=2", "two ways");
    refused("x --from 0 --to 1 --let x=2", "named twice");
    refused("x*beta --from 0 --to 1 --let beta=2 --each shapes.csv", "a column too");
}

#[test]
fn a_complex_formula_has_two_parts_in_every_form() {
    let lab = Lab::empty();
    assert_eq!(lab.run("integrate exp(-i*x) --from 0 --to pi/2").success().stdout, "1 - 1i\n");
    let fresnel = lab.json("integrate exp(1j*x^2) --from 0 --to inf");
    for part in ["value", "imaginary"] {
        let miss = number(&fresnel, part) - (PI / 8.0).sqrt();
        assert!(miss.abs() <= number(&fresnel, "error"), "{fresnel}");
    }
    lab.write("k.csv", "k\n2\n");
    let table = lab.run("integrate (k+i)*x --from 0 --to 2 --each k.csv").success().stdout;
    assert!(table.starts_with("k,value,imaginary,error\n2,4,2,"), "{table}");
    lab.run("integrate i*x --from 0 --to 1 --plot a.svg").fails(2, "real(…)");
}

#[test]
fn the_echo_says_which_convention_was_taken() {
    let ended = Lab::empty().run("integrate EllipticK[x] --from 0 --to 1").success();
    assert!(ended.stdout == "2\n" && ended.stderr.contains("the parameter m = k²"), "{ended:?}");
}

#[test]
fn flags_that_would_do_nothing_are_refused() {
    let lab = Lab::empty();
    let check = |words: &str, text| lab.run(&format!("integrate {words}")).fails(2, text);
    check("x --from 0 --to 1 --tol 0", "tolerance");
    check("x --from 0 --to 1 --rule gauss --tol 1e-3", "fixed rule");
    check("x --from 0 --to 1 --seed 1", "--seed");
    check("1/x --from -1 --to 2 --depth 8 --principal-value", "adaptive rule");
    check("x --from 0 --to 1 --breaks 2", "outside the range");
    check("x*z --over x=0..1 --over y=0..1", "the variables are x y");
    check("x --over x=0..1 --over x=0..1", "twice");
    check("x --over x=0..y --over y=0..1", "--over x");
    check("x --over x=0..1 --over sin=0..1", "cannot name a variable");
    check("x --over x=0..1 --over y=0..1 --rule gauss", "one variable");
    check("x --over x=0..1 --over y=0..1 --plot a.svg", "one variable");
}

#[test]
fn a_table_is_read_as_spreadsheets_save_it() {
    let lab = Lab::empty();
    let utf16 = "\u{feff}k\tto\r\n1.5\t2\r\n-2\t1\r\n".encode_utf16().flat_map(u16::to_le_bytes);
    for file in [
        "k,to\n1.5,2\n-2,1".into(),
        "\u{feff}\"K\", to ,,\r\n\r\n\"1.5\",2,,\r\n,,,\r\n−2,1,,\r\n".into(),
        "sep=;\nRates;;\n\nk;to;note\n1,5;2;a, b\n-2;1;\n".into(),
        "k,to\r3/2,2\r-2,1\r".into(),
        Vec::from_iter(utf16),
    ] {
        std::fs::write(lab.path("in.csv"), file).unwrap();
        let rows = &lab.json("integrate 2*k*x --from 0 --each in.csv")["rows"];
        let values =
            rows.as_array().unwrap().iter().map(|row| (number(row, "value") * 1e12).round());
        assert_eq!(Vec::from_iter(values), [6e12, -2e12]);
    }
}

#[test]
fn a_table_comes_back_in_its_dialect_with_its_misses_named() {
    let lab = Lab::empty();
    lab.write("in.csv", "name;p\n=cmd();-0,6\n\nb;-1\n");
    let ended = lab.run("integrate x^p --from 0 --to 1 --each in.csv");
    assert!(ended.stdout.starts_with("name;p;value;error\n'=cmd();-0,6;2,5;"), "{}", ended.stdout);
    assert_eq!(ended.code, Some(3));
    assert!(ended.stdout.ends_with("b;-1;;\n"), "{}", ended.stdout);
    assert!(ended.stderr.contains("line 4: the integral diverges"), "{}", ended.stderr);
}

#[test]
fn a_bad_table_is_refused_with_its_line() {
    let lab = Lab::empty();
    for (file, message) in [
        ("", "it is empty"),
        ("a,b\n1,2\n", "its columns are a, b"),
        ("k\n", "no rows"),
        ("k,k\n1,2\n", "two columns"),
        ("k,b\n1,2\n,3\n", "line 3, column k: the cell is empty"),
        ("k,b\n1,5,2\n", "line 2 has 3 cells"),
        ("k,b\n(1.5),2\n", "without brackets"),
        ("k,b\n2024-01-02,2\n", "looks like a date"),
        ("k;b\nsqrt(2,25);2\nlog(8, 2);2\nlog(8,2);2\n", "line 4, column k: the comma"),
        ("k;b\n1,5;2\n1.000;2\n", "line 3, column k"),
    ] {
        lab.write("in.csv", file);
        lab.run("integrate k*x --from 0 --to 1 --each in.csv").fails(2, message);
    }
}

#[test]
fn a_long_table_is_one_job_on_a_cluster() {
    let lab = Lab::with_nodes(2, "");
    lab.write("in.csv", (1..=1500).fold("n".to_owned(), |file, n| format!("{file}\n{n}")));
    lab.run("integrate 2x --from 0 --to n --each in.csv --output out.csv").success();
    let mut table = csv::Reader::from_path(lab.path("out.csv")).unwrap();
    let rows: Vec<(u32, f64, f64)> = table.deserialize().map(Result::unwrap).collect();
    assert!(rows.iter().map(|row| (row.0, row.1)).eq((1..=1500).map(|n| (n, f64::from(n * n)))));
    assert!(lab.run("job wait").success().stdout.starts_with("row,value,error\n1,1,"));
}
