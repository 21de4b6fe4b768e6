//! A stream that the program uses too. Its queue then runs in order, on that stream alone.

use std::sync::Arc;

use ur_api::{Result, backend};

use super::CommandQueue;
use crate::schedule::command::Command;
use crate::schedule::fence::Points;
use crate::schedule::submission::{Options, Stop, Submission};

impl CommandQueue {
    /// Runs on a stream of the program's. The queue has had no command yet.
    pub fn adopt_stream(self: &Arc<Self>, stream: Box<dyn backend::Stream>) {
        let mut state = self.state.lock();
        state.reordering = None;
        self.register(&mut state);
        self.streams.primary().adopt(stream);
    }

    /// Puts the program's calls on the primary stream behind the commands so far, and says
    /// whether the stream was private until now.
    pub fn share_stream(self: &Arc<Self>) -> Result<bool> {
        let mut state = self.state.lock();
        if self.streams.primary().is_shared() {
            return Ok(false);
        }
        state.reordering = None;
        self.register(&mut state);
        let earlier = state.all.clone();
        drop(state);
        // A host task may be what the others are waiting for.
        let points = match Command::is_running() {
            true => earlier.issued_points().unwrap_or_default(),
            false => earlier.wait_until_issued(),
        };
        self.join_on_primary(points)?;
        Ok(self.streams.primary().share())
    }

    /// For a queue that has finished, and that the program has released.
    pub fn stop_sharing(&self) {
        self.streams.primary().stop_sharing();
    }

    fn join_on_primary(&self, points: Points) -> Result<()> {
        let options = Options {
            may_block: true,
            ..Options::default()
        };
        let mut submission = Submission::new(&self.streams, options, points, None);
        let joined = submission.attempt(false, |_| Ok(()));
        joined.map(drop).map_err(Stop::into_error)
    }
}
