//! Checks what peers files are understood as.

use super::*;

fn understood(bytes: impl AsRef<[u8]>) -> String {
    match parse(Path::new("IP.txt"), bytes.as_ref()) {
        Ok(logins) => logins.iter().map(|it| it.entry.to_string()).collect::<Vec<_>>().join(" "),
        Err(error) => error.to_string(),
    }
}

#[test]
fn a_list_reads_the_same_however_it_was_saved() {
    let check = |bytes: &[u8]| assert_eq!(understood(bytes), "192.0.2.1:6788 lab-2:6788");
    let utf16 = || "\u{feff}192.0.2.1\r\nlab-2\r\n".encode_utf16();
    check(b"192.0.2.1\nlab-2");
    check(b"192.0.2.1\r\nlab-2\r\n");
    check(b"192.0.2.1\rlab-2\r");
    check(b"\xef\xbb\xbf192.0.2.1\nlab-2\n");
    check(&utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    check(&utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>());
    check(b"# caf\xe9\n\n  192.0.2.1 # lab-9\n\t\nlab-2#x\n");
    check(b"192.0.2.1, lab-2;");
    check("\"192.0.2.1\"\u{a0}'lab-2'".as_bytes());
}

#[test]
fn host_files_of_mpi_and_ssh_read_as_they_are() {
    let check = |text| assert_eq!(understood(text), "192.0.2.1:6788 lab-2:6788");
    check("192.0.2.1 slots=4 max_slots=8\nlab-2 slots = 2");
    check("192.0.2.1 slots=4 lab-2 slots=4");
    check("192.0.2.1:4\nlab-2:16");
    check("ada@192.0.2.1:22\nada@lab-2");
    check("192.0.2.1\n192.0.2.1:6788\nLAB-2\nlab-2.\n::ffff:192.0.2.1");
}

/// The expansions are those of `scontrol show hostnames`.
#[test]
fn lists_read_as_schedulers_write_them() {
    let check =
        |text, hosts: &str| assert_eq!(understood(text).replace(":6788", ""), hosts, "{text}");
    check("nodes[006,011-013]", "nodes006 nodes011 nodes012 nodes013");
    check("n[9-10],gpu[08-09]-ib,login", "n9 n10 gpu08-ib gpu09-ib login");
    check("r[1-2]n[1,3]", "r1n1 r1n3 r2n1 r2n3");
    check("ada@n[1-2]:7000 192.0.2.[9-10]", "n1:7000 n2:7000 192.0.2.9 192.0.2.10");
    check("hostA 4", "hosta");
    check("hostA 4 hostB 16", "hosta hostb");
    check("n1 4 all.q@n1 UNDEFINED\nn2 2 all.q@n2 0,0:0,1", "n1 n2");
    check("4/n2\n8/ada@n3:7000", "n2 n3:7000");
    check("4*n2\nn3:2*n4:16*n5\n2*n6:7000", "n2 n3 n4 n5 n6:7000");
    check("lab 7000", &format!("IP.txt, line 1: \"7000\" {}", Fault::CountOrPort));
    check("192.0.2.1, 2", &format!("IP.txt, line 1: \"2\" {}", Fault::Unreadable));
    assert!(understood("n[1-99999999999]x[1-99999999999]").contains("too long"));
}

#[test]
fn a_host_keeps_its_case_for_ssh() {
    let logins = parse(Path::new("IP.txt"), b"Ada@GPU-Box.:7000").unwrap();
    assert_eq!((logins[0].user.as_deref(), &logins[0].host[..]), (Some("Ada"), "GPU-Box"));
}

#[test]
fn ports_and_ipv6_are_kept() {
    assert_eq!(
        understood("lab:7000 2001:db8::1 [2001:db8::2] [2001:db8::3]:7000"),
        "lab:7000 [2001:db8::1]:6788 [2001:db8::2]:6788 [2001:db8::3]:7000"
    );
}

#[test]
fn a_bad_entry_is_reported_with_its_line() {
    let check = |word: &str, fault: Fault| {
        let expected = format!("IP.txt, line 3: {word:?} {fault}");
        assert_eq!(understood(format!("lab-1\r\n\r\n{word}\r\n")), expected);
    };
    check("192.0.2.300", Fault::Unreadable);
    check("192.0.2", Fault::Unreadable);
    check("192.0.2.1-20", Fault::Unreadable);
    check("http://lab", Fault::Unreadable);
    check("lab\x1b", Fault::Unreadable);
    check("192.0.2.010", Fault::LeadingZeros);
    check("lab:70000", Fault::Port);
    check("port=7000", Fault::PortSetting);
    check("192.0.2.0/24", Fault::Many);
    check("lab*", Fault::Many);
    check("lab[08-01]", Fault::Range);
    check("lab[a-c]", Fault::Range);
    check("lab[1-3", Fault::Many);
    check("4", Fault::Unreadable);
    check("0.0.0.0", Fault::Many);
}

#[test]
fn a_file_past_the_limit_is_refused() {
    let hosts: String = (0..=NODES).map(|n| format!("lab-{n}\n")).collect();
    assert!(understood(hosts).contains("too long"));
}
