//! `taskgrove join` from wherever a volunteer is: past a firewall, a proxy or a tunnel, and by a link
//! whose first node is gone.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::thread;

use serde_json::{Value, json};
use taskgrove_protocol::noise::NodeKey;

use crate::lab::{CRAWL, HostNetwork, LONG, Lab, Process, isolated, sh, volunteers};

/// The test's own address on the hosts' network.
const BRIDGE: &str = "10.77.0.254";

/// Has `serve` take each connection to the address that it returns.
fn listen(
    ip: &str,
    serve: impl Fn(TcpStream) -> io::Result<()> + Clone + Send + 'static,
) -> SocketAddr {
    let listener = TcpListener::bind((ip, 0)).unwrap();
    let address = listener.local_addr().unwrap();
    thread::spawn(move || {
        for (stream, serve) in listener.incoming().flatten().zip(std::iter::repeat(serve)) {
            thread::spawn(move || serve(stream));
        }
    });
    address
}

fn splice(near: TcpStream, far: TcpStream) -> io::Result<()> {
    let copy = |mut from: &TcpStream, mut to: &TcpStream| {
        io::copy(&mut from, &mut to).ok();
        to.shutdown(Shutdown::Both)
    };
    thread::scope(|scope| {
        scope.spawn(|| copy(&far, &near));
        copy(&near, &far)
    })
}

/// The first line of a request or a response, whose whole head is read.
fn first_line(stream: &TcpStream) -> String {
    let lines = BufReader::with_capacity(1, stream).lines().map_while(Result::ok);
    lines
        .take_while(|line| !line.is_empty())
        .collect::<Vec<_>>()
        .into_iter()
        .next()
        .unwrap_or_default()
}

/// An invitation's link to the first host.
fn link(lab: &Lab) -> String {
    format!("http://{}:6788/#{}", HostNetwork::ip(1), lab.join_token())
}

fn join_on(lab: &Lab, host: u8, variables: &str, words: &str) -> Process {
    let wrapper = format!("{} env {variables}", HostNetwork::enter(host));
    Process::spawn(lab.command(&wrapper, &format!("join {words} --name lab-11 --threads 1")))
}

#[test]
#[ignore = "needs network namespaces"]
fn with_udp_dropped_a_volunteer_outlives_its_node_and_the_master() {
    isolated(|| {
        let mut lab = Lab::on_hosts(3, "--threads 0");
        lab.run("master lab-1").success();
        lab.await_online(3);
        lab.network().drop_at(4, "ip protocol udp");
        let volunteer = join_on(&lab, 4, "", &format!("{} {CRAWL}", link(&lab)));
        volunteer.await_log("Joined by WebSocket");
        let mut command = lab.spawn(&format!("{LONG} --json"));
        lab.await_progress();
        lab.kill(1);
        lab.await_progress();
        let by_third = format!("http://{}:6788/#{}", HostNetwork::ip(3), lab.join_token());
        let faster = format!("join {by_third} --name lab-12 --threads 1");
        let _faster = Process::spawn(lab.command(&HostNetwork::enter(3), &faster));
        let result = command.finish().json();
        lab.check_long(&result);
        assert_eq!(volunteers(&result), [11, 12]);
    });
}

#[test]
#[ignore = "needs network namespaces"]
fn a_volunteer_that_cannot_reach_the_node_comes_by_a_tunnel_or_a_proxy() {
    isolated(|| {
        let lab = Lab::on_hosts(1, "");
        lab.network().partition(&[1], &[2]);
        let node: SocketAddr = format!("{}:6788", HostNetwork::ip(1)).parse().unwrap();
        let tunnel = listen(BRIDGE, move |stream| splice(stream, TcpStream::connect(node)?));
        let proxy = listen(BRIDGE, move |mut stream| {
            assert_eq!(first_line(&stream), format!("CONNECT {node} HTTP/1.1"));
            stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
            splice(stream, TcpStream::connect(node)?)
        });
        let by_tunnel = lab.run(&format!("link --at {tunnel}")).success().stdout;
        join_on(&lab, 2, "", &by_tunnel).await_log("Joined by WebSocket");
        join_on(&lab, 2, &format!("HTTPS_PROXY=http://{proxy}"), &link(&lab))
            .await_log("Joined by WebSocket");
        // A proxy that leads nowhere does not keep a volunteer from a node that it can reach.
        join_on(&lab, 1, &format!("HTTPS_PROXY=http://{BRIDGE}:1"), &link(&lab))
            .await_log("Joined");
    });
}

#[test]
#[ignore = "needs network namespaces"]
fn the_http_port_takes_ipv6_too() {
    isolated(|| {
        let lab = Lab::on_hosts(1, "");
        lab.network().drop_at(1, "udp dport 6789");
        let link = format!("http://[::1]:6788/#{}", lab.join_token());
        join_on(&lab, 1, "", &link).await_log("Joined");
        sh(&format!("{} curl -sSf --noproxy '*' 'http://[::1]:6788/'", HostNetwork::enter(1)));
    });
}

#[test]
fn a_link_of_all_nodes_works_when_its_first_is_dead() {
    let mut lab = Lab::with_nodes(3, "");
    lab.run("master lab-1").success();
    lab.await_online(3);
    let [one, all] =
        ["", "--all"].map(|it| lab.run(&format!("link --invite lab {it}")).success().stdout);
    assert!(
        all.starts_with(&format!("{}/#", lab.url(1))) && all.matches(',').count() == 2,
        "{all}"
    );
    lab.kill(1);
    lab.run(&format!("join {one}")).fails(1, "cannot reach");
    lab.join_by(&all, 11, "");
}

#[test]
fn a_volunteer_moves_on_from_a_page_that_has_no_room() {
    let lab = Lab::with_nodes(1, "");
    let mut gateways: Value = serde_json::from_str(&lab.get(1, "/gateways.json").1).unwrap();
    gateways[0]["addresses"] = json!([]);
    let page =
        listen("127.0.0.1", move |mut stream| match first_line(&stream).contains("websocket") {
            true => write!(stream, "HTTP/1.1 429 Too Many Requests\r\n\r\n"),
            false => write!(stream, "HTTP/1.0 200 OK\r\n\r\n{gateways}"),
        });
    lab.spawn(&format!("join http://{page}/#{}", lab.join_token()))
        .await_log("Joined by WebSocket");
}

#[test]
fn a_page_that_names_another_key_gets_no_volunteer() {
    let lab = Lab::with_nodes(1, "");
    let mut gateways: Value = serde_json::from_str(&lab.get(1, "/gateways.json").1).unwrap();
    gateways[0]["addresses"] = json!([]);
    gateways[0]["key"] = NodeKey::derive(b"an impostor").public().into();
    let page = listen("127.0.0.1", move |mut stream| {
        first_line(&stream);
        write!(stream, "HTTP/1.0 200 OK\r\n\r\n{gateways}")
    });
    lab.spawn(&format!("join http://{page}/#{}", lab.join_token())).await_log("No node answers");
}

#[test]
fn the_limit_for_an_address_holds_for_each_client_of_a_named_proxy_and_for_any_other_proxy() {
    let mut lab = Lab::listing(2);
    lab.start(1, "--public-address https://127.0.0.1/grove");
    lab.start(2, "");
    lab.await_online(2);
    let open = |n, client: String| {
        let mut stream = TcpStream::connect(lab.address(n)).unwrap();
        let head = "GET /websocket HTTP/1.1\r\nHost: a\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\
                    Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==";
        write!(stream, "{head}\r\nX-Forwarded-For: {client}\r\n\r\n").unwrap();
        first_line(&stream).contains(" 101 ").then_some(stream)
    };
    let taken = |n, client: fn(u8) -> String| {
        (0..60).filter_map(|it| open(n, client(it))).collect::<Vec<_>>().len()
    };
    assert_eq!([1, 2].map(|n| taken(n, |it| format!("127.1.0.{it}"))), [60, 48]);
    assert_eq!(taken(1, |_| "127.2.0.1".to_owned()), 48);
    assert_eq!(taken(1, |it| format!("fd00::{it}")), 48);
}

#[test]
fn links_tags_and_clients_are_told_the_public_address() {
    let mut lab = Lab::listing(2);
    lab.start(1, "--master");
    lab.start(2, "--public-address https://127.0.0.9/grove");
    lab.await_online(2);
    let link = lab.run("link").success().stdout;
    assert!(link.starts_with("https://127.0.0.9/grove/#"), "{link}");
    let tag = lab.run("link --embed widget").success().stdout;
    assert!(tag.contains(r#""pages":["https://127.0.0.9/grove/","#), "{tag}");
    let urls = lab.user(1, "someone").get("/cluster").json(200)["urls"].to_string();
    assert!(urls.contains(r#""https://127.0.0.9/grove""#), "{urls}");
    for path in ["/", "/grove/", "/grove/gateways.json", "/grove/dashboard/"] {
        assert!(lab.get(2, path).0.contains("200 OK"), "{path}");
    }
    assert!(lab.get(2, "/grove").0.contains("location: /grove/"));
    lab.run("node --public-address ftp://127.0.0.9").fails(2, "expected HOST");
}

#[test]
fn a_damaged_link_leads_to_a_page_that_says_what_is_wrong() {
    let lab = Lab::with_nodes(1, "");
    for (path, advice) in
        [("/%23abc123", "has become"), ("/join", "something extra"), ("/abc123", "lacks the")]
    {
        let (head, body) = lab.get(1, path);
        assert!(head.contains("404") && head.contains("text/html"), "{head}");
        assert!(body.contains(advice) && !body.contains("abc123"), "{body}");
    }
}

#[test]
fn the_tag_leads_from_the_top_of_the_site_to_the_widget() {
    let lab = Lab::with_nodes(1, "");
    lab.write("blog/index.html", "");
    for (folder, src) in [
        ("grove", "./grove/"),
        ("assets/grove/", "./assets/grove/"),
        ("site/assets/grove", "./assets/grove/"),
        ("./blog/js/../lib/a#b", "./lib/a%23b/"),
    ] {
        let tag = lab.run(&format!("link --embed {folder}")).success().stdout;
        assert!(tag.contains(&format!(r#"src="{src}embed.js""#)), "{folder}: {tag}");
    }
}

#[test]
fn a_hosted_page_replaces_no_front_page_and_holds_no_token() {
    let lab = Lab::with_nodes(1, "");
    lab.write("site/index.html", "the site's own");
    lab.run("link --page site --at https://127.0.0.9").fails(2, "would replace index.html");
    for _ in 0..2 {
        let link = lab.run("link --page site/join --at https://127.0.0.9/join").success().stdout;
        assert_eq!(link.trim(), format!("https://127.0.0.9/join/#{}", lab.token_of("link")));
        lab.run("link --embed site/join").success();
    }
    assert_eq!(lab.read("site/join/gateways.json"), lab.get(1, "/gateways.json").1);
}
