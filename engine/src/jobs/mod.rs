//! Other jobs. Each is remembered for as long as a group names one of its processes.

mod meeting;
mod ports;
mod spawn;

use std::sync::Arc;
use std::time::Duration;

use rustc_hash::{FxHashMap, FxHashSet};
use weft_comm::{Communicator, Group};
use weft_fabric::{Fabric, Port, Standing};
use weft_pmi::JobId;

pub use spawn::Brood;

use crate::{CommId, Engine, Guard};

/// How often to look again at something that wakes nobody.
const GLANCE: Duration = Duration::from_micros(200);

#[derive(Default)]
pub(crate) struct Jobs {
    /// By name.
    ports: FxHashMap<String, Port>,
    parent: Option<CommId>,
    /// The groups of the meetings that are under way.
    meeting: Vec<Arc<Group>>,
    /// What the launcher was last told, if anything.
    is_connected: Option<bool>,
}

impl Engine {
    fn fabric(&mut self) -> &mut Fabric {
        self.pml.fabric().expect("MPI is running")
    }

    #[inline]
    fn knows_other_jobs(&mut self) -> bool {
        self.pml.fabric().is_some_and(|fabric| fabric.knows_other_jobs())
    }

    fn others(&self, jobs: impl Iterator<Item = JobId>) -> FxHashSet<JobId> {
        jobs.filter(|&job| job != self.me().job).collect()
    }

    /// The other jobs that have members in it.
    pub(crate) fn other_jobs_in(&self, communicator: &Communicator) -> FxHashSet<JobId> {
        self.others(communicator.local().jobs().chain(communicator.peers().jobs()))
    }

    /// For a communicator that has been made or removed.
    #[inline]
    pub(crate) fn review_jobs_in(&mut self, communicator: impl FnOnce(&Engine) -> FxHashSet<JobId>) {
        if self.knows_other_jobs() {
            self.review(communicator(self));
        }
    }

    /// For a group that has been removed.
    pub(crate) fn review_jobs_of(&mut self, group: &Group) {
        self.review_jobs_in(|engine| engine.others(group.jobs()));
    }

    fn review(&mut self, jobs: FxHashSet<JobId>) {
        for job in jobs {
            let names_it = |group: &Arc<Group>| group.jobs().any(|other| other == job);
            let is_connected = self.jobs.meeting.iter().any(names_it)
                || self.comms.0.iter().any(|(_, comm)| names_it(comm.local()) || names_it(comm.peers()));
            let named = || self.groups.all().any(names_it).then_some(Standing::Named);
            self.pml.set_standing(job, is_connected.then_some(Standing::Connected).or_else(named));
        }
        let is_connected = self.fabric().is_connected();
        if self.jobs.is_connected.replace(is_connected) != Some(is_connected) {
            self.client.iter().for_each(|client| client.set_connected(is_connected));
        }
    }

    /// Null unless this job was spawned, and once the user has freed it.
    pub fn parent(&self) -> CommId {
        self.jobs.parent.filter(|&id| self.comms.usable(id).is_some()).unwrap_or(CommId::NULL)
    }

    /// For a handle that the user frees, as a later communicator may get the same.
    pub(crate) fn forget_if_parent(&mut self, id: CommId) {
        self.jobs.parent.take_if(|parent| *parent == id);
    }
}

impl Guard<'_> {
    /// Waits until the processes of those jobs, if they are forgotten, need nothing more from this one.
    pub(crate) fn see_off(&mut self, is_left: impl Fn(JobId) -> bool) {
        while !self.pml.has_left(&is_left) {
            self.wait_on(&[], GLANCE);
        }
    }

    /// For when this process's messages are through. It needs no call from the other jobs.
    pub(crate) fn leave_other_jobs(&mut self) {
        self.pml.forget_all_jobs();
        self.see_off(|_| true);
        self.jobs = Jobs::default();
    }
}
