//! The registrations that exist, and the locked memory that they take.

use std::ops::Range;
use std::sync::{Arc, Weak};

use weft_os::watch::overlap;

use super::Counts;

/// Devices have only so many registrations, and lookups go through them all.
const MOST_KEPT: usize = 1024;

/// A registration serves only requests of its own kind.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Kind {
    pub domain: u8,
    pub trusted: bool,
}

struct Kept<R> {
    kind: Kind,
    pages: Range<usize>,
    registration: Arc<R>,
}

impl<R> Kept<R> {
    fn is_idle(&self) -> bool {
        Arc::strong_count(&self.registration) == 1
    }

    /// Whether a new registration of `pages` should take its place. If any overlap were enough, each
    /// piece of a long buffer would register all the pieces before it again.
    fn belongs_with(&self, kind: Kind, pages: &Range<usize>) -> bool {
        self.kind == kind && 2 * overlap(&self.pages, pages).len() >= self.pages.len()
    }
}

pub struct Pins<R> {
    /// The least recently used comes first.
    kept: Vec<Kept<R>>,
    /// Registrations that end with their transfers, and their bytes.
    passing: Vec<(Weak<R>, usize)>,
    pub counts: Counts,
}

impl<R> Pins<R> {
    pub fn new() -> Pins<R> {
        Pins { kept: Vec::new(), passing: Vec::new(), counts: Counts::default() }
    }

    pub fn find(&mut self, kind: Kind, pages: &Range<usize>) -> Option<Arc<R>> {
        let at =
            self.kept.iter().rposition(|kept| overlap(&kept.pages, pages) == *pages && kept.kind == kind)?;
        let registration = self.kept[at].registration.clone();
        self.kept[at..].rotate_left(1);
        self.counts.hits += 1;
        Some(registration)
    }

    /// `pages` with the registrations that belong with them: at most three times as much.
    pub fn widen(&self, kind: Kind, pages: &Range<usize>) -> Range<usize> {
        let others = self.kept.iter().filter(|kept| kept.belongs_with(kind, pages));
        others.fold(pages.clone(), |all, kept| all.start.min(kept.pages.start)..all.end.max(kept.pages.end))
    }

    /// Keeps a registration in place of those that it covers.
    pub fn keep(&mut self, kind: Kind, pages: Range<usize>, registration: Arc<R>) {
        self.release(|kept| kept.kind == kind && overlap(&kept.pages, &pages) == kept.pages);
        if self.kept.len() == MOST_KEPT {
            let mut is_first = true;
            self.counts.evictions += self.release(|_| std::mem::take(&mut is_first));
        }
        self.kept.push(Kept { kind, pages, registration });
    }

    pub fn count_while_used(&mut self, registration: &Arc<R>, bytes: usize) {
        self.passing.retain(|(registration, _)| registration.strong_count() > 0);
        self.passing.push((Arc::downgrade(registration), bytes));
    }

    pub fn invalidate(&mut self, trusted: bool, range: &Range<usize>) {
        self.counts.invalidations +=
            self.release(|kept| kept.kind.trusted == trusted && !overlap(&kept.pages, range).is_empty());
    }

    /// The bytes that eviction could free, and those that it could not.
    pub fn idle_and_busy_bytes(&self) -> (usize, usize) {
        let kept =
            |idle| self.kept.iter().filter(move |kept| kept.is_idle() == idle).map(|kept| kept.pages.len());
        let passing = self.passing.iter().filter(|(registration, _)| registration.strong_count() > 0);
        (kept(true).sum(), kept(false).chain(passing.map(|&(_, bytes)| bytes)).sum())
    }

    /// Frees at least `bytes` if it can, and returns whether it freed any.
    pub fn evict(&mut self, mut bytes: usize) -> bool {
        let evicted = self.release(|kept| {
            let goes = bytes > 0 && kept.is_idle();
            bytes = bytes.saturating_sub(if goes { kept.pages.len() } else { 0 });
            goes
        });
        self.counts.evictions += evicted;
        evicted > 0
    }

    /// Returns how many went.
    fn release(&mut self, mut goes: impl FnMut(&Kept<R>) -> bool) -> u64 {
        let released: Vec<_> = self.kept.extract_if(.., |kept| goes(kept)).collect();
        for kept in released.iter().filter(|kept| !kept.is_idle()) {
            self.count_while_used(&kept.registration, kept.pages.len());
        }
        released.len() as u64
    }
}
