//! `integrate` with no cluster.

use std::f64::consts::PI;

use serde_json::Value;

use crate::lab::{Lab, Terminal};

#[test]
fn the_result_alone_goes_to_standard_output() {
    let ended = Lab::empty().run("integrate 3x² --from 0 --to 2 --rule gauss").success();
    assert!((ended.stdout.trim().parse::<f64>().unwrap() - 8.0).abs() < 1e-14);
    assert!(ended.stderr.contains("3*x^2 from 0 to 2") && ended.stderr.contains("locally"));
}

#[test]
fn json_has_the_promised_keys() {
    let result = Lab::empty().json("integrate -x --from -2 --to -1 --depth 4 --tasks 3");
    assert_eq!(result["value"], 1.5);
    assert_eq!(result["bits"], "3ff8000000000000");
    assert_eq!(result["formula"], "-x");
    assert_eq!([result.get("error"), result.get("converged")], [Some(&Value::Null); 2]);
    assert_eq!([&result["tasks"], &result["peers"][0]["tasks"]], [3, 3]);
    assert_eq!(result["peers"][0]["kind"], "node");
    assert!(result["job"].is_string() && result["seconds"].is_f64());
}

#[test]
fn the_thread_count_does_not_change_the_bits() {
    let lab = Lab::empty();
    let bits = |threads| {
        lab.json(&format!("integrate sin(x) --from 0 --to pi --tasks 1000 --threads {threads}"))
    };
    assert_eq!(bits(1)["bits"], bits(5)["bits"]);
}

#[test]
fn the_output_file_lists_every_task() {
    let lab = Lab::empty();
    lab.run("integrate cos(x) --from 0 --to pi --depth 20 --tasks 300 --output tasks.csv")
        .success();
    let mut table = csv::Reader::from_path(lab.path("tasks.csv")).unwrap();
    assert_eq!(table.headers().unwrap(), vec!["task", "from", "to", "result", "peer"]);
    let rows: Vec<(usize, f64, f64, f64, String)> =
        table.deserialize().map(Result::unwrap).collect();
    assert_eq!((rows.len(), rows[0].1, rows[299].2), (300, 0.0, PI));
    for (place, (task, from, to, result, _)) in rows.iter().enumerate() {
        assert_eq!(*task, place);
        assert!((result - (to.sin() - from.sin())).abs() < 1e-12);
    }
    assert!(rows.windows(2).all(|pair| pair[0].2 == pair[1].1));
}

#[test]
fn bad_input_is_refused_before_any_work() {
    let lab = Lab::empty();
    let check = |words: &str, text| lab.run(&format!("integrate {words}")).fails(2, text);
    check("1/2x --from 0 --to 1", "    1/2x\n      ^^ write (1/2)*x or 1/(2*x)");
    check("x + 1 --from 0 --to 1", "needs quotes");
    check("--form 0 --to 1 x", "no such flag");
    check("x --from y --to 1", "--from");
    check("x --from 0 --to inf --depth 10", "finite bounds");
    check("x --from 0 --to 1 --depth 51", "0 to 50");
    check("x --from 0 --to 1 --tasks 0", "1 or more");
    check("x --from 0 --to 1 --threads 0", "--threads");
    check("x --from 0 --to 1 --detach", "nothing to detach from");
    check("x --from 0 --to 1 --depth 50 --output no/such/folder", "cannot write no/such/folder");
    check("x --from 0 --to 1 --tasks 200000 --output many.txt", "at most 100000 tasks");
}

#[test]
fn a_sample_that_is_not_finite_fails_the_job_and_spares_the_output_file() {
    let lab = Lab::empty();
    lab.write("kept.txt", "yesterday's");
    let ended = lab.run("integrate 1/(x-0.25) --from 0 --to 1 --depth 1 --output kept.txt");
    ended.fails(1, "infinite at x = 0.25");
    assert_eq!(lab.read("kept.txt"), "yesterday's");
}

#[test]
fn a_terminal_shows_progress_until_ctrl_c() {
    let lab = Lab::empty();
    let mut terminal =
        Terminal::open(&lab, "integrate x --from 0 --to 1 --depth 45 --tasks 9999999 --threads 1");
    terminal.await_text(" left");
    terminal.press("\x03");
    assert_eq!(terminal.finish(), Some(130));
}
