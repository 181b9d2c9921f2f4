//! Learning when private anonymous memory gets other pages, with no hooks in libc.
//!
//! The kernel counts a change as under way from before it unmaps anything until its event has been
//! read, and the log is incomplete from before that read until the event is in it. So a probe that
//! finds no change under way, and then a complete log, leave no earlier change unheard of.
//!
//! `madvise` has its event before the pages go. So a caller may start to rely only on pages that the
//! program is using now, or that it relied on already.

mod descriptor;
mod log;
mod maps;
mod watcher;

use std::ops::Range;
use std::thread;
use std::time::{Duration, Instant};

use descriptor::Probe;
use watcher::{LOG, Watcher};

/// How long to wait for other threads' changes to end: about what doing without the answer would cost.
const PATIENCE: Duration = Duration::from_micros(200);

const MOST_AREAS: usize = 256;

/// Nothing tells when memory that cannot be watched is replaced, so a refusal lasts for this many uses.
const USES_OF_A_REFUSAL: u32 = 256;

/// What two ranges share, which may be empty.
pub fn overlap(one: &Range<usize>, other: &Range<usize>) -> Range<usize> {
    one.start.max(other.start)..one.end.min(other.end)
}

/// One listener's view. Any number of them share the process's watcher.
pub struct Watch {
    watcher: &'static Watcher,
    cursor: u64,
    /// Parts of single mappings that were watched as of the cursor, oldest first. None overlap.
    areas: Vec<Range<usize>>,
    refusals: Vec<(Range<usize>, u32)>,
}

impl Watch {
    /// `None` where the kernel refuses.
    pub fn start() -> Option<Watch> {
        Some(Watch {
            watcher: Watcher::get()?,
            cursor: LOG.length(),
            areas: Vec::new(),
            refusals: Vec::new(),
        })
    }

    /// Reports the changes that are known so far, which takes one load if there are none.
    pub fn drain(&mut self, mut changed: impl FnMut(Range<usize>)) {
        if LOG.length() != self.cursor {
            self.catch_up(&mut changed);
        }
    }

    /// Watches `pages`, which must be whole pages that the program is using. If true, every earlier
    /// change to them has been reported to `changed`, and every later one will be.
    pub fn cover(&mut self, pages: &Range<usize>, mut changed: impl FnMut(Range<usize>)) -> bool {
        if self.is_refused(pages) {
            return false;
        }
        if !self.watcher.descriptor.is_ours() {
            self.refusals = vec![(0..usize::MAX, u32::MAX)];
            changed(0..usize::MAX);
            return false;
        }
        let (mut deadline, mut requests) = (None, 0..2);
        loop {
            let probe = self.probe(pages);
            if probe == Probe::Changing || !self.catch_up(&mut changed) {
                if Instant::now() > *deadline.get_or_insert_with(|| Instant::now() + PATIENCE) {
                    return false;
                }
                thread::yield_now();
            } else if probe == Probe::Watched && self.knows(pages) {
                return true;
            } else if requests.next().is_none() || !self.request(pages) {
                changed(pages.clone());
                return false;
            }
        }
    }

    fn is_refused(&mut self, pages: &Range<usize>) -> bool {
        self.refusals.retain(|&(_, uses_left)| uses_left > 0);
        let refusal = self.refusals.iter_mut().find(|(refused, _)| !overlap(refused, pages).is_empty());
        refusal.map(|(_, uses_left)| *uses_left -= 1).is_some()
    }

    fn parts(&self, pages: &Range<usize>) -> impl Iterator<Item = Range<usize>> {
        self.areas.iter().map(|area| overlap(area, pages)).filter(|part| !part.is_empty())
    }

    fn knows(&self, pages: &Range<usize>) -> bool {
        self.parts(pages).map(|part| part.len()).sum::<usize>() == pages.len()
    }

    fn probe(&self, pages: &Range<usize>) -> Probe {
        if !self.knows(pages) {
            return Probe::Unwatched;
        }
        let mut probes = self.parts(pages).map(|part| self.watcher.descriptor.probe(&part));
        probes.find(|&probe| probe != Probe::Watched).unwrap_or(Probe::Watched)
    }

    /// Returns whether the log was complete.
    fn catch_up(&mut self, changed: &mut impl FnMut(Range<usize>)) -> bool {
        LOG.read(&mut self.cursor, |change| {
            if change.unmapped {
                cut(&mut self.areas, &change.pages);
            }
            changed(change.pages);
        })
    }

    fn request(&mut self, pages: &Range<usize>) -> bool {
        match self.watcher.watch(pages) {
            Ok(areas) => {
                for area in areas {
                    cut(&mut self.areas, &area);
                    self.areas.push(area);
                }
                self.areas.drain(..self.areas.len().saturating_sub(MOST_AREAS));
                true
            }
            Err(refused) => {
                self.refusals.drain(..self.refusals.len().saturating_sub(MOST_AREAS - 1));
                self.refusals.push((refused, USES_OF_A_REFUSAL));
                false
            }
        }
    }
}

fn cut(areas: &mut Vec<Range<usize>>, hole: &Range<usize>) {
    let sides =
        |area: &Range<usize>| [overlap(area, &(0..hole.start)), overlap(area, &(hole.end..usize::MAX))];
    *areas = areas.iter().flat_map(sides).filter(|side| !side.is_empty()).take(2 * MOST_AREAS).collect();
}
