//! Each table is read rightly, or refused with its place.

use proptest::prelude::*;

use super::*;

/// The rows as `name=value` pairs, when every column is used.
fn read(text: &str) -> Result<String> {
    let (mut table, ()) = Table::read(text, Header::ByPlace, |_| Ok(()))?;
    table.check_rows()?;
    (0..table.header.len()).try_for_each(|column| table.read_numbers(column, false))?;
    let pair = |(name, cell)| format!("{name}={cell}");
    let rows = table.records().map(|row| Vec::from_iter(row.into_iter().map(pair)).join(" "));
    Ok(Vec::from_iter(rows).join("|"))
}

#[test]
fn what_is_plain_is_read() {
    for (text, rows) in [
        ("a,b\n\" x \", y \n", "a= x  b=y"),
        ("a, b\n1, \"x, \"\"y\"\"\r\nz\" \n", "a=1 b=x, \"y\"\nz"),
        ("a\tb\n\t{\"k\": 1}\n", "a= b={\"k\": 1}"),
        ("a,b,\n1,,\n,,\n\n2,x", "a=1 b=|a=2 b=x"),
        ("a,\nx,\n", "a=x"),
        ("a\nx\n\"\"\n", "a=x|a="),
        ("sep=,\na\n1\n", "a=1"),
        ("\"a;b;c\",d\n1,2\n", "a;b;c=1 d=2"),
        ("Runs of \"May\n\na,b\n1,2\n", "a=1 b=2"),
        ("Runs, by size\na;b\n1;2\n", "a=1 b=2"),
        ("By,Ada\n\na,b,c\n1,2,3\n4,5,6\n", "a=1 b=2 c=3|a=4 b=5 c=6"),
        ("a;b\n0,5;64,128,256\n1,5;64,128\n", "a=0.5 b=64,128,256|a=1.5 b=64,128"),
        ("a;b\n1,5e-3;\"64,128\"\n", "a=1.5e-3 b=64,128"),
        ("a\n0,25\n1,5\n", "a=0.25|a=1.5"),
        ("a\tb\n64,128\t0,1\n", "a=64,128 b=0,1"),
        ("a,b\n\"64,128\",64 128\n", "a=64,128 b=64 128"),
        ("a;b\n0,5;192.168.100.200\n", "a=0.5 b=192.168.100.200"),
        ("a,b\nx,1\ntotal,7\ny,2\nz,10\n", "a=x b=1|a=total b=7|a=y b=2|a=z b=10"),
        ("a,b\nmin,1\nmax,1\nmean,1\n", "a=min b=1|a=max b=1|a=mean b=1"),
        ("a\npartial\ntotal\n", "a=partial|a=total"),
        ("a,b\nauto,pi/2\n1,0\n", "a=auto b=pi/2|a=1 b=0"),
        ("a,b\n#fff,1\nred,2\n", "a=#fff b=1|a=red b=2"),
        ("a,b\n1,2\nauto,pi/2\n", "a=1 b=2|a=auto b=pi/2"),
        ("a,b\nbase,1\n2,3\n", "a=base b=1|a=2 b=3"),
    ] {
        assert_eq!(read(text).unwrap_or_else(|error| panic!("{text}: {error}")), rows);
    }
}

#[test]
fn what_is_broken_or_doubtful_is_refused_with_its_place() {
    for (text, complaint) in [
        ("a,b\n1,\"x\n2,y\n3,z", "line 2, cell 2: its quote is never closed"),
        (
            "a,b\n1,\"x\n2,\"y\"\n",
            "line 2, cell 2: text follows the quote that closes it on line 3",
        ),
        ("a,b\n\"1\n\",x\ny\",2\n", "line 4, cell 1: it has a stray quote"),
        ("a,\"b\n1,2\n", "line 1, cell 2"),
        ("a,b\n1,x\0\n", "line 2, cell 2: it holds a NUL"),
        ("a,b\r1,2\r\r3\r", "line 4 has 1 cell under 2 headings"),
        ("a,b\nx,y,z\nu,v,w\n", "line 2 has 3 cells under 2 headings"),
        ("name\nAda, Jr\nBob, Sr\n", "line 1 may be a title"),
        ("a,b\n1,x\n\u{feff}a,b\n2,y\n", "line 3 looks like the header"),
        ("a,b\nx,10\ny,20\nTotal,30\n", "line 4 looks like a total"),
        ("a,b\nx,10\ny,20\nGrand total:,31\n", "line 4 looks like a total"),
        ("a,b\nx,10\ny,20\nSubtotal,30\nz,1\n", "line 4 looks like a total"),
        ("a,b\nx,10\ny,20\n,30\n", "line 4 looks like a total"),
        ("a,b\nx,1\ny,2\nz,2\nAverage,1.67\n", "line 5 looks like a total"),
        ("a\n1\n2\nSum\n", "line 4 looks like a total"),
        ("a,b\nx,10\ny,20\nAll,30\n", "line 4 looks like a total"),
        ("a,b\n1,2\n# 3,4\n", "line 3 looks like a comment"),
        ("a,b\n1,2\nSource: lab,\n", "line 3 looks like a note"),
        ("a,b\n1,2\n\nc,d\n3,4\n", "line 4 looks like a note"),
        ("t,v\ns,m/s\n1,2\n", "line 2 looks like units"),
        ("name,x\n,[mm]\na,1\nb,NA\n", "line 2 looks like units"),
        ("run;layers\nA;64,128\n", "line 2, column layers: \"64,128\" may be a decimal or a list"),
        ("rate;gpus\n0,5;0,1\n", "line 2, column gpus"),
        ("\"a\";\"b\"\n\"x\";\"1,5\"\n", "may be a decimal or a list"),
        ("a\n16,32\n", "may be a decimal or a list"),
        ("a\tb\nx\t0,5\n", "may be a decimal or a list"),
        ("a;b\n0,5;15.000\n", "line 2, column b: \"15.000\" is not a plain number"),
        ("a;b\nx;1.200,5\n", "not a plain number"),
        ("a;b\nx;15\u{a0}500\n", "not a plain number"),
        ("a,b\nx,\"1,200.5\"\n", "not a plain number"),
        ("a,b\nx,\"15,000\"\n", "thousands"),
        ("a,b\nx,−1\n", "not a plain number"),
        ("a,b\nx,１２\n", "not a plain number"),
        ("a,b\nx,1\ny,(2.5)\n", "line 3, column b"),
        ("a,b\nx,1\ny,#DIV/0!\n", "a spreadsheet's error"),
    ] {
        let error = read(text).err().unwrap_or_else(|| panic!("{text}")).to_string();
        assert!(error.contains(complaint), "{text}: {error}");
    }
}

#[test]
fn a_stored_table_that_lists_no_decimal_columns_has_them_with_semicolons() {
    let json = r#"{"header":["a"],"rows":[{"line":2,"cells":["1,5"]}],"delimiter":59}"#;
    let table = Table::from_json(json).unwrap();
    assert_eq!(table.records().next().unwrap(), [("a", "1.5".to_owned())]);
}

#[test]
fn an_added_column_never_repeats_a_name() {
    let table = Table::new(["peer", "exit", "exit_2"].map(String::from).into(), []);
    let heading = table.heading(&["exit", "stdout", "peer"]).unwrap();
    assert_eq!(heading, "peer,exit,exit_2,exit_3,stdout,peer_2\n");
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn quoted_cells_are_read_as_another_library_wrote_them(
        rows in prop::collection::vec(["[a-c,;\"\n\t é]{1,5}", "[a-c,;\"\n\t é]{0,5}"], 1..6),
        delimiter in prop::sample::select(&b",;\t"[..]),
    ) {
        let mut csv = ::csv::WriterBuilder::new();
        let mut csv = csv.delimiter(delimiter).quote_style(::csv::QuoteStyle::Always).from_writer(Vec::new());
        csv.write_record(["x", "y"]).unwrap();
        rows.iter().for_each(|row| csv.write_record(row).unwrap());
        let text = String::from_utf8(csv.into_inner().unwrap()).unwrap();
        let (table, ()) = Table::read(&text, Header::ByPlace, |_| Ok(())).unwrap();
        prop_assert_eq!(table.header, ["x", "y"]);
        prop_assert_eq!(Vec::from_iter(table.rows.into_iter().map(|row| row.cells)), rows);
    }

    #[test]
    fn no_text_causes_a_panic(text in "([a0-9,;.\"\n\r\t é−(-]|total|sep=){0,30}") {
        _ = read(&text);
    }
}
