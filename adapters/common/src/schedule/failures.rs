//! Commands that failed after their calls had returned.
//!
//! A command may depend on any earlier one of its queue. So each that was enqueued before the
//! program heard of a failure fails too, and none succeeds on bytes that were never written.

use std::collections::BTreeMap;

use ur_api::{Error, Result, bail};

#[derive(Default)]
pub struct Failures {
    /// The first since the queue was last finished.
    unfinished: Option<Error>,
    /// By the failed command's ticket. Only the last can be unheard.
    by_ticket: BTreeMap<u64, Failure>,
}

struct Failure {
    cause: Error,
    /// The last ticket that was out when the program heard of it.
    heard_at: Option<u64>,
}

impl Failures {
    pub fn note(&mut self, cause: &Error, ticket: u64) {
        self.unfinished.get_or_insert_with(|| cause.clone());
        if self.admit(ticket).is_ok() {
            // This one fails all that later ones did.
            self.by_ticket.split_off(&ticket);
            let (cause, heard_at) = (cause.clone(), None);
            self.by_ticket.insert(ticket, Failure { cause, heard_at });
        }
    }

    /// Refuses a command that was enqueued in ignorance of a failure.
    #[inline]
    pub fn admit(&self, ticket: u64) -> Result<()> {
        if !self.by_ticket.is_empty()
            && let Some((_, Failure { cause, heard_at })) =
                self.by_ticket.range(..ticket).next_back()
            && heard_at.is_none_or(|heard_at| ticket <= heard_at)
        {
            bail!(
                IN_EVENT_LIST_EXEC_STATUS,
                "an earlier command of the queue failed: {cause}"
            );
        }
        Ok(())
    }

    pub fn hear(&mut self, last_ticket: u64) {
        if let Some(mut last) = self.by_ticket.last_entry() {
            last.get_mut().heard_at.get_or_insert(last_ticket);
        }
    }

    /// The failure up to `ticket` that the program has not heard of.
    pub fn unheard(&self, ticket: u64) -> Result<()> {
        match self.by_ticket.last_key_value() {
            Some((failed, last)) if last.heard_at.is_none() && *failed <= ticket => {
                Err(last.cause.clone())
            }
            _ => Ok(()),
        }
    }

    /// For a queue on which no command is waiting, so that none is left to refuse.
    pub fn forget_heard(&mut self) {
        (self.by_ticket).retain(|_, failure| failure.heard_at.is_none());
    }

    pub fn finish(&mut self, last_ticket: u64) -> Result<()> {
        let failure = self.unfinished.take();
        failure
            .inspect(|_| self.hear(last_ticket))
            .map_or(Ok(()), Err)
    }
}
