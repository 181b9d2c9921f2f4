//! The name service. Its files may be on a slow server, so the engine is unlocked meanwhile.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use weft_pmi::{NameError, Names};

use crate::{Class, Error, Guard, Result};

#[derive(Clone, Default)]
pub(crate) struct Published(Arc<Mutex<Names>>);

impl Published {
    pub(crate) fn lock(&self) -> MutexGuard<'_, Names> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Guard<'_> {
    pub fn publish_name(&mut self, service: &str, port: &str) -> Result<()> {
        self.with_names(Class::Service, |names| names.lock().publish(service, port))
    }

    pub fn unpublish_name(&mut self, service: &str, port: &str) -> Result<()> {
        self.with_names(Class::Service, |names| names.lock().unpublish(service, port))
    }

    pub fn lookup_name(&mut self, service: &str) -> Result<String> {
        self.with_names(Class::Name, |_| Names::lookup(service))
    }

    /// A broken store has a class of its own, since programs try again while a name is merely missing.
    fn with_names<T>(
        &mut self,
        class: Class,
        work: impl FnOnce(&Published) -> Result<T, NameError>,
    ) -> Result<T> {
        let names = self.names.clone();
        self.unlocked(|| work(&names)).map_err(|cause| {
            Error::new(if matches!(cause, NameError::Store { .. }) { Class::Other } else { class }, cause)
        })
    }
}
