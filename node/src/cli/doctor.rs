//! `doctor`: checks the files, this machine and the others, and says what to mend.

use std::net::SocketAddr;

use anyhow::anyhow;
use serde_json::json;
use taskgrove_machine::{PeerEntry, text};
use taskgrove_tools::doctor::{self, Finding};

use super::node::listen;
use super::{ClusterArgs, Exit, OrUsage, Printer, table};

#[derive(clap::Args)]
pub struct Args {
    /// Where this machine's node listens, or is to
    #[arg(long, value_name = "IP[:PORT]", value_parser = listen::parse, default_value = "0.0.0.0")]
    listen: SocketAddr,
}

pub async fn run(args: Args, cluster: &ClusterArgs, out: Printer) -> Result<(), Exit> {
    let mut findings = Vec::new();
    let (entries, key_file) = match (cluster.peers_file(), cluster.node_here()) {
        (None, Some(node)) => (vec![PeerEntry::Address(node.address)], node.key_file),
        _ => {
            let file = cluster.expected_peers_file();
            let (finding, entries) = doctor::peers_file(&file);
            findings.push(finding);
            (entries, cluster.key_file_for(&file))
        }
    };
    let (finding, key) = doctor::key_file(&key_file);
    findings.push(finding);
    findings.push(doctor::lan_address(&entries));
    let here = listen::from_here(args.listen);
    findings.extend(doctor::own_ports(args.listen, here, &entries, key.as_ref()).await);
    if let Some(key) = key {
        let dialer = cluster.dialer().or_usage()?;
        let (nodes, volunteers) = tokio::join!(
            doctor::examine(&entries, &key),
            doctor::volunteers(&entries, &key, &dialer)
        );
        findings.extend(nodes.into_iter().chain(volunteers));
    }
    report(&findings, out)
}

fn report(findings: &[Finding], out: Printer) -> Result<(), Exit> {
    let row = |Finding { subject, ok, detail }: &Finding| {
        [if *ok { "ok" } else { "FAULT" }.to_owned(), subject.clone(), detail.clone()]
    };
    let faults = findings.iter().filter(|finding| !finding.ok).count();
    out.print(&table(findings.iter().map(row)), &json!({"ok": faults == 0, "checks": findings}))?;
    match faults {
        0 => Ok(()),
        _ => Err(anyhow!("found {}", text::count(faults as u64, "fault")).into()),
    }
}
