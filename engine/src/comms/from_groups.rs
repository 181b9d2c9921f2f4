//! Communicators that have no parent. Their members meet on `MPI_COMM_WORLD`, under a tag made from the user's.

use weft_comm::Info;

use super::Bridge;
use super::inter::checked_rank;
use super::topologies::fingerprint;
use crate::{COMM_WORLD, CommId, ErrhandlerId, GROUP_EMPTY, GroupId, Guard, Result, error};

/// What both calls take beside their groups.
#[derive(Clone, Copy)]
pub struct Charter<'a> {
    pub tag: &'a str,
    pub hints: &'a Info,
    /// Known to suit a communicator.
    pub errhandler: ErrhandlerId,
}

impl Charter<'_> {
    /// In the upper half of the range, away from the tags that users give to other creations.
    fn number(self) -> i32 {
        (fingerprint(self.tag) >> 34 | 1 << 30) as i32
    }
}

impl Guard<'_> {
    pub fn create_comm_from_group(&mut self, group: GroupId, charter: Charter) -> Result<CommId> {
        if group == GROUP_EMPTY {
            return Ok(CommId::NULL);
        }
        if self.group_rank(group)?.is_none() {
            return Err(error!(Group, "this process is not in the group; only members make the call"));
        }
        let comm = self.create_comm_in_group(COMM_WORLD, group, charter.number())?;
        self.apply_charter(comm, charter)
    }

    /// Each group comes with the rank of its leader. The remote ones are significant at the local leader.
    pub fn create_intercomm_from_groups(
        &mut self,
        (local, leader): (GroupId, i32),
        (remote, remote_leader): (GroupId, i32),
        charter: Charter,
    ) -> Result<CommId> {
        if local == GROUP_EMPTY || remote == GROUP_EMPTY {
            return Ok(CommId::NULL);
        }
        let bridge = self.group(remote).and_then(|remote| {
            let process = remote.process(checked_rank("remote_leader", remote_leader, remote)?);
            let in_world = self.comm(COMM_WORLD)?.local().rank_of(process);
            let in_world = in_world.ok_or_else(|| error!(Group, "the remote leader is of another job"))?;
            Ok(Bridge { comm: COMM_WORLD, remote_leader: in_world as i32, tag: charter.number() })
        });
        let own = self.create_comm_from_group(local, charter)?;
        let joined = self.create_intercomm(own, leader, bridge);
        self.drop_handle(own);
        self.apply_charter(joined?, charter)
    }

    fn apply_charter(&mut self, comm: CommId, charter: Charter) -> Result<CommId> {
        self.set_comm_errhandler(comm, charter.errhandler)?;
        self.set_comm_hints(comm, charter.hints).map(|()| comm)
    }
}
