//! A folder with an `IP.txt` and a key, and the nodes and commands that a test runs in it.

mod corpus;
mod hosts;
mod http;
mod long;
mod probe;
mod process;
mod raw_connection;
mod reports;
mod rows;
mod shell;
mod sshd;
mod terminal;
mod volunteer;
mod waiting;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Once;
use std::sync::atomic::{AtomicU8, Ordering};

use serde_json::Value;
use tempfile::TempDir;

pub use self::corpus::{count_words, prose};
pub use self::hosts::{HostNetwork, isolated, sh};
pub use self::http::{Reply, User, endless};
pub use self::long::{CRAWL, LONG, LONG_VALUE};
pub use self::probe::documented_build;
pub use self::process::{Ended, Process};
pub use self::raw_connection::RawConnection;
pub use self::reports::{column, contributors, number, online, volunteers};
pub use self::rows::ALLOW;
pub use self::sshd::serve_ssh;
pub use self::terminal::Terminal;
pub use self::volunteer::{ScriptedVolunteer, integrate};
pub use self::waiting::eventually;

pub struct Lab {
    /// The running nodes by number, from 1. Node `n` is called `lab-n`.
    nodes: BTreeMap<u8, Process>,
    folder: TempDir,
    subnet: [u8; 3],
    /// Set when each node has a network namespace of its own.
    network: Option<HostNetwork>,
}

impl Lab {
    /// Not the default, where the developer may have a node.
    const PORT: u16 = 26788;

    /// An empty folder, with loopback addresses that no other test uses.
    pub fn empty() -> Self {
        // Tests that start together on a cold cache would each compile the interpreter.
        static COMPILED: Once = Once::new();
        COMPILED.call_once_force(|_| {
            let lab = Self::new();
            lab.write("empty.js", "export const compute = n => n");
            lab.run("run empty.js --input 0").success();
        });
        Self::new()
    }

    fn new() -> Self {
        static LABS: AtomicU8 = AtomicU8::new(0);
        let subnet =
            [127, 1 + (std::process::id() % 250) as u8, LABS.fetch_add(1, Ordering::Relaxed)];
        Self { nodes: BTreeMap::new(), folder: TempDir::new().unwrap(), subnet, network: None }
    }

    /// A key and a list of `count` machines, with no node started.
    pub fn listing(count: u8) -> Self {
        let lab = Self::empty();
        lab.run("init").success();
        lab.write(
            "IP.txt",
            (1..=count).map(|n| format!("{}\n", lab.address(n))).collect::<String>(),
        );
        lab
    }

    /// A cluster of `count` nodes, each started with `flags`.
    pub fn with_nodes(count: u8, flags: &str) -> Self {
        Self::listing(count).started(count, flags)
    }

    /// A cluster of `count` nodes, each on a host of its own and the default port. Needs
    /// [`isolated`].
    pub fn on_hosts(count: u8, flags: &str) -> Self {
        Self::listing_hosts(count).started(count, flags)
    }

    /// A key and a list of `count` hosts, with a spare host and no node started. Needs
    /// [`isolated`].
    pub fn listing_hosts(count: u8) -> Self {
        let mut lab = Self::empty();
        lab.run("init").success();
        lab.write("IP.txt", (1..=count).map(|n| HostNetwork::ip(n) + "\n").collect::<String>());
        lab.network = Some(HostNetwork::new(count + 1));
        lab
    }

    fn started(mut self, count: u8, flags: &str) -> Self {
        (1..=count).for_each(|n| self.start(n, flags));
        self.await_online(count);
        self
    }

    pub fn network(&self) -> &HostNetwork {
        self.network.as_ref().unwrap()
    }

    pub fn address(&self, n: u8) -> SocketAddr {
        let [a, b, c] = self.subnet;
        ([a, b, c, n], Self::PORT).into()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// `taskgrove` with these words as its arguments, run through the words of `wrapper`.
    pub fn command(&self, wrapper: &str, words: &str) -> Command {
        let program = [env!("CARGO_BIN_EXE_taskgrove")];
        let mut words = wrapper.split_whitespace().chain(program).chain(words.split_whitespace());
        let mut command = Command::new(words.next().unwrap());
        command.args(words).current_dir(self.folder.path()).env_remove("TASKGROVE_PEERS");
        for proxy in ["all_proxy", "http_proxy", "https_proxy", "no_proxy"] {
            command.env_remove(proxy).env_remove(proxy.to_uppercase());
        }
        command.env("HOME", self.folder.path()).env("XDG_DATA_HOME", self.path("data"));
        command.env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"));
        command
    }

    pub fn spawn(&self, words: &str) -> Process {
        Process::spawn(self.command("", words))
    }

    pub fn run(&self, words: &str) -> Ended {
        self.spawn(words).finish()
    }

    /// Runs a command in one of the lab's folders.
    pub fn run_in(&self, folder: &str, words: &str) -> Ended {
        let mut command = self.command("", words);
        command.current_dir(self.path(folder));
        Process::spawn(command).finish()
    }

    /// Runs a command on node `n`'s host.
    pub fn run_on(&self, n: u8, words: &str) -> Ended {
        Process::spawn(self.command(&HostNetwork::enter(n), words)).finish()
    }

    pub fn json(&self, words: &str) -> Value {
        self.run(&format!("{words} --json")).json()
    }

    /// The words that start node `n`.
    pub fn node_words(&self, n: u8, flags: &str) -> String {
        let listen = self
            .network
            .as_ref()
            .map_or(format!("--listen {}", self.address(n)), |_| String::new());
        let threads = if flags.contains("--threads") { "" } else { "--threads 1" };
        format!("node --name lab-{n} --data-dir lab-{n} {listen} {threads} {flags}")
    }

    pub fn start(&mut self, n: u8, flags: &str) {
        let wrapper = self.network.as_ref().map_or(String::new(), |_| HostNetwork::enter(n));
        self.start_through(&wrapper, n, flags);
    }

    pub fn start_through(&mut self, wrapper: &str, n: u8, flags: &str) {
        self.share_compiled_modules(n);
        let node = Process::spawn(self.command(wrapper, &self.node_words(n, flags)));
        self.nodes.insert(n, node);
    }

    /// Gives node `n` the cache that all tests' commands use. Otherwise each node would compile the
    /// JavaScript interpreter anew, which takes a debug build longer than most tests.
    fn share_compiled_modules(&self, n: u8) {
        let shared = Path::new(env!("CARGO_TARGET_TMPDIR")).join("taskgrove/modules");
        let own = self.path(&format!("lab-{n}/modules"));
        if !own.exists() {
            std::fs::create_dir_all(&shared).unwrap();
            std::fs::create_dir_all(own.parent().unwrap()).unwrap();
            std::os::unix::fs::symlink(shared, own).unwrap();
        }
    }

    pub fn node(&self, n: u8) -> &Process {
        &self.nodes[&n]
    }

    /// Each node's process id by its name, as JSON, for a script that is to kill a master.
    pub fn processes(&self) -> String {
        let ids = self.nodes.iter().map(|(n, node)| (format!("lab-{n}"), node.id()));
        Value::from_iter(ids).to_string()
    }

    pub fn await_exit(&mut self, n: u8) -> Ended {
        self.nodes.remove(&n).unwrap().finish()
    }

    /// Kills node `n`, as pulling its plug would.
    pub fn kill(&mut self, n: u8) {
        self.nodes.remove(&n).unwrap();
    }

    /// Waits until the cluster's status satisfies `holds`, and returns it.
    pub fn await_status(&self, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        eventually(what, || self.run("status --json").try_json().filter(&holds))
    }

    pub fn await_online(&self, count: u8) -> Value {
        self.await_status(&format!("{count} nodes online"), |status| {
            online(status) == usize::from(count)
        })
    }

    /// Waits until `count` peers are online and none is still qualifying, so that even a short job
    /// finds them all.
    pub fn await_qualified(&self, count: u8) -> Value {
        self.await_status(&format!("{count} qualified peers"), |status| {
            let mut peers = status["peers"].as_array().unwrap().iter();
            online(status) == usize::from(count)
                && peers.all(|peer| peer["excluded"] != "still qualifying")
        })
    }

    /// Waits until the end of the latest job is on the disk. A command that waits for a job is
    /// answered before that, and a cancellation only afterwards, even if it changes nothing.
    pub fn await_saved(&self) {
        let job = self.json("job show");
        self.run(&format!("job cancel {}", job["job"].as_str().unwrap())).success();
    }

    pub fn master(&self) -> u8 {
        number(&self.await_status("a master", |_| true)["master"])
    }

    /// Waits until the latest job's summary satisfies `holds`, and returns it.
    pub fn await_job(&self, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        eventually(what, || self.run("job show --json").try_json().filter(&holds))
    }

    /// Waits until the latest job has come further, and returns how many tasks it has done.
    pub fn await_progress(&self) -> u64 {
        let tasks = |job: &Value| job["tasks"].as_u64().unwrap();
        let before = tasks(&self.await_job("a job", |_| true));
        let job = self.await_job("progress", |job| tasks(job) > before + 50);
        assert_eq!(job["state"], "running");
        tasks(&job)
    }
}
