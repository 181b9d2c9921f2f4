//! The latest changes to watched memory. Writing takes no lock and allocates nothing.

use std::ops::Range;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU64, AtomicUsize};

const SLOTS: usize = 1024;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub pages: Range<usize>,
    /// If not, the pages are gone but the mapping stays.
    pub unmapped: bool,
}

const EVERYTHING: Change = Change { pages: 0..usize::MAX, unmapped: true };

pub struct Log {
    /// The start, whose lowest bit says `unmapped`, and the end.
    slots: [[AtomicUsize; 2]; SLOTS],
    length: AtomicU64,
    writers: AtomicUsize,
}

impl Log {
    pub const fn new() -> Log {
        Log {
            slots: [const { [AtomicUsize::new(0), AtomicUsize::new(0)] }; SLOTS],
            length: AtomicU64::new(0),
            writers: AtomicUsize::new(0),
        }
    }

    pub fn length(&self) -> u64 {
        self.length.load(SeqCst)
    }

    /// The log counts as incomplete from before `learn` runs, since that may let the change's thread go on.
    pub fn append(&self, learn: impl FnOnce() -> Option<Change>) {
        self.writers.fetch_add(1, SeqCst);
        if let Some(Change { pages, unmapped }) = learn() {
            let [start, end] = &self.slots[self.length.fetch_add(1, SeqCst) as usize % SLOTS];
            start.store(pages.start | usize::from(unmapped), SeqCst);
            end.store(pages.end, SeqCst);
        }
        self.writers.fetch_sub(1, SeqCst);
    }

    /// Hands over the changes from `cursor` on. False if there may be others, which were learnt before
    /// this call and are not yet written.
    pub fn read(&self, cursor: &mut u64, mut handle: impl FnMut(Change)) -> bool {
        let length = self.length();
        if self.writers.load(SeqCst) != 0 {
            return false;
        }
        while *cursor < length {
            let [start, end] = self.slots[*cursor as usize % SLOTS].each_ref().map(|word| word.load(SeqCst));
            let overwritten = self.length() - *cursor > SLOTS as u64;
            *cursor = if overwritten { length } else { *cursor + 1 };
            handle(if overwritten {
                EVERYTHING
            } else {
                Change { pages: start & !1..end, unmapped: start & 1 == 1 }
            });
        }
        self.length() == length
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn nth(nth: usize) -> Change {
        Change { pages: nth << 12..(nth + 1) << 12, unmapped: nth.is_multiple_of(2) }
    }

    #[test]
    fn a_reader_that_falls_behind_hears_that_everything_changed() {
        let (log, mut cursor) = (Log::new(), 0);
        for (count, expected) in [(SLOTS, (0..SLOTS).map(nth).collect()), (SLOTS + 1, vec![EVERYTHING])] {
            (0..count).for_each(|at| log.append(|| Some(nth(at))));
            let mut heard = Vec::new();
            assert!(log.read(&mut cursor, |change| heard.push(change)));
            assert_eq!(heard, expected);
        }
    }

    #[test]
    fn the_log_is_incomplete_while_a_change_is_being_learnt() {
        let log = Log::new();
        log.append(|| {
            assert!(!log.read(&mut 0, drop));
            Some(nth(1))
        });
        assert!(log.read(&mut 0, drop));
    }
}
