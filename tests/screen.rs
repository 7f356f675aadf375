//! The node's screen and its keys.

use crate::lab::{LONG, Lab, Terminal, contributors, eventually, online};

#[test]
fn three_nodes_share_an_integral_after_m_is_pressed() {
    let mut lab = Lab::listing(3);
    lab.start(1, "--cpu 20 --master");
    lab.start(2, "--cpu 20");
    lab.await_status("lab-1 to lead", |status| status["master"] == "lab-1");
    let mut screen = Terminal::open(&lab, &lab.node_words(3, "--cpu 20"));
    screen.await_text("led by lab-1");
    screen.press("m");
    lab.await_status("lab-3 to lead all", |status| {
        status["master"] == "lab-3" && online(status) == 3
    });
    screen.await_text("lab-3  master   term");

    lab.await_qualified(3);
    let result = lab.json(LONG);
    lab.check_long(&result);
    assert_eq!(contributors(&result), [1, 2, 3]);
    screen.await_text(&format!("Last result: {}", result["value"]));
    screen.await_text("tasks/s");
    screen.press("q");
    assert_eq!(screen.finish(), Some(0));
}

#[test]
fn s_starts_the_integral_shown_and_writes_its_tasks() {
    let mut lab = Lab::listing(3);
    lab.start(1, "--master");
    let mut screen =
        Terminal::open(&lab, &lab.node_words(2, "--formula 2x --from 0 --to 4 --tasks 4"));
    screen.await_text("2*x from 0 to 4");
    screen.await_text("no answer");
    screen.press("s");
    screen.await_text("Last result: 16 ");
    screen.await_text("wrote output.txt");
    let listing = lab.read("output.txt");
    let lines: Vec<_> = listing.lines().map(|line| line.split("\tlab-").next().unwrap()).collect();
    assert_eq!(lines[0], "# 2*x from 0 to 4 = 16");
    assert_eq!(lines[2..], ["0\t0\t1\t1", "1\t1\t2\t3", "2\t2\t3\t5", "3\t3\t4\t7"]);
    screen.press("\x03");
    assert_eq!(screen.finish(), Some(130));
}

#[test]
fn with_no_flags_s_lasts_long_enough_to_show_a_speed_up() {
    let lab = Lab::listing(1);
    let mut screen = Terminal::open(&lab, &lab.node_words(1, ""));
    screen.await_text("lab-1  master");
    screen.press("s");
    screen.await_text("Last result: 32.246955");
    screen.await_text("× as fast as one thread");
}

#[test]
fn s_replaces_only_the_listing_that_it_wrote_last() {
    let lab = Lab::listing(1);
    let press_s = |to: u8, file: &str| {
        let flags = format!("--formula 2x --from 0 --to {to}");
        let mut screen = Terminal::open(&lab, &lab.node_words(1, &flags));
        screen.await_text("lab-1  master");
        screen.press("s");
        screen.await_text(&format!("wrote {file}"));
        screen.press("q");
        screen.finish();
        assert!(lab.read(file).starts_with(&format!("# 2*x from 0 to {to} = {}", to * to)));
    };
    press_s(2, "output.txt");
    press_s(3, "output.txt");
    let annotated = lab.read("output.txt") + "# keep this\n";
    lab.write("output.txt", &annotated);
    press_s(4, "output-2.txt");
    press_s(5, "output-2.txt");
    assert_eq!(lab.read("output.txt"), annotated);
}

#[test]
fn two_presses_at_once_settle_on_one_master() {
    let mut lab = Lab::listing(3);
    lab.start(1, "--master");
    lab.await_online(1);
    let mut screens = [2, 3].map(|n| Terminal::open(&lab, &lab.node_words(n, "")));
    screens.iter().for_each(|screen| screen.await_text("led by lab-1"));
    screens.iter_mut().for_each(|screen| screen.press("m"));
    eventually("one of the two to lead the other", || {
        let [second, third] = screens.each_ref().map(Terminal::text);
        (second.contains("led by lab-3") != third.contains("led by lab-2")).then_some(())
    });
    lab.await_status("one master of all", |status| {
        status["master"] != "lab-1" && online(status) == 3
    });
    lab.run("stop").success();
    assert_eq!(screens.each_mut().map(Terminal::finish), [Some(0); 2]);
}

#[test]
fn a_node_says_why_its_screen_has_closed() {
    let lab = Lab::listing(1);
    let screen = Terminal::open(&lab, &lab.node_words(1, ""));
    screen.await_text("lab-1");
    screen.signal(rustix::process::Signal::TERM);
    screen.await_text("Another process has asked this node to end");
}
