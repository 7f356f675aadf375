//! Who may use the HTTP API, and from where.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use rustix::process::Signal;
use serde_json::json;

use crate::lab::{CRAWL, HostNetwork, Lab, Terminal, User, endless, eventually, isolated, sh};

#[test]
#[ignore = "needs curl"]
fn nothing_but_a_token_opens_the_api() {
    let lab = Lab::with_nodes(1, CRAWL);
    let user = lab.user(1, "a");
    let job = user.start("/jobs", endless());
    let document = user.get("/openapi.json").json(200);
    for token in
        [String::new(), "tg_0".to_owned(), lab.join_token(), lab.read("cluster.key").trim().into()]
    {
        for (path, methods) in document["paths"].as_object().unwrap() {
            let path = path.replace("/jobs/{id}", &job).replace(['{', '}'], "");
            for method in methods.as_object().unwrap().keys() {
                let outsider = User { token: token.clone(), ..user.clone() };
                let reply = outsider.send(&method.to_uppercase(), &path, None);
                reply.fails(401, "token");
                assert!(reply.head.contains("www-authenticate: bearer"));
            }
        }
    }
    assert_eq!(user.get(&job).json(200)["state"], "running");
}

#[test]
#[ignore = "needs curl"]
fn each_role_may_do_more_than_the_last() {
    let lab = Lab::with_nodes(2, CRAWL);
    let [low, usual, admin] =
        ["a --role submit", "b", "c --role admin"].map(|words| lab.user(2, words));
    low.post("/prototypes?name=x", "export const compute = () => 1;").fails(403, "role register");
    let job = low.start("/jobs", endless());
    for part in ["", "/result", "/events", "/tree", "/log", "/plot"] {
        usual.get(&format!("{job}{part}")).fails(403, "another user");
    }
    usual.post(&format!("{job}/cancel"), "").fails(403, "another user");
    usual.delete(&job).fails(403, "another user");
    assert_eq!(usual.get("/cluster").json(200)["jobs"], json!([]));
    for route in ["/tokens", "/link", "/sites"] {
        usual.get(route).fails(403, "role admin");
        admin.get(route).json(200);
    }
    usual.post("/tokens", r#"{"name": "d"}"#).fails(403, "role admin");
    usual.post("/peers/lab-1/bar", "").fails(403, "role admin");
    assert_eq!(admin.post(&format!("{job}/cancel"), "").json(200)["state"], "cancelled");
}

#[test]
#[ignore = "needs curl"]
fn a_prototypes_name_belongs_to_whoever_registered_it() {
    let lab = Lab::with_nodes(1, "");
    let [ada, other, admin] = ["ada", "b", "c --role admin"].map(|words| lab.user(1, words));
    let (square, increment) =
        ("export const compute = n => n * n;", "export const compute = n => n + 1;");
    let of_seven = || {
        ada.await_result(&ada.start("/jobs", json!({ "prototype": "square", "input": 7 })))
            .json(200)
    };
    assert_eq!(ada.post("/prototypes?name=square", square).json(201)["owner"], "ada");
    for (user, code) in [(&other, increment), (&other, square), (&admin, increment)] {
        user.post("/prototypes?name=square", code).fails(403, "belongs to the token ada");
    }
    lab.write("square.js", increment);
    lab.run("prototype add square.js").fails(2, "belongs to the token ada");
    assert_eq!(of_seven(), 49);

    lab.run("prototype add square.js --name ours").success();
    ada.post("/prototypes?name=ours", square).fails(403, "holders of the cluster key");
    lab.run("prototype add square.js --name ours --owner nobody").fails(2, "no token");
    lab.run("prototype add square.js --name ours --owner ada").success();
    ada.post("/prototypes?name=ours", square).json(201);
    ada.post("/prototypes?name=square", increment).json(201);
    assert_eq!(of_seven(), 8);
}

#[test]
#[ignore = "needs curl"]
fn a_token_is_stored_hashed_and_lasts_until_it_is_revoked() {
    let mut lab = Lab::with_nodes(1, CRAWL);
    let user = lab.user(1, "ada@lab --max-jobs 3");
    let job = user.start("/jobs", endless());
    lab.run("token create ada@lab").fails(2, "already");
    lab.run("token create ../x").fails(2, "a token's name");
    lab.run("token revoke nobody").fails(2, "no token");
    let listed = &lab.json("token list")["tokens"][0];
    assert_eq!(
        json!([listed["name"], listed["role"], listed["max_jobs"]]),
        json!(["ada@lab", "register", 3])
    );
    lab.kill(1);
    let files = ["lab-1/records.redb", "lab-1/records.wal"];
    let stored = files.map(|file| fs::read(lab.path(file)).unwrap()).concat();
    let has = |text: &str| stored.windows(text.len()).any(|window| window == text.as_bytes());
    assert!(has("ada@lab") && !has(&user.token[3..]));
    lab.start(1, CRAWL);
    lab.await_online(1);
    user.get(&job).json(200);
    lab.run("token revoke ada@lab").success();
    user.get(&job).fails(401, "revoked");
    lab.user(1, "ada@lab").get(&job).json(200);
}

#[test]
#[ignore = "needs curl"]
fn only_a_site_that_the_operator_names_may_call() {
    let lab = Lab::with_nodes(1, "--allow-origin HTTPS://Friend.test:443/");
    let user = lab.user(1, "a");
    let from = |origin: &str| user.with("-H", format!("Origin: {origin}"));
    from(&user.url).get("/cluster").json(200);
    for origin in ["https://other.test", "null", "http://friend.test"] {
        from(origin).post("/jobs", endless().to_string()).fails(403, "--allow-origin");
        assert!(!from(origin).send("OPTIONS", "/jobs", None).head.contains("access-control"));
    }
    let friend = from("https://friend.test");
    for (reply, status) in
        [(friend.send("OPTIONS", "/jobs", None), 204), (friend.get("/jobs"), 200)]
    {
        assert!(reply.status == status && reply.head.contains("allow-origin: https://friend.test"));
    }
    assert_eq!(user.get("/jobs").json(200)["jobs"], json!([]));
}

#[test]
#[ignore = "needs network namespaces"]
fn another_machine_needs_tls_unless_the_operator_says_otherwise() {
    isolated(|| {
        let mut lab = Lab::on_hosts(1, "");
        let url = |scheme, n| format!("{scheme}://{}:6788", HostNetwork::ip(n));
        let user =
            lab.user(1, "a").at(url("http", 1)).with("--cacert", lab.path("cert.pem").display());
        sh(&format!(
            "cd {}; openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=lab -keyout key.pem \
             -addext subjectAltName=IP:10.77.0.2 -out cert.pem",
            lab.path("").display()
        ));
        user.get("/cluster").fails(403, "--allow-plain-http");
        assert!(
            lab.run("dashboard")
                .success()
                .stderr
                .contains("ssh -N -L 6788:127.0.0.1:6788 10.77.0.1")
        );
        assert!(
            lab.run_on(1, "dashboard")
                .success()
                .stdout
                .starts_with("http://127.0.0.1:6788/dashboard/#")
        );

        lab.run("node --tls-cert key.pem --tls-key key.pem").fails(2, "no certificate");
        lab.start(2, "--tls-cert cert.pem --tls-key key.pem");
        lab.await_online(2);
        user.at(url("http", 2)).get("/cluster").fails(403, "HTTPS");
        assert_eq!(user.at(url("http", 2)).get("/../../").status, 200, "the join page stays plain");
        assert_eq!(
            user.at(url("https", 2)).get("/cluster").json(200)["urls"],
            json!([url("https", 2)])
        );
        assert!(lab.run("dashboard").success().stdout.starts_with(&url("https", 2)));

        lab.kill(1);
        lab.start(1, "--allow-plain-http");
        lab.node(1).await_log("listens");
        eventually("an answer", || (user.get("/cluster").status == 200).then_some(()));
    });
}

#[test]
#[ignore = "needs curl"]
fn a_token_retries_only_what_it_could_have_submitted() {
    let lab = Lab::with_nodes(1, "--allow-programs --threads 1");
    let [owner, other, admin] = ["a --max-jobs 1", "b", "c --role admin"].map(|it| lab.user(1, it));
    let job = owner.start("/jobs", endless());
    let retry = format!("{job}/retry");
    owner.post(&retry, "").fails(409, "still running");
    owner.post(&format!("{job}/cancel"), "").json(200);
    other.post(&retry, "").fails(403, "another user");
    let again = format!("/jobs/{}", owner.post(&retry, "").json(201)["id"].as_str().unwrap());
    owner.post(&retry, "").fails(429, "at once");
    assert_eq!(owner.post(&format!("{again}/cancel"), "").json(200)["owner"], "a");

    let sweep = lab.run("sweep --json --vary n=1 -- false {n}").json_with(1);
    admin
        .post(&format!("/jobs/{}/retry", sweep["job"].as_str().unwrap()), "")
        .fails(403, "role programs");
    for path in ["/link/rotate", "/invitations", "/peers/lab-1/pause"] {
        owner.post(path, r#"{"name": "class"}"#).fails(403, "role admin");
    }
}

/// A browser from a snap sees no hidden file and no `/tmp`, and other users see its arguments.
#[test]
fn a_login_reaches_the_browser_in_a_private_file_of_the_home_folder() {
    let lab = Lab::with_nodes(1, "");
    lab.write("xdg-open", "#!/bin/sh\necho $1 > opened");
    fs::set_permissions(lab.path("xdg-open"), Permissions::from_mode(0o755)).unwrap();
    let desktop = format!("env DISPLAY=:99 PATH={}", lab.path("").display());
    let mut terminal = Terminal::open_through(&lab, &desktop, "dashboard");
    let opened = eventually("the browser", || {
        fs::read_to_string(lab.path("opened")).ok().filter(|it| it.ends_with('\n'))
    });
    let page = Path::new(opened.trim());
    assert!(page.starts_with(lab.path("")) && opened.contains("/taskgrove-dashboard-"), "{opened}");
    assert!(fs::read_to_string(page).unwrap().contains("/dashboard/#"));
    assert_eq!(page.metadata().unwrap().permissions().mode() & 0o077, 0);
    terminal.signal(Signal::TERM);
    terminal.finish();
    assert!(!page.exists());
}
