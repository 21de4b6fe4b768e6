//! Commands that failed after their calls had returned.
//!
//! A command may depend on any earlier one of its queue. So each that was enqueued before the
//! program heard of a failure fails too, and none succeeds on bytes that were never written.

use ur_api::{Error, Result, bail};

#[derive(Default)]
pub struct Failures {
    /// The first since the queue was last finished.
    unfinished: Option<Error>,
    latest: Option<Failure>,
}

struct Failure {
    cause: Error,
    ticket: u64,
    /// The last ticket that was out when the program heard of it.
    heard_at: Option<u64>,
}

impl Failures {
    pub fn note(&mut self, cause: &Error, ticket: u64) {
        self.unfinished.get_or_insert_with(|| cause.clone());
        if self.admit(ticket).is_ok() {
            self.latest = Some(Failure {
                cause: cause.clone(),
                ticket,
                heard_at: None,
            });
        }
    }

    /// Refuses a command that was enqueued in ignorance of a failure.
    #[inline]
    pub fn admit(&self, ticket: u64) -> Result<()> {
        match &self.latest {
            Some(Failure {
                cause, heard_at, ..
            }) if heard_at.is_none_or(|it| ticket <= it) => {
                bail!(
                    IN_EVENT_LIST_EXEC_STATUS,
                    "an earlier command of the queue failed: {cause}"
                )
            }
            _ => Ok(()),
        }
    }

    pub fn hear(&mut self, last_ticket: u64) {
        if let Some(failure) = &mut self.latest {
            failure.heard_at.get_or_insert(last_ticket);
        }
    }

    /// The failure up to `ticket` that the program has not heard of.
    pub fn unheard(&self, ticket: u64) -> Result<()> {
        match &self.latest {
            Some(it) if it.heard_at.is_none() && it.ticket <= ticket => Err(it.cause.clone()),
            _ => Ok(()),
        }
    }

    pub fn finish(&mut self, last_ticket: u64) -> Result<()> {
        let failure = self.unfinished.take();
        failure
            .inspect(|_| self.hear(last_ticket))
            .map_or(Ok(()), Err)
    }
}
