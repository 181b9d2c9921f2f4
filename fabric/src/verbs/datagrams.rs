//! Messages that arrive once and in order, over datagrams that may not. They carry the handshakes, and
//! all frames for a peer that has no connection.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use super::Verbs;
use super::postbox::{MOST_LABEL_BYTES, Postbox, Purpose};
use super::send_queue::Order;
use super::sys::*;
use crate::networks::Paths;

/// How many parts may be under way to one peer.
const WINDOW: usize = 32;

/// A part is sent again after the first of these, and then after twice as long each time.
const FIRST_PATIENCE: Duration = Duration::from_millis(4);
const LAST_PATIENCE: Duration = Duration::from_millis(512);

#[derive(Clone, Copy)]
pub struct Destination {
    pub rail: u8,
    pub postbox: Postbox,
}

/// What is kept for every peer.
#[derive(Default)]
pub struct Stream {
    pub destination: Option<Destination>,
    /// Parts that the peer is known to have, and parts that came from it. Both wrap.
    pub confirmed: u32,
    received: u32,
    owes_receipt: bool,
    has_gap: bool,
    is_due: bool,
}

/// What is kept for a peer only while it has not confirmed everything.
struct Outbox {
    /// Each with whether it ends its message.
    parts: VecDeque<(Vec<u8>, bool)>,
    sent: usize,
    /// Only one after a timeout, so that a busy peer's queue is not filled with copies.
    window: usize,
    has_rewound: bool,
    since: Instant,
    patience: Duration,
    /// For how long pings have gone unanswered, without the time that this process spent outside MPI.
    silence: Duration,
}

#[derive(Default)]
pub struct Datagrams {
    outboxes: FxHashMap<u32, Outbox>,
    /// The links with something to transmit.
    due: VecDeque<u32>,
    /// The first parts of messages.
    unfinished: FxHashMap<u32, Vec<u8>>,
    last_check: Option<Instant>,
}

impl Datagrams {
    pub fn is_idle(&self) -> bool {
        self.outboxes.is_empty() && self.due.is_empty()
    }

    pub fn has_room(&self, link: u32) -> bool {
        self.outboxes.get(&link).is_none_or(|outbox| outbox.parts.len() < WINDOW)
    }

    #[inline(always)]
    pub fn is_any_due(&self) -> bool {
        !self.due.is_empty()
    }
}

impl Verbs {
    /// The link must have a destination.
    pub(super) fn send_message(&mut self, link: u32, message: &[u8]) {
        let to =
            self.links[link as usize].stream.destination.expect("a message follows the choice of a path");
        let mtu_bytes =
            to.postbox.address.mtu_bytes.min(self.rails[usize::from(to.rail)].port.address.mtu_bytes);
        let outbox = self.datagrams.outboxes.entry(link).or_insert_with(|| Outbox {
            parts: VecDeque::new(),
            sent: 0,
            window: WINDOW,
            has_rewound: false,
            since: Instant::now(),
            patience: FIRST_PATIENCE,
            silence: Duration::ZERO,
        });
        let parts = message.chunks(usize::from(mtu_bytes) - MOST_LABEL_BYTES);
        let count = parts.len();
        outbox.parts.extend((1..).zip(parts).map(|(nth, part)| (part.to_vec(), nth == count)));
        self.use_rail(to.rail);
        self.make_due(link);
        self.transmit_datagrams();
    }

    fn make_due(&mut self, link: u32) {
        if !std::mem::replace(&mut self.links[link as usize].stream.is_due, true) {
            self.datagrams.due.push_back(link);
        }
    }

    #[inline(never)]
    pub(super) fn transmit_datagrams(&mut self) {
        while let Some(&link) = self.datagrams.due.front()
            && self.transmit_to(link)
        {
            self.links[link as usize].stream.is_due = false;
            self.datagrams.due.pop_front();
        }
    }

    /// False if the rail has no room now.
    fn transmit_to(&mut self, link: u32) -> bool {
        let Stream { destination: Some(to), confirmed, received, has_gap, .. } =
            self.links[link as usize].stream
        else {
            return true;
        };
        while let Some(outbox) = self.datagrams.outboxes.get_mut(&link)
            && let nth = outbox.sent
            && let Some((part, is_last)) = outbox.parts.get_mut(nth).filter(|_| nth < outbox.window)
        {
            let purpose =
                Purpose::Part { number: confirmed.wrapping_add(nth as u32), received, is_last: *is_last };
            let part = std::mem::take(part);
            let went = self.post_datagram(link, to, purpose, &part);
            let outbox = self.datagrams.outboxes.get_mut(&link).expect("posting leaves the outboxes alone");
            outbox.parts[nth].0 = part;
            if !went {
                return false;
            }
            outbox.sent += 1;
            self.links[link as usize].stream.owes_receipt &= has_gap;
        }
        let owes_receipt = self.links[link as usize].stream.owes_receipt;
        let is_through =
            !owes_receipt || self.post_datagram(link, to, Purpose::Receipt { received, has_gap }, &[]);
        self.links[link as usize].stream.owes_receipt = !is_through;
        is_through
    }

    /// False if the rail has no room now. A datagram for which there is no route counts as lost.
    fn post_datagram(&mut self, link: u32, to: Destination, purpose: Purpose, body: &[u8]) -> bool {
        self.make_room(to.rail);
        let (rail, room) = (&mut self.rails[usize::from(to.rail)], &mut [0; MOST_LABEL_BYTES]);
        let label = self.seal.write(room, self.links[link as usize].index, rail.postbox(), purpose);
        let ud = match rail.handles.target(&rail.port, self.seal, to.postbox) {
            Ok(target) => target,
            Err(_) if matches!(purpose, Purpose::Ping(Some(_))) => return true,
            Err(cause) => {
                let cause = super::faults::no_route(cause);
                self.fail(Some(link), Some(to.rail), cause);
                return true;
            }
        };
        let order = Order::new(IBV_WR_SEND, 0, Target { ud });
        rail.datagram_queue.send(&mut rail.outlet, order, label.len() + body.len(), |out| {
            out[..label.len()].copy_from_slice(label);
            out[label.len()..].copy_from_slice(body);
        })
    }

    fn make_room(&mut self, number: u8) {
        let rail = &self.rails[usize::from(number)];
        if rail.datagram_queue.room(&rail.outlet) == 0 {
            self.reap(number);
        }
    }

    /// It is as long as the datagram that it stands for, since a switch may drop only long ones.
    pub(super) fn ping(&mut self, link: u32, echo: Destination, path: Option<u8>, bytes: usize) {
        self.post_datagram(link, echo, Purpose::Ping(path), &vec![0; bytes]);
    }

    /// Takes in a datagram, and returns the message that it completes, with its link.
    pub(super) fn receive_datagram(
        &mut self,
        rail: u8,
        buffer: &[u8],
        paths: &mut Paths,
    ) -> Option<(u32, Vec<u8>)> {
        let (label, body) = self.seal.read(buffer)?;
        let link = self.link(label.from, paths);
        let (number, is_last) = match label.purpose {
            Purpose::Ping(_) => return None,
            Purpose::Pong(path) => {
                path.inspect(|&candidate| self.path_answered(link, candidate, label.reply_to.address));
                self.datagrams.outboxes.get_mut(&link)?.silence = Duration::ZERO;
                return None;
            }
            Purpose::Receipt { received, has_gap } => {
                self.confirm(link, received, has_gap);
                return None;
            }
            Purpose::Part { number, received, is_last } => {
                self.confirm(link, received, false);
                (number, is_last)
            }
        };
        self.use_rail(rail);
        self.make_due(link);
        let stream = &mut self.links[link as usize].stream;
        stream.destination.get_or_insert(Destination { rail, postbox: label.reply_to });
        let ahead = number.wrapping_sub(stream.received) as i32;
        (stream.owes_receipt, stream.has_gap) = (true, ahead > 0);
        (ahead == 0).then_some(())?;
        stream.received = number.wrapping_add(1);
        let mut message = self.datagrams.unfinished.remove(&link).unwrap_or_default();
        message.extend_from_slice(body);
        if is_last {
            return Some((link, message));
        }
        self.datagrams.unfinished.insert(link, message);
        None
    }

    fn confirm(&mut self, link: u32, received: u32, has_gap: bool) {
        let stream = &mut self.links[link as usize].stream;
        let fresh = received.wrapping_sub(stream.confirmed) as usize;
        // More than there are is an old receipt that was overtaken.
        let Some(outbox) =
            self.datagrams.outboxes.get_mut(&link).filter(|outbox| fresh <= outbox.parts.len())
        else {
            return;
        };
        stream.confirmed = received;
        if fresh == outbox.parts.len() {
            self.datagrams.outboxes.remove(&link);
            return;
        }
        outbox.silence = Duration::ZERO;
        if fresh > 0 {
            outbox.parts.drain(..fresh);
            outbox.sent = outbox.sent.saturating_sub(fresh);
            (outbox.window, outbox.has_rewound) = (WINDOW, false);
            (outbox.since, outbox.patience) = (Instant::now(), FIRST_PATIENCE);
        }
        // Every part after a lost one reports the same gap.
        if has_gap && !std::mem::replace(&mut outbox.has_rewound, true) {
            outbox.sent = 0;
        }
        self.make_due(link);
    }

    /// Sends again what has gone unconfirmed, and asks the echoes of peers that stay silent.
    pub(super) fn check_datagrams(&mut self) {
        let (now, Datagrams { outboxes, last_check, .. }) = (Instant::now(), &mut self.datagrams);
        if last_check.is_some_and(|last| now - last < FIRST_PATIENCE / 4) {
            return;
        }
        *last_check = Some(now);
        let mut overdue = Vec::new();
        for (&link, outbox) in outboxes.iter_mut().filter(|(_, outbox)| now - outbox.since >= outbox.patience)
        {
            overdue.push((link, (outbox.patience == LAST_PATIENCE).then(|| outbox.parts[0].0.len())));
            (outbox.sent, outbox.window, outbox.since) = (0, 1, now);
            outbox.patience = LAST_PATIENCE.min(2 * outbox.patience);
        }
        for (link, stuck_bytes) in overdue {
            self.make_due(link);
            stuck_bytes.and_then(|bytes| self.doubt(link, bytes));
        }
    }

    fn doubt(&mut self, link: u32, stuck_bytes: usize) -> Option<()> {
        let Destination { rail, postbox } = self.links[link as usize].stream.destination?;
        let postbox = self.echo_beside(link, postbox)?;
        let outbox = self.datagrams.outboxes.get_mut(&link)?;
        outbox.silence += LAST_PATIENCE;
        if outbox.silence > self.options.silence_limit + LAST_PATIENCE {
            self.fail(Some(link), Some(rail), super::faults::silence(self.options.silence_limit));
        }
        self.ping(link, Destination { rail, postbox }, None, stuck_bytes);
        Some(())
    }
}
