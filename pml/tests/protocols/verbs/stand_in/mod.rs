//! A stand-in for libibverbs that is as strict as cards are, for a whole cluster in one process.
//!
//! Data moves only while somebody polls, in an order drawn from a seed, and keys are checked when
//! it moves. A breach of the contract fails the call or request, and then the test when the
//! [`Cluster`] is dropped. So does anything that is left open.

mod api;
mod completions;
mod connections;
mod data_path;
mod datagrams;
mod devices;
mod events;
mod handles;
mod hardware;
mod memory;
mod queue_pairs;
mod receives;
mod record;
mod requests;
mod routes;
mod world;

use std::sync::{Arc, Mutex, MutexGuard};

use tempfile::TempDir;
use weft_fabric::verbs::sys::{Api, IBV_EVENT_DEVICE_FATAL};

use devices::Process;
pub use hardware::*;
pub use record::*;
use world::World;

#[derive(Clone)]
struct Shared(Arc<Mutex<World>>);

impl Shared {
    fn world(&self) -> MutexGuard<'_, World> {
        self.0.lock().unwrap()
    }
}

pub struct Cluster {
    shared: Shared,
    _sysfs: TempDir,
}

impl Cluster {
    /// Each host is a list of devices.
    pub fn new(conditions: Conditions, hosts: impl IntoIterator<Item = Vec<Device>>) -> Cluster {
        let sysfs = TempDir::new().unwrap();
        for (folder, cores) in [("near/device", "0-1021\n"), ("far/device", "1022-1023\n")] {
            std::fs::create_dir_all(sysfs.path().join(folder)).unwrap();
            std::fs::write(sysfs.path().join(folder).join("local_cpulist"), cores).unwrap();
        }
        let random = fastrand::Rng::with_seed(conditions.seed);
        let mut world = World { conditions, random, sysfs: sysfs.path().into(), ..World::default() };
        for (host, devices) in hosts.into_iter().enumerate() {
            devices.into_iter().for_each(|device| world.install(host, device));
        }
        Cluster { shared: Shared(Arc::new(Mutex::new(world))), _sysfs: sysfs }
    }

    /// The devices that this thread opens from now on are those of a new process on `host`.
    pub fn start_process(&self, host: u32) -> &'static Api {
        let mut world = self.shared.world();
        api::CALLER.set(Some((self.shared.clone(), world.processes.len())));
        world.processes.push(Process { host: host as usize, ..Process::default() });
        &api::API
    }

    pub fn locked_limit(&self) -> Option<usize> {
        Some(self.shared.world().conditions.locked_bytes).filter(|&bytes| bytes < usize::MAX)
    }

    /// What has happened since this was last called.
    pub fn take_record(&self) -> Record {
        std::mem::take(&mut self.shared.world().record)
    }

    pub fn take_breaches(&self) -> Vec<String> {
        std::mem::take(&mut self.shared.world().breaches)
    }

    /// Of either kind, on all of the host's devices.
    pub fn queue_pairs_on(&self, host: usize) -> usize {
        let world = self.shared.world();
        world.cards.iter().filter(|card| card.host == host).map(|card| card.live_queue_pairs).sum()
    }

    /// Packets to and from the host vanish.
    pub fn unplug(&self, host: usize) {
        let mut world = self.shared.world();
        let cards = world.cards.iter_mut().filter(|card| card.host == host);
        cards.flat_map(|card| &mut card.device.ports).for_each(|port| port.is_active = false);
    }

    /// The first device of the first host reports that it has failed.
    pub fn break_first_device(&self) {
        self.shared.world().raise(0, IBV_EVENT_DEVICE_FATAL);
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        api::CALLER.set(None);
        if !std::thread::panicking() {
            assert_eq!(self.take_breaches(), [""; 0]);
            let leaks = self.shared.world().leaks();
            assert_eq!(leaks, 0, "devices or their lists are still open");
        }
    }
}
