//! A command on a pseudo-terminal, typed at and read as a person would.

use std::fs::{File, OpenOptions};
use std::io::{Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::process::Child;
use std::sync::Arc;

use parking_lot::Mutex;
use rustix::fs::OFlags;
use rustix::process::{Pid, Signal, kill_process};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use rustix::termios::{LocalModes, Winsize, tcgetattr, tcsetwinsize};

use super::{Lab, eventually};

const ROWS: u16 = 30;
const COLUMNS: u16 = 110;

pub struct Terminal {
    child: Child,
    keyboard: File,
    display: Arc<Mutex<vt100::Parser>>,
}

impl Terminal {
    pub fn open(lab: &Lab, words: &str) -> Self {
        Self::open_through(lab, "", words)
    }

    /// Has `wrapper`, such as `env`, start the command.
    pub fn open_through(lab: &Lab, wrapper: &str, words: &str) -> Self {
        let ours = File::from(
            openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap(),
        );
        grantpt(&ours).and_then(|()| unlockpt(&ours)).unwrap();
        tcsetwinsize(&ours, Winsize { ws_row: ROWS, ws_col: COLUMNS, ws_xpixel: 0, ws_ypixel: 0 })
            .unwrap();
        let name = ptsname(&ours, Vec::new()).unwrap().into_string().unwrap();
        let flags = OFlags::NOCTTY.bits().cast_signed();
        let theirs =
            || OpenOptions::new().read(true).write(true).custom_flags(flags).open(&name).unwrap();
        let mut command = lab.command(&format!("setsid --ctty {wrapper}"), words);
        command.env("TERM", "xterm").stdin(theirs()).stdout(theirs()).stderr(theirs());
        let child = command.spawn().unwrap();

        let display = Arc::new(Mutex::new(vt100::Parser::new(ROWS, COLUMNS, 0)));
        let (mut output, shared) = (ours.try_clone().unwrap(), display.clone());
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = output.read(&mut buffer) {
                shared.lock().process(&buffer[..length]);
            }
        });
        Self { child, keyboard: ours, display }
    }

    pub fn press(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn text(&self) -> String {
        self.display.lock().screen().contents()
    }

    #[track_caller]
    pub fn await_text(&self, text: &str) {
        eventually(&format!("{text:?} on the screen"), || self.text().contains(text).then_some(()));
    }

    /// Waits for the command to end and to leave the terminal as a shell needs it.
    #[track_caller]
    pub fn finish(&mut self) -> Option<i32> {
        let code = eventually("the process to end", || self.child.try_wait().unwrap()).code();
        let modes = tcgetattr(&self.keyboard).unwrap().local_modes;
        assert!(modes.contains(LocalModes::ECHO | LocalModes::ICANON));
        eventually("the ordinary screen and a cursor", || {
            let display = self.display.lock();
            (!display.screen().alternate_screen() && !display.screen().hide_cursor()).then_some(())
        });
        code
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
        if std::thread::panicking() {
            eprintln!("--- screen\n{}", self.text());
        }
    }
}
