//! Memory for the program that is ready for RDMA, and that the other processes of its host can map.
//!
//! Both take system calls, so blocks are carved out of chunks. The books are kept outside the chunks,
//! where neither a stray write nor a forked child can spoil them.

use std::alloc::Layout;
use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::ptr::NonNull;

use range_alloc::RangeAllocator;
use rustc_hash::FxHashMap;
use weft_os::pages::Pages;

use crate::Fabric;

/// A device pins the whole of a chunk, so they are modest.
const LEAST_CHUNK_BYTES: usize = 4 << 20;

/// Empty chunks are kept up to this size in all, for programs that allocate and free in a loop.
const SPARE_BYTES: usize = 64 << 20;

/// A buffer that starts on a cache line is copied fastest.
const LEAST_ALIGNMENT: usize = 64;

/// It is apart from the fabric because its blocks stay valid when that closes.
#[derive(Default)]
pub struct Heap {
    /// By address.
    chunks: BTreeMap<usize, Chunk>,
    /// The size of each block, by address.
    blocks: FxHashMap<usize, usize>,
    /// The chunk that served last, which is tried first.
    recent: usize,
    /// The empty chunks, oldest first.
    spares: VecDeque<Range<usize>>,
}

struct Chunk {
    pages: Pages,
    room: RangeAllocator<usize>,
}

impl Heap {
    /// `None` if the system has not that much memory. A block of no bytes has its own address too.
    pub fn allocate(&mut self, fabric: &mut Fabric, layout: Layout) -> Option<NonNull<u8>> {
        let bytes = layout.size().max(1).next_multiple_of(LEAST_ALIGNMENT);
        let alignment = layout.align().max(LEAST_ALIGNMENT);
        let chunk_bytes = bytes.max(LEAST_CHUNK_BYTES);
        let carve = |chunk: &mut Chunk| {
            // A block must not keep a far larger chunk from going back to the system.
            (chunk_bytes..=chunk_bytes.saturating_mul(2))
                .contains(&chunk.pages.addresses().len())
                .then_some(())?;
            let block = chunk.room.allocate_range_aligned(bytes, alignment).ok()?;
            Some((chunk.pages.addresses().start, block.start))
        };
        // No address space is that large, and `carve` would overflow.
        bytes.max(alignment).checked_mul(2)?;
        let carved = self.chunks.get_mut(&self.recent).and_then(carve);
        let (chunk, block) = (carved.or_else(|| self.chunks.values_mut().find_map(carve)))
            .or_else(|| carve(self.add_chunk(fabric, chunk_bytes, alignment)?))?;
        self.recent = chunk;
        self.spares.retain(|spare| spare.start != chunk);
        self.blocks.insert(block, bytes);
        NonNull::new(block as *mut u8)
    }

    /// False if no block starts there.
    pub fn free(&mut self, fabric: &mut Fabric, block: *mut u8) -> bool {
        let Some((block, bytes)) = self.blocks.remove_entry(&(block as usize)) else { return false };
        let (_, chunk) = self.chunks.range_mut(..=block).next_back().expect("every block lies in a chunk");
        chunk.room.free_range(block..block + bytes);
        if chunk.room.is_empty() {
            match chunk.pages.addresses() {
                huge if huge.len() > SPARE_BYTES => self.remove_chunk(fabric, huge),
                spare => self.spares.push_back(spare),
            }
            self.trim_spares(fabric, SPARE_BYTES);
        }
        true
    }

    /// For before the fabric closes, as a chunk keeps the host's whole memory file alive.
    pub fn release_spares(&mut self, fabric: &mut Fabric) {
        self.trim_spares(fabric, 0);
    }

    fn add_chunk(&mut self, fabric: &mut Fabric, bytes: usize, alignment: usize) -> Option<&mut Chunk> {
        let private = || Pages::private(bytes, alignment).ok();
        let mut pages = private().or_else(|| {
            self.trim_spares(fabric, 0);
            private()
        })?;
        let mut is_shared = false;
        if !fabric.shm.is_forked() {
            pages = fabric.shm.share(pages).inspect(|_| is_shared = true).or_else(private)?;
        }
        let addresses = pages.addresses();
        fabric.adopt(addresses.clone(), is_shared);
        Some(
            self.chunks
                .entry(addresses.start)
                .or_insert(Chunk { pages, room: RangeAllocator::new(addresses) }),
        )
    }

    fn trim_spares(&mut self, fabric: &mut Fabric, most_bytes: usize) {
        while self.spares.iter().map(Range::len).sum::<usize>() > most_bytes
            && let Some(oldest) = self.spares.pop_front()
        {
            self.remove_chunk(fabric, oldest);
        }
    }

    fn remove_chunk(&mut self, fabric: &mut Fabric, addresses: Range<usize>) {
        // A child's exit handlers may free what its parent still uses.
        if !fabric.shm.is_forked() {
            fabric.disown(addresses.clone());
            fabric.shm.unshare(addresses.clone());
        }
        self.chunks.remove(&addresses.start);
    }
}
