//! Chunks of the program's memory that lie in the host's memory file, past the regions.
//!
//! The owner lists each in its region, and a peer maps it on first use. No offset in the file is ever
//! used twice, and a peer consults the list at every use, so it cannot take an old chunk for a new one.

use std::ops::Range;
use std::ptr::NonNull;

use rustc_hash::FxHashMap;
use weft_os::mapping::{self, Mapping};
use weft_os::pages::Pages;
use weft_os::sync::Ordering::{Acquire, Relaxed, Release};
use weft_os::sync::{AtomicU32, AtomicU64};

use super::Shm;
use super::direct::Reach;

const SLOTS: usize = 1024;

/// The kernel allows a process 65,530 mappings by default, and most are the program's to use.
const MOST_VIEWS: usize = 8192;

#[repr(C)]
pub struct Directory {
    /// The slots from here on have never held a chunk.
    used: AtomicU32,
    /// In the host's first region only: how much of the file all chunks have ever taken.
    taken_bytes: AtomicU64,
    slots: [Slot; SLOTS],
}

#[repr(C)]
struct Slot {
    /// Written last, and 0 while the slot is free.
    offset: AtomicU64,
    address: AtomicU64,
    bytes: AtomicU64,
}

#[derive(Clone, Copy)]
struct Listing {
    offset: u64,
    address: u64,
    bytes: u64,
}

impl Slot {
    fn read(&self) -> Option<Listing> {
        let offset = self.offset.load(Acquire);
        let listing =
            Listing { offset, address: self.address.load(Acquire), bytes: self.bytes.load(Acquire) };
        // Otherwise the owner changed the slot meanwhile, so it is not a chunk that anybody was offered.
        (offset != 0 && self.offset.load(Relaxed) == offset).then_some(listing)
    }
}

impl Directory {
    /// The chunk that holds all of `bytes` at the owner's `address`.
    fn find(&self, address: u64, bytes: usize) -> Option<(&Slot, Listing)> {
        let end = address.checked_add(bytes as u64)?;
        let slots = self.slots.iter().take(self.used.load(Acquire) as usize);
        slots
            .filter_map(|slot| Some((slot, slot.read()?)))
            .find(|(_, chunk)| chunk.address <= address && end - chunk.address <= chunk.bytes)
    }
}

/// The peers' chunks that this process has mapped, by offset.
#[derive(Default)]
pub struct Views(FxHashMap<u64, (&'static Slot, Mapping)>);

impl Shm {
    /// Whether this is a child of the process that joined, and so must leave the job's memory alone.
    pub fn is_forked(&self) -> bool {
        self.own.nameplate.pid.load(Relaxed) != std::process::id()
    }

    /// Swaps new private pages for ones that peers can map. `None` if there are no peers, or a limit forbids it.
    pub fn share(&mut self, pages: Pages) -> Option<Pages> {
        let directory = &self.own.directory;
        let free = directory.slots.iter().position(|slot| slot.offset.load(Relaxed) == 0);
        let index = free.filter(|_| self.most_links() > 1)?;
        let (address, bytes) = (pages.addresses().start as u64, pages.addresses().len() as u64);
        let taken_bytes = &self.segment.region(0).directory.taken_bytes;
        let taken = taken_bytes.fetch_update(Relaxed, Relaxed, |taken| taken.checked_add(bytes)).ok()?;
        let offset = taken.checked_add(self.segment.bytes() as u64)?;
        let pages = pages.into_shared(self.segment.file(), offset).ok()?;
        let slot = &directory.slots[index];
        slot.address.store(address, Release);
        slot.bytes.store(bytes, Release);
        slot.offset.store(offset, Release);
        directory.used.fetch_max(index as u32 + 1, Release);
        Some(pages)
    }

    /// Takes pages off the list if they are shared, and gives their memory back to the system.
    pub fn unshare(&mut self, addresses: Range<usize>) {
        if let Some((slot, chunk)) = self.own.directory.find(addresses.start as u64, addresses.len()) {
            slot.offset.store(0, Release);
            mapping::discard(self.segment.file(), chunk.offset, chunk.bytes);
        }
    }

    /// Where `bytes` at the peer's `address` are in this process, if they lie in one of its chunks.
    /// The answer holds for as long as the peer keeps them allocated.
    pub fn locate(&mut self, link: u32, address: u64, bytes: usize) -> Option<NonNull<u8>> {
        if self.links[link as usize].reach == Reach::Itself {
            return NonNull::new(address as *mut u8);
        }
        let (slot, chunk) = self.links[link as usize].region.directory.find(address, bytes)?;
        let views = &mut self.views.0;
        if !views.contains_key(&chunk.offset) {
            views.retain(|&offset, (slot, _)| slot.offset.load(Relaxed) == offset);
            // What a limit leaves of the address space is for the program's own data.
            if views.len() >= MOST_VIEWS || mapping::is_address_space_limited() {
                return None;
            }
            let view = Mapping::of_part(self.segment.file(), chunk.offset, chunk.bytes as usize).ok()?;
            views.insert(chunk.offset, (slot, view));
        }
        // SAFETY: the view is of the whole chunk, which holds the address.
        Some(unsafe { views[&chunk.offset].1.base().add((address - chunk.address) as usize) })
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;
    use crate::shm::Options;

    /// Two ends without cross-process copy. Link 0 of the second leads to the first.
    fn owner_and_peer() -> [Shm; 2] {
        let file = mapping::memory_file("test").unwrap();
        let options = Options { lanes: 0, cross_copy: false };
        let mut ends = [0, 1].map(|index| Shm::join(file.try_clone().unwrap(), 2, index, options).unwrap());
        ends[1].link(0);
        ends
    }

    fn share_page(owner: &mut Shm) -> Option<Pages> {
        owner.share(Pages::private(1, 1).unwrap())
    }

    #[test]
    fn a_peer_writes_within_a_chunk_and_not_past_it() {
        let [mut owner, mut peer] = owner_and_peer();
        let pages = share_page(&mut owner).unwrap();
        let last = pages.addresses().end as u64 - 4;
        // SAFETY: the source has five bytes, and the last four of the page are mapped.
        unsafe {
            assert!(!peer.put(0, last, b"wrong".as_ptr(), 5));
            assert!(peer.put(0, last, b"fits".as_ptr(), 4));
            assert_eq!(&*(last as *const [u8; 4]), b"fits");
        }
    }

    #[test]
    fn views_of_freed_chunks_do_not_pile_up() {
        let [mut owner, mut peer] = owner_and_peer();
        for _ in 0..3 {
            let pages = share_page(&mut owner).unwrap();
            let address = pages.addresses().start as u64;
            assert!(peer.locate(0, address, 1).is_some());
            assert_eq!(peer.views.0.len(), 1);
            owner.unshare(pages.addresses());
            assert_eq!(peer.locate(0, address, 1), None);
        }
    }

    #[test]
    fn a_full_directory_shares_nothing_until_a_slot_is_free() {
        let [mut owner, _] = owner_and_peer();
        let all: Vec<_> = std::iter::from_fn(|| share_page(&mut owner)).collect();
        assert_eq!(all.len(), SLOTS);
        owner.unshare(all[7].addresses());
        assert!(share_page(&mut owner).is_some());
    }
}
