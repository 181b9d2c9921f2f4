//! Joining a job, and leaving it.

use weft_fabric::{Fabric, Options, Route};
use weft_pmi::{Client, Job};
use weft_pml::{Pml, PmlError};

use crate::statistics::Statistics;
use crate::wait::Waiting;
use crate::{Blocking, COMM_SELF, COMM_WORLD, Class, CommId, Engine, Error, Guard, Holder, Result, error};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Phase {
    #[default]
    Unstarted,
    Running,
    Finalized,
}

impl From<PmlError> for Error {
    fn from(cause: PmlError) -> Error {
        Error::new(
            if matches!(cause, PmlError::TooManyRequests(_)) { Class::NoMem } else { Class::Other },
            cause,
        )
    }
}

impl Engine {
    pub fn phase(&self) -> Phase {
        self.phase
    }

    /// Known from init on, and still after finalize.
    pub fn job(&self) -> Option<&Job> {
        self.client.as_ref().map(Client::job)
    }

    /// Joins the job that the environment names. It waits for no other rank.
    pub fn init(&mut self) -> Result<()> {
        match self.phase {
            Phase::Unstarted => {}
            Phase::Running => {
                return Err(error!(Other, "MPI is initialised already; ask MPI_Initialized first"));
            }
            Phase::Finalized => {
                return Err(error!(Other, "MPI has been finalized, and cannot be initialised again"));
            }
        }
        let terms = self.load_tuning();
        let client = self.client.insert(Client::connect().map_err(|cause| Error::new(Class::Other, cause))?);
        client.muster();
        client.declare(terms?);
        self.statistics = Statistics::from_settings()?;
        let memory = client.host_memory().map_err(|cause| Error::new(Class::Other, cause))?;
        let job = client.job().clone();
        self.waiting = Waiting::for_job(&job)?;
        let fabric = Options::from_settings()
            .and_then(|options| Fabric::open(&job, &options, memory, || client.exchange()));
        self.pml = Pml::new(fabric.map_err(PmlError::from)?);
        self.create_predefined_comms(job.me, job.size);
        self.start_progress_thread()?;
        self.phase = Phase::Running;
        Ok(())
    }

    /// Ends the whole job with `message` as a line on stderr.
    pub fn abort(&self, code: i32, message: &str) -> ! {
        match &self.client {
            Some(client) => client.abort(code, message),
            None => match Client::connect().or_else(|_| Client::alone()) {
                Ok(client) => client.abort(code, message),
                Err(_) => panic!("{message}"),
            },
        }
    }

    /// For a failure after which messages may be lost, so that going on could mean a hang.
    #[cold]
    pub(crate) fn give_up(&self) {
        if let (Some(fault), Some(job)) = (self.pml.fault(), self.job()) {
            // A link usually fails because its other end died. The launcher knows why, and should speak first.
            std::thread::sleep(std::time::Duration::from_millis(400));
            self.abort(Class::Intern as i32, &format!("rank {}: {fault}", job.me.index));
        }
    }

    /// How messages get to a rank.
    pub fn route(&mut self, comm: CommId, rank: i32) -> Result<Route> {
        let process = self.comm(comm)?.peer("rank", rank)?;
        let fabric = self.pml.fabric().ok_or(PmlError::Closed)?;
        let peer = fabric.peer(process).map_err(PmlError::from)?;
        Ok(fabric.route(peer))
    }
}

impl Guard<'_> {
    /// Leaves the job once everything that this rank sent has arrived, or is known to be unwanted.
    pub fn finalize(&mut self) -> Result<()> {
        // Libraries clean up in these callbacks, with all of MPI still working.
        self.discard_attributes(Holder::Comm(COMM_SELF))?;
        self.discard_attributes(Holder::Comm(COMM_WORLD))?;
        self.stop_progress_thread();
        let world = self.comm(COMM_WORLD)?.context();
        // Before the messages of finalizing, which would use every path.
        let written = self.write_statistics();
        // Until all have come this far, a message may yet be received or cancelled.
        self.meet_world()?;
        self.pml.refuse_messages(world.collective());
        self.wait_until(|engine| engine.pml.is_settled().then_some(()));
        self.pml.start_drain();
        self.wait_until(|engine| engine.pml.is_drained().then_some(()));
        // Until all have come this far, somebody may yet want an answer.
        if self.pml.fabric().map_or(Ok(false), Fabric::enter_fence).map_err(PmlError::from)? {
            self.wait_until(|engine| engine.pml.fabric()?.has_passed_fence().then_some(()));
        } else {
            self.meet_world()?;
            self.wait_until(|engine| engine.pml.is_drained().then_some(()));
        }

        self.names.lock().withdraw_all();
        self.release_comm(COMM_WORLD);
        self.release_comm(COMM_SELF);
        (self.pml, self.routes, self.requests, self.bsend, self.collectives) = Default::default();
        self.client.iter_mut().for_each(Client::finalize);
        self.phase = Phase::Finalized;
        written
    }

    fn meet_world(&mut self) -> Result<()> {
        self.collective(Blocking, COMM_WORLD, |planner| planner.barrier())
    }
}
