//! Volunteers on real nodes: `taskgrove join`, and ones that do not play by the rules.

use std::sync::Arc;

use rustix::process::Signal;
use taskgrove_protocol::handshake::Hello;
use taskgrove_protocol::volunteer::{FromVolunteer, Rejection, ToVolunteer};
use taskgrove_protocol::{BlobId, FromWorker, Outcome, Payload};

use crate::lab::{
    CRAWL, HostNetwork, LONG, Lab, Process, ScriptedVolunteer, contributors, isolated, sh,
    volunteers,
};

#[test]
fn volunteers_alone_give_the_bits_of_a_node() {
    let lab = Lab::with_nodes(2, "--threads 0");
    let _volunteers = [lab.join(1, 11, "--cpu 30"), lab.join(2, 12, "--cpu 30")];
    lab.await_qualified(4);
    let result = lab.json(LONG);
    lab.check_long(&result);
    assert_eq!(volunteers(&result), [11, 12]);
    assert_eq!(lab.json("status")["peers"][3]["kind"], "volunteer");
}

#[test]
fn a_volunteer_outlives_its_node_and_the_master() {
    let mut lab = Lab::with_nodes(3, "--threads 0");
    lab.run("master lab-1").success();
    lab.await_online(3);
    let _volunteer = lab.join(2, 11, CRAWL);
    let mut command = lab.spawn(&format!("{LONG} --json"));
    for node in [2, 1] {
        lab.await_progress();
        lab.kill(node);
    }
    lab.await_progress();
    let _faster = lab.join(3, 12, "");
    lab.check_long(&command.finish().json());
}

#[test]
fn volunteers_that_leave_or_freeze_fail_no_task() {
    let lab = Lab::with_nodes(1, "--threads 0");
    let mut command = lab.spawn(&format!("{LONG} --json"));
    for (n, signal) in [(11, Signal::INT), (12, Signal::KILL), (13, Signal::STOP)] {
        let volunteer = lab.join(1, n, CRAWL);
        lab.await_progress();
        volunteer.signal(signal);
        lab.await_online(1);
    }
    let _last = lab.join(1, 14, "");
    let result = command.finish().json();
    lab.check_long(&result);
    assert_eq!(volunteers(&result), [11, 12, 13, 14]);
}

#[test]
fn a_volunteer_reads_and_writes_blobs_through_a_node_that_lacks_them() {
    let lab = Lab::with_nodes(4, "--threads 0");
    lab.run("master lab-1").success();
    let _volunteer = lab.join(4, 11, "");
    lab.write(
        "blobs.js",
        "export const divide = n => ['x', 'y'].map(c => taskgrove.leaf(taskgrove.writeBlob(c.repeat(n))));
         export const compute = blob => [taskgrove.writeBlob(taskgrove.readText(blob) + '!'), taskgrove.writeBlob('')];
         export const merge = parts => parts.flat().map(blob => taskgrove.readText(blob).slice(499998));",
    );
    assert_eq!(
        lab.json("run blobs.js --input 500000")["result"].to_string(),
        r#"["xx!","","yy!",""]"#
    );
}

#[test]
fn equal_blobs_and_floods_of_them_do_not_stop_a_volunteer() {
    let lab = Lab::with_nodes(1, "--threads 0");
    let _volunteer = lab.join(1, 11, "");
    lab.write("flood.js", "export function compute() { for (;;) taskgrove.writeBlob(''); }");
    lab.run("run flood.js --input 0 --max-output 1").fails(1, "over the limit of 1 MiB");
    lab.write(
        "same.js",
        "export const divide = n => Array(n).fill(taskgrove.leaf(0));
         export const compute = () => taskgrove.writeBlob('same');
         export const merge = blobs => blobs.filter(blob => taskgrove.readText(blob) == 'same').length;",
    );
    assert_eq!(lab.json("run same.js --input 300")["result"], 300);
}

#[test]
fn a_job_for_nodes_only_waits_for_a_node() {
    let mut lab = Lab::with_nodes(1, "--threads 0");
    let volunteer = lab.join(1, 11, "");
    let mut command = lab.spawn("integrate 2x --from 0 --to 3 --nodes-only --json");
    command.await_log("it runs only on nodes");
    lab.start(2, "");
    assert_eq!(contributors(&command.finish().json()), [2]);
    assert!(!volunteer.log().contains("2*x"));
}

#[test]
fn a_rotated_link_turns_volunteers_out_on_every_node() {
    let lab = Lab::with_nodes(2, "");
    let (old, mut volunteer) = (lab.plain_link(2), lab.join_by(&lab.plain_link(2), 11, ""));
    let _invited = lab.join(2, 12, "");
    lab.run("link --host Physics").success();
    volunteer.await_log("for Physics");
    lab.run("link --rotate").success();
    volunteer.finish().fails(2, "no longer valid");
    lab.run(&format!("join {old}")).fails(2, "no longer valid");
    lab.run(&format!("join {}", lab.address(1))).fails(2, "a link looks like");
    let _latecomer = lab.join_by(&lab.plain_link(2), 13, "");
    lab.await_online(4);
}

#[test]
fn a_volunteer_must_prove_its_version_and_its_identity() {
    let lab = Lab::with_nodes(1, "");
    let mut stale = ScriptedVolunteer::connect(&lab, 1);
    stale.send(&Hello { protocol: 0, ..Hello::for_volunteers() });
    assert!(matches!(stale.rejection(), Rejection::OtherVersion { .. }));
    let mut forger = ScriptedVolunteer::connect(&lab, 1);
    forger.join_as(lab.join_token(), 1, 2, "");
    assert_eq!(forger.rejection(), Rejection::Misbehaved("a false signature".into()));
    let mut overreaching = ScriptedVolunteer::registered(&lab, 1, "");
    overreaching.send(&FromVolunteer::Worker(FromWorker::Holding(Vec::new())));
    assert!(matches!(overreaching.rejection(), Rejection::Misbehaved(_)));
}

#[test]
fn a_volunteer_that_says_too_much_is_turned_out() {
    let lab = Lab::with_nodes(1, "");
    let mut talkative = ScriptedVolunteer::registered(&lab, 1, "");
    talkative.send(&FromVolunteer::Rename("a".repeat(1_310_721)));
    assert_eq!(
        talkative.rejection(),
        Rejection::Misbehaved("a frame is over the size limit".into())
    );
}

#[test]
fn one_volunteer_too_many_is_told_so_and_gets_the_next_place() {
    let lab = Lab::with_nodes(1, "");
    let token = lab.join_token();
    let latecomer = std::thread::scope(|scope| {
        let staying = Arc::new(());
        for n in 0..64 {
            let mut volunteer = ScriptedVolunteer::connect(&lab, 1);
            volunteer.join_as(token.clone(), n, n, "");
            volunteer.until(|message| matches!(message, ToVolunteer::Reset { .. }).then_some(()));
            let staying = Arc::downgrade(&staying);
            scope.spawn(move || volunteer.until(|_| staying.upgrade().is_none().then_some(())));
        }
        let latecomer = lab.spawn(&format!("join {} --threads 1", lab.link(1)));
        latecomer.await_log("No room; still trying. A node takes 1024 volunteers, and 64 from");
        latecomer
    });
    latecomer.await_log("Joined");
}

#[test]
fn a_volunteer_has_up_to_256_threads() {
    let lab = Lab::with_nodes(1, "");
    let join = format!("join {} --threads", lab.link(1));
    lab.run(&format!("{join} 0")).fails(2, "1 to 256 --threads");
    lab.run(&format!("{join} 257")).fails(2, "1 to 256 --threads");
    let _volunteer = lab.spawn(&format!("{join} 256"));
    lab.await_status("its threads", |status| status["peers"][1]["threads"] == 256);
}

#[test]
fn a_blob_too_large_for_a_volunteer_is_made_by_a_node() {
    let lab = Lab::with_nodes(1, "--threads 0");
    let _volunteer = lab.join(1, 11, "");
    let blob = "taskgrove.writeBlob(new Uint8Array(2 ** 24 + 1))";
    lab.write("large.js", format!("export const compute = () => {blob}.length"));
    let job = lab.json("run large.js --input 0 --max-output 32");
    assert_eq!((&job["result"], &job["peers"][0]["name"]), (&64.into(), &"lab-1".into()));
}

#[test]
fn a_blob_too_large_for_a_volunteer_is_read_by_a_node() {
    let lab = Lab::with_nodes(1, "--threads 0");
    let _volunteer = lab.join(1, 11, "");
    lab.write(
        "large.js",
        "export const divide = () => [taskgrove.leaf(taskgrove.writeBlob(new Uint8Array(2 ** 28 + 1)))];
         export const compute = blob => taskgrove.readBlob(blob).length;
         export const merge = ([length]) => length;",
    );
    let job = lab.json("run large.js --input 0 --max-output 512 --memory 1024");
    assert_eq!((&job["result"], contributors(&job)), (&268_435_457.into(), vec![1]));
}

#[test]
fn one_identity_computes_in_one_place() {
    let lab = Lab::with_nodes(2, "");
    let mut first = ScriptedVolunteer::registered(&lab, 1, "\x1b[2J");
    assert!(lab.run("status").success().stdout.contains(r"\u{1b}[2J"));
    let _second = ScriptedVolunteer::registered(&lab, 2, "");
    assert_eq!(first.rejection(), Rejection::Replaced);
}

#[test]
fn a_volunteer_gets_only_the_blobs_of_its_own_tasks() {
    let lab = Lab::with_nodes(1, "--threads 0");
    let source = "export const compute = () => 'private';";
    let secret = BlobId::of(source.as_bytes());
    lab.write("private.js", source);
    lab.run("run private.js --input 0 --nodes-only --detach").success();
    let mut command = lab.spawn("integrate 2x --from 0 --to 3 --tasks 1 --json");
    command.await_log("Waiting");

    let mut volunteer = ScriptedVolunteer::qualified(&lab, 1, "lab-11");
    let task = volunteer.task();
    let mut is_given = |blob| {
        volunteer.send(&FromVolunteer::Want(blob, 0));
        volunteer.until(|message| match message {
            ToVolunteer::Chunk(_) => Some(true),
            ToVolunteer::Denied(_) => Some(false),
            _ => None,
        })
    };
    assert_eq!([is_given(task.body.prototype().unwrap().module), is_given(secret)], [true, false]);

    // Nor can it have the blob handed on by naming it in a result.
    volunteer.report(&task, Outcome::Output(Payload::spilled_to(secret, Vec::new())));
    volunteer.flush();
    let result = command.finish().json();
    assert_eq!((&result["value"], volunteers(&result)), (&9.0.into(), vec![]));
}

#[test]
fn a_task_that_fails_on_a_volunteer_goes_to_a_node() {
    let lab = Lab::with_nodes(1, "--threads 0");
    let mut command = lab.spawn("integrate 2x --from 0 --to 3 --tasks 1 --json");
    command.await_log("Waiting");
    let mut volunteer = ScriptedVolunteer::qualified(&lab, 1, "lab-11");
    let task = volunteer.task();
    volunteer.report(&task, Outcome::Failed("a lie".to_owned()));
    volunteer.flush();
    assert_eq!(contributors(&command.finish().json()), [1]);
}

#[test]
fn the_page_is_served_to_anyone_and_holds_no_token() {
    let lab = Lab::with_nodes(1, "");
    let (head, body) = lab.get(1, "/");
    assert!(
        head.contains("200 OK") && head.contains("default-src 'none'") && body.contains("<html")
    );
    assert!(!lab.get(1, "/gateways.json").1.contains(&lab.token_of("link")));
    assert!(lab.get(1, "/../cluster.key").0.contains("404"));
    let tag = lab.run("link --embed widget --host \"><b>").success().stdout;
    assert!(
        tag.contains(r#"data-host="&quot;&gt;&lt;b&gt;""#) && lab.path("widget/embed.js").exists()
    );
}

#[test]
fn the_widget_replaces_only_an_earlier_copy_of_itself() {
    let lab = Lab::with_nodes(1, "");
    let token = lab.token_of("link");
    lab.write("site/worker.js", "the site's own");
    lab.run("link --embed site --rotate").fails(2, "would replace worker.js in site");
    assert_eq!((lab.path("site").read_dir().unwrap().count(), lab.token_of("link")), (1, token));

    lab.write("site/grove/index.html", "the site's own");
    lab.run("link --embed site/grove").success();
    lab.run("link --embed site/grove").success();
    lab.write("site/grove/core.js", "the site's own");
    lab.run("link --embed site/grove").fails(2, "would replace core.js");
    for name in ["worker.js", "grove/index.html", "grove/core.js"] {
        assert_eq!(lab.read(&format!("site/{name}")), "the site's own");
    }

    // Now it is a copy of another version, with no manifest.
    std::fs::remove_file(lab.path("site/grove/taskgrove-widget.txt")).unwrap();
    lab.run("link --embed site/grove").success();
    assert!(lab.read("site/grove/core.js").contains("WebAssembly"));
}

#[test]
#[ignore = "needs network namespaces"]
fn with_no_default_route_the_link_holds_a_lan_address() {
    isolated(|| {
        let mut lab = Lab::on_hosts(1, "");
        lab.kill(1);
        sh("ip -n host1 link add docker0 index 99 type bridge
            ip -n host1 addr add 10.1.0.1/24 dev docker0
            ip -n host1 link set docker0 up");
        std::fs::remove_dir_all(lab.path("lab-1")).unwrap();
        lab.start(1, "--threads 0");
        lab.await_online(1);
        let link = lab.run("link --invite lab").success().stdout;
        assert!(link.starts_with("http://10.77.0.1:6788/#"), "{link}");
        let _volunteer = Process::spawn(
            lab.command(&HostNetwork::enter(2), &format!("join {link} --name lab-11")),
        );
        assert_eq!(volunteers(&lab.json("integrate x --from 0 --to 1")), [11]);
    });
}
