//! A node's HTTP: pages that anyone may read, and a user of the API, whose requests curl makes.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::{Lab, eventually};

#[derive(Clone)]
pub struct User {
    /// The URL of the node that the user talks to.
    pub url: String,
    pub token: String,
    /// Further options for curl.
    pub options: Vec<String>,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    /// The status line and the headers, in lower case.
    pub head: String,
    pub body: Vec<u8>,
}

/// A job of hours, for `POST /jobs`.
pub fn endless() -> Value {
    json!({ "prototype": "pi", "input": { "samples": 10_000_000_000_000u64 } })
}

impl Lab {
    pub fn url(&self, n: u8) -> String {
        format!("http://{}", self.address(n))
    }

    /// The head and the body of what node `n` serves at `path`.
    pub fn get(&self, n: u8, path: &str) -> (String, String) {
        let mut stream = TcpStream::connect(self.address(n)).unwrap();
        write!(stream, "GET {path} HTTP/1.0\r\n\r\n").unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        response.split_once("\r\n\r\n").map(|(head, body)| (head.into(), body.into())).unwrap()
    }

    /// The user of node `n` for whom `token create` is run with these words.
    pub fn user(&self, n: u8, words: &str) -> User {
        let token = self.run(&format!("token create {words}")).success().stdout.trim().to_owned();
        User { url: self.url(n), token, options: Vec::new() }
    }
}

impl User {
    pub fn at(&self, url: impl ToString) -> Self {
        Self { url: url.to_string(), ..self.clone() }
    }

    pub fn with(&self, option: &str, value: impl ToString) -> Self {
        let options = [&self.options[..], &[option.to_owned(), value.to_string()]].concat();
        Self { options, ..self.clone() }
    }

    pub fn get(&self, path: &str) -> Reply {
        self.send("GET", path, None)
    }

    pub fn delete(&self, path: &str) -> Reply {
        self.send("DELETE", path, None)
    }

    pub fn post(&self, path: &str, body: impl AsRef<[u8]>) -> Reply {
        self.send("POST", path, Some(body.as_ref()))
    }

    /// Submits a job, and returns its path.
    #[track_caller]
    pub fn start(&self, route: &str, job: Value) -> String {
        format!("/jobs/{}", self.post(route, job.to_string()).json(201)["id"].as_str().unwrap())
    }

    /// The first answer that is not 204.
    pub fn await_result(&self, job: &str) -> Reply {
        eventually("a result", || {
            Some(self.get(&format!("{job}/result"))).filter(|r| r.status != 204)
        })
    }

    pub fn send(&self, method: &str, path: &str, body: Option<&[u8]>) -> Reply {
        let [sent, head] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        let mut curl = Command::new("curl");
        curl.args(["-q", "-sS", "--noproxy", "*", "--max-time", "90"]);
        curl.args(["-X", method, "-H", "Expect:", "-D"]).arg(head.path());
        curl.args(&self.options).arg(format!("{}/api/v1{path}", self.url));
        if !self.token.is_empty() {
            curl.args(["--oauth2-bearer", &self.token]);
        }
        if let Some(body) = body {
            std::fs::write(&sent, body).unwrap();
            curl.arg("--data-binary").arg(format!("@{}", sent.path().display()));
        }
        let output = curl.output().unwrap();
        let head = std::fs::read_to_string(head).unwrap().to_lowercase();
        let status = head.split(' ').nth(1).and_then(|status| status.parse().ok());
        let status =
            status.unwrap_or_else(|| panic!("{}", String::from_utf8_lossy(&output.stderr)));
        Reply { status, head, body: output.stdout }
    }
}

impl Reply {
    #[track_caller]
    pub fn text(&self, status: u16) -> String {
        let text = String::from_utf8_lossy(&self.body).into_owned();
        assert_eq!(self.status, status, "{text}");
        text
    }

    #[track_caller]
    pub fn json(&self, status: u16) -> Value {
        serde_json::from_str(&self.text(status)).unwrap()
    }

    /// Checks that it is a problem of this status, which says `text`.
    #[track_caller]
    pub fn fails(&self, status: u16, text: &str) -> Value {
        let problem = self.json(status);
        assert!(self.head.contains("content-type: application/problem+json"), "{}", self.head);
        let is_told = problem["detail"].as_str().unwrap().contains(text);
        assert!(problem["status"] == status && is_told, "{problem}");
        problem
    }
}
