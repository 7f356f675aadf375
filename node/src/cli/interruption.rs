//! Lets a command tidy up when it is told to end.

use taskgrove_machine::platform;

use super::Exit;

/// Ctrl-C, or the signal with which `timeout` and batch systems end a command.
pub struct Interruption([platform::SignalStream; 2]);

impl Interruption {
    pub fn listen() -> std::io::Result<Self> {
        Ok(Self([platform::interrupts()?, platform::terminations()?]))
    }

    pub async fn ends<T>(
        &mut self,
        work: impl Future<Output = Result<T, Exit>>,
    ) -> Result<T, Exit> {
        let [interrupt, terminate] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => Err(Exit::Interrupted),
            _ = terminate.recv() => Err(Exit::Interrupted),
            ended = work => ended,
        }
    }
}
