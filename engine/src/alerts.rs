//! Telling an executor or an event loop that something has happened, while the program is outside MPI.

use std::fs::File;
use std::io::Write;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::task::{Wake, Waker};

use rustc_hash::FxHashMap;

use crate::{Engine, Guard, Readiness, RequestId, Result, error};

/// It runs on any thread, under the lock, and never again once it has said yes.
type Ready = Box<dyn FnMut(&mut Engine) -> bool + Send>;

/// Names an alert that may be pending.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Alert(u64);

#[derive(Default)]
pub(crate) struct Alerts {
    pending: FxHashMap<Alert, (Ready, Waker)>,
    due: Vec<Waker>,
    made: u64,
}

impl Alerts {
    pub fn are_pending(&self) -> bool {
        !self.pending.is_empty()
    }
}

/// Makes an event counter readable.
struct Ringer(File);

impl Wake for Ringer {
    fn wake(self: Arc<Self>) {
        // It fails only if the count is full, and so readable already.
        let _ = (&self.0).write(&1u64.to_ne_bytes());
    }
}

impl Engine {
    /// Does nothing if the waker has been called, or is about to be.
    pub fn withdraw_alert(&mut self, alert: Alert) {
        self.alerts.pending.remove(&alert);
    }

    /// Tests the pending alerts, and returns whether any is due.
    pub(crate) fn check_alerts(&mut self) -> bool {
        let mut pending = std::mem::take(&mut self.alerts.pending);
        let due =
            Vec::from_iter(pending.extract_if(|_, (ready, _)| ready(self)).map(|(_, (_, waker))| waker));
        self.alerts.pending = pending;
        self.alerts.due.extend(due);
        !self.alerts.due.is_empty()
    }
}

impl Guard<'_> {
    /// Has the progress thread advance MPI until `ready` holds, and then call the waker with the lock released.
    /// It calls it too if MPI stops first.
    pub fn alert_when(
        &mut self,
        ready: Box<dyn FnMut(&mut Engine) -> bool + Send>,
        waker: Waker,
    ) -> Result<Alert> {
        self.rouse_progress_thread()?;
        let alerts = &mut self.alerts;
        alerts.made += 1;
        alerts.pending.insert(Alert(alerts.made), (ready, waker));
        Ok(Alert(alerts.made))
    }

    /// A new descriptor that is readable once the request is no longer pending.
    pub fn descriptor_for(&mut self, request: RequestId) -> Result<OwnedFd> {
        let no_descriptor = |cause| error!(Other, "cannot make a descriptor: {cause}; check `ulimit -n`");
        let is_pending = self.readiness(request)? == Readiness::Pending;
        let counter = weft_os::descriptors::event_counter().map_err(no_descriptor)?;
        // The program may close its own at any time.
        let waker = Waker::from(Arc::new(Ringer(counter.try_clone().map_err(no_descriptor)?)));
        if is_pending {
            self.alert_when(
                Box::new(move |engine| !matches!(engine.readiness(request), Ok(Readiness::Pending))),
                waker,
            )?;
        } else {
            waker.wake();
        }
        Ok(counter.into())
    }

    pub(crate) fn raise_due_alerts(&mut self) {
        let due = std::mem::take(&mut self.alerts.due);
        if !due.is_empty() {
            self.unlocked(|| due.into_iter().for_each(Waker::wake));
        }
    }

    pub(crate) fn raise_all_alerts(&mut self) {
        let Alerts { pending, due, .. } = &mut self.alerts;
        due.extend(pending.drain().map(|(_, (_, waker))| waker));
        self.raise_due_alerts();
    }
}
