//! Requests for operations that the user carries out.

use std::sync::Arc;

use super::{Compound, Outcome};
use crate::{Engine, Guard, RequestId, Result, error};

/// The user's side of a generalized request. All of it runs with the engine unlocked.
pub trait Generalized: Send + Sync {
    fn query(&self) -> Outcome;
    fn free(&self) -> Result<()>;
    fn cancel(&self, complete: bool) -> Result<()>;
}

#[derive(Clone)]
pub(crate) struct Entry {
    user: Arc<dyn Generalized>,
    pub complete: bool,
    /// The user has freed the request, but not completed it yet.
    pub freed: bool,
}

impl Entry {
    pub fn query(self, mpi: &mut Guard) -> Outcome {
        mpi.unlocked(|| self.user.query())
    }

    pub fn free(self, mpi: &mut Guard) -> Result<()> {
        mpi.unlocked(|| self.user.free())
    }

    pub fn cancel(self, mpi: &mut Guard) -> Result<()> {
        mpi.unlocked(|| self.user.cancel(self.complete))
    }
}

impl Engine {
    pub fn start_generalized(&mut self, user: impl Generalized + 'static) -> Result<RequestId> {
        self.add_request(Compound::Generalized(Entry { user: Arc::new(user), complete: false, freed: false }))
    }
}

impl Guard<'_> {
    pub fn complete_generalized(&mut self, id: RequestId) -> Result<()> {
        self.waiting.stir();
        let Ok(Compound::Generalized(entry)) = self.compound(id) else {
            return Err(error!(Request, "the request is not a generalized one"));
        };
        entry.complete = true;
        if std::mem::take(&mut entry.freed) { self.free_request(id) } else { Ok(()) }
    }
}
