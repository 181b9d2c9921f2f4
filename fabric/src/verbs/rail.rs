//! One port at work: its queues and buffers, which all peers on it share.

use std::sync::Arc;

use super::buffers::{Pinned, Receives, Staging};
use super::objects::{Channel, CompletionQueue, SharedQueue};
use super::ports::Port;
use super::postbox::{Handles, Postbox, ROUTE_HEADER_BYTES, Seal};
use super::queue_pair::{Kind, MOST_INLINE_BYTES, QueuePair};
use super::rings::FEEDBACK_BYTES;
use super::send_queue::{DEPTH, Outlet, Owner, SendQueue};
use super::sys::*;
use super::{BUFFER_BYTES, Problem};

const SEND_COMPLETIONS: usize = 1024;
pub const COMPLETIONS_PER_POLL: usize = 16;

/// In the id of a receive for datagrams.
pub const DATAGRAM_MARK: u64 = 1 << 32;

/// What a port needs only once it has a connection.
pub struct Landing {
    pub queue: Arc<SharedQueue>,
    pub receives: Receives,
    /// For each process of the job, what it says about the ring that this one writes there.
    pub feedback: Pinned,
}

pub struct Rail {
    pub datagram_queue: SendQueue,
    pub handles: Handles,
    pub datagram_receives: Receives,
    pub landing: Option<Landing>,
    pub outlet: Outlet,
    pub arrivals: Arc<CompletionQueue>,
    /// Arrivals that have been fetched, and which of them have not been handled.
    fetched: [ibv_wc; COMPLETIONS_PER_POLL],
    unhandled: std::ops::Range<usize>,
    pub channel: Arc<Channel>,
    pub port: Port,
    buffers: usize,
}

impl Rail {
    /// Each of its pools has up to `buffers` buffers.
    pub fn new(port: Port, number: u8, buffers: usize, seal: Seal) -> Result<Rail, Problem> {
        let (device, limits) = (&port.device, &port.device.limits);
        let buffers = buffers.min(limits.max_qp_wr as usize).min(limits.max_srq_wr as usize);
        let datagram_bytes = ROUTE_HEADER_BYTES + usize::from(port.address.mtu_bytes);
        let mut datagram_receives = Receives::new(device, buffers, datagram_bytes, DATAGRAM_MARK)?;
        let staging = Staging::new(device, BUFFER_BYTES, buffers)?;
        let make = || {
            let (channel, capacity) = (Channel::new(device)?, SEND_COMPLETIONS.min(limits.max_cqe as usize));
            let completions = CompletionQueue::new(&channel, capacity)?;
            let arrivals = CompletionQueue::new(&channel, 2 * buffers)?;
            let kind = Kind::Datagram { receives: buffers };
            let queue_pair = QueuePair::new(&port, kind, DEPTH, [&completions, &arrivals])?;
            queue_pair.open_for_datagrams(&port, seal.queue_key())?;
            // SAFETY: the buffers outlive the queue pair.
            datagram_receives.post(|chain| unsafe { queue_pair.post_receives(chain) })?;
            let (scratch, device) = ([0; MOST_INLINE_BYTES], device.clone());
            Ok(Rail {
                datagram_queue: SendQueue::new(queue_pair, number, Owner::DATAGRAMS),
                handles: Handles::default(),
                datagram_receives,
                landing: None,
                outlet: Outlet { completions, awaited: 0, capacity, staging, refusal: 0, scratch, device },
                arrivals,
                fetched: [ibv_wc::ZERO; COMPLETIONS_PER_POLL],
                unhandled: 0..0,
                channel,
                port: port.clone(),
                buffers,
            })
        };
        make().map_err(|cause| Problem::of(device, "make queues", cause))
    }

    pub fn postbox(&self) -> Postbox {
        Postbox { address: self.port.address, number: self.datagram_queue.queue_pair.number() }
    }

    /// A queue pair for a connection.
    pub fn new_queue_pair(&mut self, job_size: u32) -> Result<QueuePair, Problem> {
        let device = &self.port.device;
        let unmade = |cause| Problem::of(device, "make a queue pair", cause);
        let landing = match &mut self.landing {
            Some(landing) => landing,
            none => {
                let feedback =
                    Pinned::new(device, job_size as usize * FEEDBACK_BYTES, IBV_ACCESS_REMOTE_WRITE)?;
                let mut receives = Receives::new(device, self.buffers, BUFFER_BYTES, 0)?;
                let queue = SharedQueue::new(device, self.buffers).map_err(unmade)?;
                // SAFETY: the buffers outlive the queue.
                receives.post(|chain| unsafe { queue.post(chain) }).map_err(unmade)?;
                none.insert(Landing { queue, receives, feedback })
            }
        };
        let queues = [&self.outlet.completions, &self.arrivals];
        QueuePair::new(&self.port, Kind::Reliable(Some(&landing.queue)), DEPTH, queues).map_err(unmade)
    }

    /// Whether an arrival waits to be handled.
    #[inline(always)]
    pub fn fetch(&mut self) -> bool {
        if self.unhandled.is_empty() {
            self.unhandled = 0..self.arrivals.poll(&mut self.fetched);
        }
        !self.unhandled.is_empty()
    }

    #[inline(always)]
    pub fn next_arrival(&mut self) -> Option<&ibv_wc> {
        self.unhandled.next().map(|nth| &self.fetched[nth % COMPLETIONS_PER_POLL])
    }

    /// The buffer of an arrival on a connection is free again.
    #[inline(always)]
    pub fn give_back(&mut self, id: u64) {
        if self.landing.as_mut().is_some_and(|landing| landing.receives.give_back(id)) {
            self.post_receives();
        }
    }

    #[inline(never)]
    fn post_receives(&mut self) {
        let Some(Landing { queue, receives, .. }) = &mut self.landing else { return };
        // SAFETY: the buffers outlive the queue.
        let posted = receives.post(|chain| unsafe { queue.post(chain) });
        self.note(posted);
    }

    pub fn give_back_datagram(&mut self, id: u64) {
        if self.datagram_receives.give_back(id) {
            // SAFETY: the buffers outlive the queue pair.
            let post = |chain| unsafe { self.datagram_queue.queue_pair.post_receives(chain) };
            let posted = self.datagram_receives.post(post);
            self.note(posted);
        }
    }

    /// Asks for a notice on the channel of whatever completes next.
    pub fn arm(&mut self) {
        self.channel.clear();
        self.note(self.arrivals.arm().and(self.outlet.completions.arm()));
    }

    fn note(&mut self, outcome: std::io::Result<()>) {
        if let Err(cause) = outcome {
            self.outlet.refusal = cause.raw_os_error().unwrap_or(libc::EIO);
        }
    }
}
