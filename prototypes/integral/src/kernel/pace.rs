//! Asks the caller whether to go on, at even intervals of work and without a clock.

use crate::Error;

/// About 0.3 ms, in the units of [`crate::maths::cost`].
const WORK_BETWEEN_CALLS: usize = 3_000_000;

/// Counts the work of one task.
pub(crate) struct Pace<'a> {
    pub(crate) fraction_done: f64,
    work: usize,
    proceed: &'a mut dyn FnMut(f64) -> bool,
}

impl<'a> Pace<'a> {
    pub(crate) fn new(proceed: &'a mut dyn FnMut(f64) -> bool) -> Self {
        Self { fraction_done: 0.0, work: 0, proceed }
    }

    #[inline(always)]
    pub(crate) fn charge(&mut self, work: usize) -> Result<(), Error> {
        self.work += work;
        if self.work < WORK_BETWEEN_CALLS {
            return Ok(());
        }
        self.work = 0;
        if (self.proceed)(self.fraction_done) { Ok(()) } else { Err(Error::Stopped) }
    }
}
