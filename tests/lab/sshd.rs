//! OpenSSH's server on each of a lab's hosts, for an ordinary user whose home they all share.

use std::net::TcpStream;
use std::process::Command;

use super::{HostNetwork, Lab, Process, eventually, sh};

/// `ada` logs in to `home` with `--ssh ./ssh`. All that she starts ends with these processes.
pub fn serve_ssh(lab: &Lab, hosts: u8) -> Vec<Process> {
    let folder = lab.path("").display().to_string();
    lab.write("passwd", format!("root:*:0:0::/:/bin/sh\nada:*:1000:1000::{folder}home:/bin/sh\n"));
    lab.write(
        "sshd.conf",
        format!(
            "Port 2222\nHostKey {folder}host\nAuthorizedKeysFile {folder}user.pub\n\
             StrictModes no\nPidFile none\n"
        ),
    );
    lab.write(
        "ssh",
        format!(
            "#!/bin/sh\nexec ssh -F none -p 2222 -i {folder}user -o LogLevel=error \
             -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null \"$@\"\n"
        ),
    );
    sh(&format!(
        "cd {folder}; mkdir home; chmod +x ssh
         mount --bind passwd /etc/passwd; mount --bind /dev/null /etc/shadow
         ssh-keygen -qt ed25519 -N '' -f host; ssh-keygen -qt ed25519 -N '' -f user"
    ));
    (1..=hosts).map(|n| serve(n, &folder)).collect()
}

fn serve(n: u8, folder: &str) -> Process {
    let sshd = std::env::var("TASKGROVE_SSHD").unwrap_or("/usr/sbin/sshd".to_owned());
    let mut command = Command::new("sh");
    command.arg("-ec").arg(format!(
        "exec {} unshare --uts --pid --kill-child sh -ec 'hostname lab-{n}
         exec unshare --map-user=1000 --map-group=1000 {sshd} -De -f {folder}sshd.conf'",
        HostNetwork::enter(n)
    ));
    let server = Process::spawn(command);
    eventually("sshd", || TcpStream::connect((HostNetwork::ip(n), 2222)).ok());
    server
}
