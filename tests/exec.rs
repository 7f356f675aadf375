//! `exec` stands for its command: the same output, files and exit code, for people, `make` and Snakemake.

use rustix::process::Signal;

use crate::lab::{ALLOW, Lab};

fn jobs(lab: &Lab) -> usize {
    lab.json("job list")["jobs"].as_array().unwrap().len()
}

#[test]
fn its_streams_and_its_exit_code_are_the_commands_and_nothing_else() {
    for lab in [Lab::with_nodes(1, ALLOW), Lab::empty()] {
        let script = r"wc -l; seq 3000; printf \\377{n}; echo oops >&2; exit 7";
        let [ours, theirs] = ["taskgrove exec --", ""].map(|exec| {
            let ended = lab.shell(&format!("seq 5 | {exec} sh -c '{script}' > out"));
            (ended.code, ended.stderr, std::fs::read(lab.path("out")).unwrap())
        });
        assert_eq!((ours.0, &ours), (Some(7), &theirs));
    }
}

#[test]
fn input_that_has_not_come_is_never_taken_for_none() {
    let lab = Lab::empty();
    let silent =
        "mkfifo pipe; taskgrove exec -- sh -c 'read line; echo none > out; echo none' 0<>pipe";
    lab.shell(silent).fails(125, "nothing had come in time");
    assert!(!lab.path("out").exists());
    assert_eq!(lab.shell("taskgrove exec -- echo hi 0<>pipe").success().stdout, "hi\n");
}

#[test]
fn files_come_back_here_and_none_that_it_has_not_seen_is_lost() {
    let lab = Lab::with_nodes(1, ALLOW);
    lab.write("step.sh", "echo more >> unseen; echo more >> $1; cat in/* > build/all");
    ["unseen", "seen", "in/a", "build/other"].iter().for_each(|name| lab.write(name, "old\n"));
    let ended = lab.run("exec -- sh step.sh seen in --to=build/all").success();
    assert!(ended.stderr.contains("are kept as unseen.1"), "{ended:?}");
    let read = ["seen", "unseen", "unseen.1", "build/all"].map(|name| lab.read(name));
    assert_eq!(read, ["old\nmore\n", "more\n", "old\n", "old\n"]);
    lab.shell("ln -s build linked; taskgrove exec -- sh -c 'echo new > linked/new'").success();
    assert_eq!(lab.read("build/new"), "new\n");
    lab.write("read.sh", "cat seen");
    lab.run("exec -- sh read.sh").fails(1, "give others with --data");
}

#[test]
fn the_variables_that_it_reads_go_along_and_no_others() {
    let lab = Lab::with_nodes(1, ALLOW);
    lab.write("show.sh", "echo ${SIZE:-default}; env | grep -c SECRET");
    assert_eq!(lab.shell("SIZE=500 SECRET=x taskgrove exec -- sh show.sh").stdout, "500\n0\n");
}

#[test]
fn a_signal_ends_the_command_whose_errors_have_been_shown_as_they_came() {
    let lab = Lab::with_nodes(1, ALLOW);
    lab.write_row("echo begun >&2");
    let mut exec = lab.spawn("exec -- sh row.sh 1");
    exec.await_log("begun");
    exec.signal(Signal::TERM);
    assert_eq!(exec.finish().code, Some(130));
    assert_eq!(lab.json("job show")["state"], "cancelled");
}

#[test]
#[ignore = "needs make and a C compiler"]
fn make_compiles_on_the_lab() {
    let lab = Lab::with_nodes(2, ALLOW);
    lab.write("inc/n.h", "#define N 42\nint n(void);");
    lab.write("a.c", "#include \"n.h\"\nint n(void) { return N; }");
    lab.write(
        "b.c",
        "#include <stdio.h>\n#include \"n.h\"\nint main(void) { printf(\"%d\", n()); }",
    );
    lab.write("Makefile", "out: prog\n\t./prog > $@\nprog: o/a.o o/b.o\n\tcc -o $@ $^\no/%.o: %.c\n\tcc -Iinc -c $< -o $@\n");
    let make = "mkdir -p o; make -j 4 SHELL=taskgrove .SHELLFLAGS='exec -- sh -c'";
    lab.shell(make).success();
    assert_eq!((lab.read("out"), jobs(&lab)), ("42".to_owned(), 4));
    lab.shell(&format!("touch a.c; {make} && make -q")).success();
    assert_eq!(jobs(&lab), 7);
}

#[test]
#[ignore = "needs Snakemake"]
fn snakemake_runs_its_rules_on_the_lab() {
    let lab = Lab::with_nodes(2, &format!("{ALLOW} --threads 2"));
    let snakefile = r#"
rule total:
    input: expand("parts/{n}.txt", n=[2, 3])
    output: "total.txt"
    shell: "cat {input} > {output}"

rule part:
    output: "parts/{n}.txt"
    threads: 2
    shell: "echo $(({wildcards.n} ** 2)) $TASKGROVE_CORES > {output}"
"#;
    lab.write("Snakefile", snakefile);
    let line = "snakemake --jobs 4 --executor cluster-sync --cluster-sync-submit-cmd 'taskgrove exec --cores {threads} --'";
    lab.spawn_shell(line).finish_commands(4).success();
    assert_eq!((lab.read("total.txt"), jobs(&lab)), ("4 2\n9 2\n".to_owned(), 3));
}
