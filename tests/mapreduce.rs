//! MapReduce gives what a plain loop gives, whatever the files are like and whoever dies.

use serde_json::{Value, json};

use crate::lab::{Lab, count_words, eventually, prose};

const COUNT: &str = r"
export function* map(line) { for (const word of line.split(' ')) yield [word, 1] }
export const combine = (word, counts) => counts.reduce((a, b) => a + b)
export const reduce = combine";

const LINES: &str =
    "export const map = (line, file) => [[file, line.length > 99 ? line.length : line]]";

#[test]
fn awkward_files_count_like_clean_ones() {
    let lab = Lab::empty();
    let enormous = prose(1, 200_000, 5000).replace('\n', " ");
    assert!(enormous.len() > 8 << 20);
    let texts =
        ["", "no final newline", "crlf line\r\nend\r\n", "żółć\u{3000}語 語\u{a0}🙂\n", &enormous];
    texts.iter().enumerate().for_each(|(n, text)| lab.write(&format!("in/{n}"), text));
    lab.write("in/bom", "\u{feff}end");
    let result = lab.json("run wordcount --data in")["result"].clone();
    assert!(result == count_words(texts.into_iter().chain(["end"])));
    assert!(result.as_object().unwrap().keys().is_sorted());

    assert_eq!(lab.json("run wordcount --data in/0")["result"], json!({}));
    lab.write("latin1", b"caf\xe9 au lait");
    lab.run("run wordcount --data latin1").fails(1, "latin1 is not UTF-8 at byte 3");
    lab.run("run wordcount --input {}").fails(1, "give them with --data");
}

#[test]
#[ignore = "needs gzip and zstd"]
fn compressed_files_count_like_plain_ones_unless_they_are_damaged() {
    let lab = Lab::empty();
    let text = prose(2, 50_000, 5000);
    lab.write("text", &text);
    lab.write("lines.js", LINES);
    // Joined files, and those of `pzstd`, have several frames.
    lab.shell(
        "mkdir in; gzip -c text text > in/a.gz; zstd -c text > in/b.zst; pzstd -c text >> in/b.zst",
    )
    .success();
    assert!(lab.json("run wordcount --data in")["result"] == count_words([&*text; 4]));
    lab.shell(r"printf '\377\376a\0\n\0b\0' | zstd > wide.zst").success();
    assert_eq!(
        lab.json("run lines.js --data wide.zst")["result"],
        json!([["wide.zst", "a"], ["wide.zst", "b"]])
    );
    lab.shell("tar czf all.tar.gz text; cp in/a.gz unnamed").success();
    lab.run("run wordcount --data all.tar.gz").fails(1, "is a tar archive");
    lab.run("run wordcount --data unnamed").fails(1, "end its name in .gz");
    for name in ["a.gz", "b.zst"] {
        let whole = std::fs::read(lab.path("in").join(name)).unwrap();
        let (cut, last) = (&whole[..whole.len() - 1], whole[whole.len() - 1]);
        for damaged in [cut.to_vec(), [cut, &[!last]].concat()] {
            lab.write(name, damaged);
            lab.run(&format!("run wordcount --data {name}"))
                .fails(1, &format!("cannot read {name}"));
        }
    }
}

#[test]
fn text_is_read_by_its_byte_order_mark_or_by_the_flag() {
    let lab = Lab::empty();
    // In UTF-16, U+010A has the byte of a line feed.
    let text = format!("{}caf\u{e9}", "\u{10a} \u{1f642}\r\n".repeat(200_000));
    let wide = |order: fn(u16) -> [u8; 2]| {
        Vec::from_iter(format!("\u{feff}{text}").encode_utf16().flat_map(order))
    };
    lab.write("in/le", wide(u16::to_le_bytes));
    lab.write("in/be", wide(u16::to_be_bytes));
    lab.write("in/marked", format!("\u{feff}{text}"));
    lab.write("in/latin", b"caf\xe9\n".repeat(100_000));
    let expected = json!({"caf\u{e9}": 100_003, "\u{10a}": 600_000, "\u{1f642}": 600_000});
    assert_eq!(lab.json("run wordcount --data in --encoding latin-1")["result"], expected);
    lab.write("unmarked", b"a\0b\0");
    lab.run("run wordcount --data unmarked").fails(1, "seems to be in UTF-16");
    lab.run("run wordcount --data in --encoding klingon").fails(2, "is no encoding");
}

#[test]
fn a_line_is_never_cut_and_a_map_only_job_keeps_its_order() {
    let lab = Lab::empty();
    lab.write("lines.js", LINES);
    lab.write("a", "one\r\n\r\nthree");
    lab.write("b", format!("before\n{}\nafter\n", "é".repeat(5 << 20)));
    let expected = json!([
        ["a", "one"],
        ["a", ""],
        ["a", "three"],
        ["b", "before"],
        ["b", 5 << 20],
        ["b", "after"]
    ]);
    assert_eq!(lab.json("run lines.js --data a b")["result"], expected);
}

#[test]
fn a_line_may_end_in_cr_alone() {
    let lab = Lab::empty();
    lab.write("lines.js", LINES);
    lab.write("mixed", "a\rb\r\n\rc\nd\r");
    let expected = ["a", "b", "", "c", "d"].map(|line| ["mixed", line]);
    assert_eq!(lab.json("run lines.js --data mixed")["result"], json!(expected));

    // The first chunk of 8 MiB has CRs only, and would end between a CR and its LF.
    lab.write("long", format!("{}\r", "x".repeat((1 << 16) - 1)).repeat(128) + "\nend\r");
    let job = lab.json("run lines.js --data long");
    let mut expected = vec![json!(["long", (1 << 16) - 1]); 128];
    expected.push(json!(["long", "end"]));
    assert_eq!(job["result"], json!(expected));
}

#[test]
fn a_script_gives_the_same_bytes_with_any_partitions_or_checkpoints() {
    let lab = Lab::empty();
    let expected = lab.write_books(3, 1000, 300);
    lab.write("count.js", COUNT);
    let built_in = lab.json("run wordcount --data books");
    assert_eq!(built_in["result"], expected);
    for flags in ["", "--partitions 7", "--checkpoint 400"] {
        assert_eq!(
            lab.json(&format!("run count.js --data books {flags}"))["hash"],
            built_in["hash"]
        );
    }
    let resumed = lab.json("prototype test count.js --data books --checkpoint 300");
    assert_eq!(resumed["result"], expected);
}

#[test]
fn a_reader_makes_records_of_whole_files() {
    let lab = Lab::empty();
    lab.write(
        "a.json",
        r#"[{"city": "Oslo", "n": 1},
 {"city": "Lima", "n": 2}]"#,
    );
    lab.write("b.json", r#"[{"city": "Oslo", "n": 3}]"#);
    let script = "export const read = file => JSON.parse(taskgrove.readFileText(file))
        export const map = (row, file, {times}) => [[row.city, row.n * times]]
        export const reduce = (city, values) => values";
    lab.write("cities.js", script);
    let result = lab.json(r#"run cities.js --data a.json b.json --input {"times":10}"#);
    assert_eq!(result["result"], json!({"Lima": [20], "Oslo": [10, 30]}));
}

#[test]
fn a_result_of_many_pages_is_streamed_to_every_reader() {
    let lab = Lab::with_nodes(1, "");
    let expected = lab.write_books(4, 20_000, 1 << 30);
    let printed = lab.json("run wordcount --data books");
    assert!(printed["result"] == expected);
    assert!(lab.run("job show").success().stdout.contains("blobs)"));
    let saved = lab.json("job wait --output out.json");
    assert_eq!(saved["hash"], printed["hash"]);
    assert_eq!(saved["hash"], *blake3::hash(lab.read("out.json").trim_end().as_bytes()).to_hex());
    let path = format!("/jobs/{}/result", printed["job"].as_str().unwrap());
    assert!(lab.user(1, "root --role admin").get(&path).json(200) == expected);
}

/// Map tasks are quick, and each reduce takes a while.
const SLOW_REDUCE: &str = r"
export function* map(line) { for (const word of line.split(' ')) yield [word, 1] }
export const combine = (word, counts) => counts.reduce((a, b) => a + b)
export function reduce(word, counts) {
    console.log('reducing')
    for (let i = 0; i < 3e5; i++);
    return combine(word, counts)
}";

#[test]
fn a_worker_or_the_master_may_die_during_the_shuffle() {
    for is_master in [false, true] {
        let mut lab = Lab::with_nodes(3, "--cpu 20");
        let expected = lab.write_books(6, 2000, 64);
        lab.write("slow.js", SLOW_REDUCE);
        let mut job = lab.spawn("run slow.js --data books --partitions 32 --json");
        eventually("a reduce", || lab.run("job log").stdout.contains("reducing").then_some(()));
        assert_eq!(lab.json("job show")["state"], "running");
        lab.kill(if is_master { lab.master() } else { lab.master() % 3 + 1 });
        assert_eq!(job.finish().json()["result"], expected);
    }
}

#[test]
fn volunteers_map_and_reduce_and_vote() {
    let lab = Lab::with_nodes(1, "--threads 0");
    let expected = lab.write_books(4, 3000, 2000);
    let _volunteers = [11, 12, 13].map(|n| lab.join(1, n, ""));
    let job = lab.json("run wordcount --data books --partitions 3 --replicas 3");
    assert_eq!(job["result"], expected);
    let is_volunteer = |peer: &&Value| peer["kind"] == "volunteer" && peer["tasks"] != 0;
    assert!(job["peers"].as_array().unwrap().iter().filter(is_volunteer).count() >= 2, "{job}");
}
