//! Getting to know processes of other jobs, and forgetting them.
//!
//! All members of the groups that meet take these steps, with a barrier after the third:
//! [`Fabric::card`], [`Fabric::introduce`], [`Fabric::is_ready_for`] until it is true, and [`Fabric::renew`].

use std::hash::BuildHasher;
use std::time::Instant;

use rustc_hash::{FxBuildHasher, FxHashSet};
use serde::{Deserialize, Serialize};
use weft_os::settings;
use weft_pmi::{JobId, MAX_JOB_SIZE, ProcessId};

use super::address::{Address, this_machine};
use super::door::Door;
use super::events::Events;
use super::link::{Link, Origin};
use super::progress::DOOR;
use super::{Acquaintance, Foreign, Ids, Patience, no_room};
use crate::{Fabric, FabricError, Sink};

/// For a process that is known: two links, each with a socket and a memory file.
const DESCRIPTORS_PER_PROCESS: u64 = 4;
/// The program's own, and the job's.
const SPARE_DESCRIPTORS: u64 = 768;

/// All that another job needs to know of a process.
#[derive(Clone, Serialize, Deserialize)]
pub struct Card {
    pub(super) process: ProcessId,
    /// As [`Fabric::host_of`].
    pub(super) host: ProcessId,
    pub(super) host_name: String,
    /// As [`Fabric::site`].
    pub(super) site: Option<u64>,
    pub(super) address: Address,
}

impl Card {
    /// Whether the processes cannot all reach each other without a network, and some listen on none.
    pub fn lack_a_network(cards: &[Card]) -> bool {
        let is_apart = |card: &Card| card.site.is_none() || card.site != cards[0].site;
        cards.iter().any(is_apart) && cards.iter().any(|card| card.address.ips.is_empty())
    }
}

/// Why a job is remembered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// Only groups name it, so it may end as it likes.
    Named,
    Connected,
}

impl Fabric {
    /// Processes of different jobs can share memory if they have the same site.
    pub fn site(&self) -> Result<Option<u64>, FabricError> {
        let is_virtual = settings::VIRTUAL_HOSTS.number(1..=MAX_JOB_SIZE.into())? > 1;
        let virtual_host = if is_virtual { self.job.hosts.host_of(self.job.me.index) } else { 0 };
        let user = rustix::process::geteuid().as_raw();
        Ok(self.shm_joins_host.then(|| FxBuildHasher.hash_one((this_machine(), virtual_host, user))))
    }

    fn open_door(&mut self) -> Result<Foreign, FabricError> {
        let patience = Patience::from_settings()?;
        let (door, events) = (Door::open(patience).map_err(no_room)?, Events::new().map_err(no_room)?);
        events.add(&door, DOOR).map_err(no_room)?;
        Ok(Foreign {
            me: self.me(),
            site: self.site()?,
            door,
            patience,
            shm: self.shm_options,
            knocker: self.open_knocker()?,
            events,
            jobs: Default::default(),
            links: Default::default(),
            chosen: Default::default(),
            in_memory: Vec::new(),
            pushing: Default::default(),
            leaving: Default::default(),
            retired: Default::default(),
            ids: Ids { spare: Vec::new(), next: self.shm.most_links() },
            laziness: Default::default(),
            last_silence_check: Instant::now(),
        })
    }

    /// This process's own. It takes calls from now on, and over TCP too if a card has ever been `for_network`.
    pub fn card(&mut self, for_network: bool) -> Result<Card, FabricError> {
        let foreign = self.foreign.take().map_or_else(|| self.open_door().map(Box::new), Ok)?;
        let (process, host, uses_rdma) = (self.me(), self.host_of(self.me()), self.uses_rdma());
        let Foreign { door, site, .. } = &mut **self.foreign.insert(foreign);
        if for_network && door.address().ips.is_empty() {
            door.open_to_network(self.job.network_address).map_err(no_room)?;
            if uses_rdma && process.index == 0 {
                eprintln!("weft: messages to other jobs on other hosts go over TCP, not RDMA");
            }
        }
        Ok(Card {
            process,
            host,
            host_name: weft_os::net::host_name(),
            site: *site,
            address: door.address().clone(),
        })
    }

    /// The other jobs among them are now connected.
    pub fn introduce(&mut self, cards: Vec<Card>) {
        let foreign = self.foreign.as_mut().expect("this process has given its own card");
        let mut jobs = FxHashSet::default();
        for card in cards.into_iter().filter(|card| card.process.job != foreign.me.job) {
            let new = || Acquaintance { standing: Standing::Connected, cards: Default::default() };
            let job = foreign.jobs.entry(card.process.job).or_insert_with(new);
            jobs.insert(card.process.job);
            job.standing = Standing::Connected;
            job.cards.insert(card.process.index, card);
        }
        foreign.leaving.retain(|id| !jobs.contains(&foreign.links[id].process.job));
        let known: u64 = foreign.jobs.values().map(|job| job.cards.len() as u64).sum();
        weft_os::descriptors::allow(SPARE_DESCRIPTORS + DESCRIPTORS_PER_PROCESS * known);
        foreign.laziness.stay_alert();
    }

    /// Whether all who are meeting have heard the farewells that this process said to them earlier, so that
    /// none will send on a link that is gone; and whether it has a link to each `watched` process. That link is
    /// how it learns of the death of that process's job.
    pub fn is_ready_for(
        &mut self,
        is_meeting: impl Fn(ProcessId) -> bool,
        watched: &[ProcessId],
    ) -> Result<bool, FabricError> {
        let foreign = self.foreign.as_mut().expect("this process has given its own card");
        let mut is_ready = !foreign
            .links
            .values()
            .any(|link| link.has_parted && !link.is_closed() && is_meeting(link.process));
        for &process in watched {
            let open = foreign
                .links
                .values()
                .filter(|link| link.process == process && link.origin == Origin::ToWatch && !link.has_parted);
            let is_welcomed = open.map(|link| link.is_welcomed).min();
            if is_welcomed.is_none() {
                foreign.dial(
                    process,
                    Origin::ToWatch,
                    self.networks.as_mut().map(|networks| networks.paths()),
                )?;
                self.shm.wake();
            }
            is_ready &= is_welcomed == Some(true);
        }
        Ok(is_ready)
    }

    /// Takes no more notice of the farewells that those who have met said earlier.
    pub fn renew(&mut self, has_met: impl Fn(ProcessId) -> bool) {
        let Some(foreign) = &mut self.foreign else { return };
        let closed = foreign.links.iter().filter(|(_, link)| link.is_closed() && has_met(link.process));
        Vec::from_iter(closed.map(|(&id, _)| id)).into_iter().for_each(|id| foreign.retire(id));
    }

    #[inline]
    pub fn knows_other_jobs(&self) -> bool {
        self.foreign.as_ref().is_some_and(|foreign| !foreign.jobs.is_empty())
    }

    pub fn is_connected(&self) -> bool {
        let mut jobs = self.foreign.iter().flat_map(|foreign| foreign.jobs.values());
        jobs.any(|job| job.standing == Standing::Connected)
    }

    /// With no standing, a job is forgotten, and the links that this process made to it end as soon as the sink
    /// has done with them. The others stay, since their makers may still need to learn of this job's death.
    pub fn set_standing(&mut self, job: JobId, standing: Option<Standing>, sink: &mut impl Sink) {
        let Some(foreign) = &mut self.foreign else { return };
        if let Some(standing) = standing {
            foreign.jobs.entry(job).and_modify(|known| known.standing = standing);
        } else {
            foreign.jobs.remove(&job);
            self.leave(
                |link| link.process.job == job && (link.has_parted || link.origin != Origin::Admitted),
                sink,
            );
        }
    }

    /// Ends the other links too, if the job is forgotten. No process of this job may have more to send to it.
    pub fn disconnect_from(&mut self, job: JobId, sink: &mut impl Sink) {
        if self.foreign.as_ref().is_some_and(|foreign| !foreign.jobs.contains_key(&job)) {
            self.leave(|link| link.process.job == job, sink);
        }
    }

    /// For when this process will communicate no more.
    pub fn forget_all_jobs(&mut self, sink: &mut impl Sink) {
        self.foreign.iter_mut().for_each(|foreign| foreign.jobs.clear());
        self.leave(|_| true, sink);
    }

    fn leave(&mut self, is_left: impl Fn(&Link) -> bool, sink: &mut impl Sink) {
        let Some(foreign) = &mut self.foreign else { return };
        // A caller that is left in the queue would take the end of this process for a failure.
        let paths = self.networks.as_mut().map(|networks| networks.paths());
        foreign.admit_all(paths).unwrap_or_else(|error| sink.fail(error));
        let links = foreign.links.iter().filter(|(_, link)| is_left(link));
        for (id, has_parted) in Vec::from_iter(links.map(|(&id, link)| (id, link.has_parted))) {
            if has_parted {
                foreign.retire(id);
            } else {
                foreign.leaving.insert(id);
            }
        }
        foreign.tidy(sink);
        foreign.laziness.stay_alert();
        self.shm.wake();
    }

    /// Whether the processes of the forgotten jobs that `is_left` accepts need nothing more from this one.
    /// Nothing wakes a sleeper when that becomes true.
    pub fn has_left(&self, is_left: impl Fn(JobId) -> bool) -> bool {
        self.foreign.as_ref().is_none_or(|foreign| {
            let is_going = |id| foreign.leaving.contains(id) || foreign.retired.contains(id);
            let mut links =
                foreign.links.iter().filter(|(id, link)| is_going(*id) && is_left(link.process.job));
            links.all(|(_, link)| link.has_parted && link.is_delivered())
        })
    }
}
