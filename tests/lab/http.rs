//! A user of the HTTP API, whose requests are made by curl.

use std::process::Command;

use serde_json::Value;
use tempfile::NamedTempFile;

use super::{Lab, eventually};

#[derive(Clone)]
pub struct User {
    /// Of a node.
    pub url: String,
    pub token: String,
    /// For curl.
    pub options: Vec<String>,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    /// In lower case.
    pub head: String,
    pub body: Vec<u8>,
}

impl Lab {
    /// The user of node `n` for whom `token create` is run with these words.
    pub fn user(&self, n: u8, words: &str) -> User {
        let token = self.run(&format!("token create {words}")).success().stdout.trim().to_owned();
        User { url: format!("http://{}", self.address(n)), token, options: Vec::new() }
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
        curl.args([
            "-q",
            "-sS",
            "--noproxy",
            "*",
            "--max-time",
            "90",
            "-X",
            method,
            "-H",
            "Expect:",
        ]);
        curl.arg("-D")
            .arg(head.path())
            .args(&self.options)
            .arg(format!("{}/api/v1{path}", self.url));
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
