//! The thread that owns the terminal, so that a stalled one never holds up a heartbeat.

use std::io;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use parking_lot::Mutex;
use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, Event, KeyCode, KeyEvent, KeyModifiers};
use tokio::sync::mpsc;

use super::{Ending, Model, Screen, view};

/// The longest that a change takes to show.
const FRAME: Duration = Duration::from_millis(100);

pub(super) enum Key {
    TakeOver,
    Start,
    ToggleCode,
    Admit,
    End(Ending),
}

pub(super) struct Terminal {
    keys: mpsc::Receiver<io::Result<Key>>,
    thread: Option<JoinHandle<()>>,
}

impl Terminal {
    pub fn open(screen: Screen, model: Arc<Mutex<Model>>) -> io::Result<Self> {
        let mut terminal = ratatui::try_init()?;
        let (sender, keys) = mpsc::channel(1);
        let thread = std::thread::spawn(move || {
            if let Err(error) = serve(&mut terminal, &screen, &model, &sender) {
                sender.blocking_send(Err(error)).ok();
            }
            ratatui::try_restore().ok();
        });
        Ok(Self { keys, thread: Some(thread) })
    }

    pub async fn key(&mut self) -> io::Result<Key> {
        self.keys.recv().await.unwrap_or(Ok(Key::End(Ending::Quit)))
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.keys.close();
        if let Some(thread) = self.thread.take() {
            thread.join().ok();
        }
    }
}

fn serve(
    terminal: &mut DefaultTerminal,
    screen: &Screen,
    model: &Mutex<Model>,
    keys: &mpsc::Sender<io::Result<Key>>,
) -> io::Result<()> {
    let mut shown = None;
    while !keys.is_closed() {
        let latest = (model.lock().clone(), screen.log.lines());
        if shown.as_ref() != Some(&latest) {
            terminal.draw(|frame| view::draw(frame, screen, &latest.0, &latest.1))?;
            shown = Some(latest);
        }
        if !event::poll(FRAME)? {
            continue;
        }
        match event::read()? {
            Event::Key(event) => {
                if let Some(key) = key(event) {
                    keys.blocking_send(Ok(key)).ok();
                }
            }
            _ => shown = None,
        }
    }
    Ok(())
}

fn key(event: KeyEvent) -> Option<Key> {
    let KeyCode::Char(letter) = event.code else { return None };
    match (letter.to_ascii_lowercase(), event.modifiers.contains(KeyModifiers::CONTROL)) {
        _ if !event.is_press() => None,
        ('m', false) => Some(Key::TakeOver),
        ('s', false) => Some(Key::Start),
        ('l', false) => Some(Key::ToggleCode),
        ('a', false) => Some(Key::Admit),
        ('q', false) => Some(Key::End(Ending::Quit)),
        ('c', true) => Some(Key::End(Ending::Interrupted)),
        _ => None,
    }
}
