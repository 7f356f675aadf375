//! The sessions of one executor, which share its cap on the calls that run at once.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use anyhow::{Context, Result};
use taskgrove_client::Session;
use taskgrove_protocol::JobId;

pub struct Sessions {
    pub open: RefCell<HashMap<JobId, Rc<Session>>>,
    most_at_once: Option<usize>,
}

impl Sessions {
    pub fn new(most_at_once: Option<usize>) -> Self {
        Self { open: RefCell::default(), most_at_once }
    }

    pub fn find(&self, job: JobId) -> Result<Rc<Session>> {
        self.open.borrow().get(&job).cloned().with_context(|| format!("job {job} has ended"))
    }

    /// Lets each session fill the places that are free now. So this must precede each send.
    pub fn offer_free_places(&self) {
        let (Some(most), open) = (self.most_at_once, self.open.borrow()) else { return };
        let free = most.saturating_sub(open.values().map(|it| it.sent_count()).sum());
        open.values().for_each(|session| session.set_window(session.sent_count() + free));
    }
}
