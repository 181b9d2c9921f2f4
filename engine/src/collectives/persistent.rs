//! Collectives that are planned once and started many times.

use weft_coll::Fault;

use super::{Channel, Ending, Manner, Purpose, Task};
use crate::{CommId, Engine, Guard, InfoId, RequestId, Result, error};

/// The info is checked, but none of its hints is used.
pub struct Persistent(pub InfoId);

impl Manner for Persistent {
    type Outcome = RequestId;

    fn carry_out(self, mpi: &mut Guard, mut task: Box<Task>) -> Result<RequestId> {
        mpi.hints(self.0)?;
        task.channel = mpi.next_persistent_channel(task.comm)?;
        // The schedule is now the task's own, and the scratch of earlier calls is of no use to it.
        task.reused = None;
        task.run.memory.release_scratch();
        mpi.persist_collective(task.comm, task)
    }
}

impl Engine {
    /// Ranks free their requests when they please, so they could not agree on a tag that is free again.
    fn next_persistent_channel(&mut self, comm: CommId) -> Result<Channel> {
        let made = &mut self.comm_mut(comm)?.site.persistent_collectives;
        *made = made.checked_add(1).ok_or_else(|| {
            error!(Other, "comm has had {} persistent collectives; make more on a duplicate", i32::MAX)
        })?;
        Ok(Channel { purpose: Purpose::Persistent, tag: *made })
    }

    /// Gives a task that is done back to its request, for the next start.
    pub(super) fn rest_task(
        &mut self,
        task: Box<Task>,
        owner: RequestId,
        result: Result<(), Fault>,
    ) -> Result<()> {
        self.release_comm(task.comm);
        self.return_collective(owner, task);
        Ok(result?)
    }
}

impl Guard<'_> {
    /// Starts the task of the persistent request `owner`. This start ends by completing `request`.
    pub(crate) fn relaunch(&mut self, task: Box<Task>, request: RequestId, owner: RequestId) {
        self.launch(task, request, Ending::Rest(owner));
    }
}
