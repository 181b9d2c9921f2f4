//! A hash table of first-in, first-out queues, one for each envelope.
//!
//! Members are slab keys, and a member's node lies at its key's index, so nothing is allocated
//! for one. A queue is a circle of nodes; its first node stands in the bucket's chain.

use crate::{ContextId, Envelope, Key};

const NONE: u32 = 0;
const FIRST_BUCKETS: usize = 64;

struct Node<Kind> {
    envelope: Envelope,
    member: Key<Kind>,
    next: u32,
    previous: u32,
    /// In a queue's first node, the first node of the next queue in the bucket.
    chain: u32,
}

/// Where a queue's first node is, or would be, named: by its bucket, or by the node before it.
#[derive(Clone, Copy)]
struct Place {
    bucket: usize,
    before: u32,
    first: u32,
}

pub struct Queues<Kind> {
    buckets: Vec<u32>,
    nodes: Vec<Node<Kind>>,
    queues: usize,
}

impl<Kind> Default for Queues<Kind> {
    fn default() -> Self {
        Queues { buckets: vec![NONE; FIRST_BUCKETS], nodes: Vec::new(), queues: 0 }
    }
}

impl<Kind> Queues<Kind> {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.queues == 0
    }

    #[inline(always)]
    fn bucket(&self, envelope: Envelope) -> usize {
        const MIX: u64 = 0x9e37_79b9_7f4a_7c15;
        let context = (envelope.context.job.0 ^ envelope.context.within_job).wrapping_mul(MIX);
        let within = u64::from(envelope.source as u32) << 32 | u64::from(envelope.tag as u32);
        let hash = context.wrapping_add(within).wrapping_mul(MIX);
        ((u128::from(hash) * self.buckets.len() as u128) >> 64) as usize
    }

    #[inline(always)]
    fn find(&self, envelope: Envelope) -> Place {
        let bucket = self.bucket(envelope);
        let mut place = Place { bucket, before: NONE, first: self.buckets[bucket] };
        while place.first != NONE && self.nodes[place.first as usize].envelope != envelope {
            (place.before, place.first) = (place.first, self.nodes[place.first as usize].chain);
        }
        place
    }

    #[inline(always)]
    fn relink(&mut self, place: Place, first: u32) {
        match place.before {
            NONE => self.buckets[place.bucket] = first,
            before => self.nodes[before as usize].chain = first,
        }
    }

    #[inline(always)]
    pub fn push(&mut self, envelope: Envelope, member: Key<Kind>) {
        if member.index() >= self.nodes.len() || self.queues * 2 >= self.buckets.len() {
            self.grow(member.index());
        }
        let (new, place) = (member.index() as u32, self.find(envelope));
        let (next, previous) = if place.first == NONE {
            self.relink(place, new);
            self.queues += 1;
            (new, new)
        } else {
            let last = std::mem::replace(&mut self.nodes[place.first as usize].previous, new);
            self.nodes[last as usize].next = new;
            (place.first, last)
        };
        self.nodes[new as usize] = Node { envelope, member, next, previous, chain: NONE };
    }

    #[cold]
    fn grow(&mut self, index: usize) {
        let envelope = Envelope { context: ContextId::from_bits(0), source: 0, tag: 0 };
        let unused = || Node { envelope, member: Key::NULL, next: NONE, previous: NONE, chain: NONE };
        self.nodes.resize_with(self.nodes.len().max(index + 1), unused);
        if self.queues * 2 >= self.buckets.len() {
            let more = vec![NONE; self.buckets.len() * 4];
            for mut first in std::mem::replace(&mut self.buckets, more) {
                while first != NONE {
                    let bucket = self.bucket(self.nodes[first as usize].envelope);
                    let rest = std::mem::replace(&mut self.buckets[bucket], first);
                    first = std::mem::replace(&mut self.nodes[first as usize].chain, rest);
                }
            }
        }
    }

    #[inline(always)]
    pub fn front(&self, envelope: Envelope) -> Option<Key<Kind>> {
        let first = self.find(envelope).first;
        (first != NONE).then(|| self.nodes[first as usize].member)
    }

    #[inline(always)]
    pub fn pop(&mut self, envelope: Envelope) -> Option<Key<Kind>> {
        let place = self.find(envelope);
        (place.first != NONE).then(|| self.unlink(place, place.first))
    }

    /// `member` must be in a queue, whose envelope is returned.
    pub fn remove(&mut self, member: Key<Kind>) -> Envelope {
        let envelope = self.nodes[member.index()].envelope;
        self.unlink(self.find(envelope), member.index() as u32);
        envelope
    }

    #[inline(always)]
    fn unlink(&mut self, place: Place, gone: u32) -> Key<Kind> {
        let Node { member, next, previous, chain, .. } = self.nodes[gone as usize];
        if next == gone {
            self.relink(place, chain);
            self.queues -= 1;
            return member;
        }
        self.nodes[previous as usize].next = next;
        self.nodes[next as usize].previous = previous;
        if gone == place.first {
            self.nodes[next as usize].chain = chain;
            self.relink(place, next);
        }
        member
    }

    /// One queue's members, oldest first.
    pub fn members(&self, envelope: Envelope) -> impl Iterator<Item = Key<Kind>> {
        self.circle(self.find(envelope).first).map(|node| node.member)
    }

    /// Every member, each queue's oldest first.
    pub fn all(&self) -> impl Iterator<Item = Key<Kind>> {
        let chained = |first: u32| Some(first).filter(|&first| first != NONE);
        let firsts = self.buckets.iter().flat_map(move |&first| {
            std::iter::successors(chained(first), move |&first| chained(self.nodes[first as usize].chain))
        });
        firsts.flat_map(|first| self.circle(first)).map(|node| node.member)
    }

    fn circle(&self, first: u32) -> impl Iterator<Item = &Node<Kind>> {
        let start = (first != NONE).then(|| &self.nodes[first as usize]);
        std::iter::successors(start, move |node| {
            (node.next != first).then(|| &self.nodes[node.next as usize])
        })
    }
}
