//! Tables of objects named by small integers. A stale key finds nothing.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::marker::PhantomData;
use std::mem::MaybeUninit;

const INDEX_BITS: u32 = 23;
const INDEX_MASK: u32 = (1 << INDEX_BITS) - 1;

/// With four bits for its kind, a key fits the `int` handles of Fortran and MPICH.
pub const KEY_BITS: u32 = 27;

/// Names an entry of a [`Slab`]: its index, and how often that index has been reused.
/// `Kind` only keeps keys of different tables apart. Index 0 is never used.
#[repr(transparent)]
pub struct Key<Kind>(u32, PhantomData<fn() -> Kind>);

impl<Kind> Key<Kind> {
    pub const NULL: Self = Self::predefined(0);

    /// The key of the `index`th entry of a new table, counting from 1.
    pub const fn predefined(index: u32) -> Self {
        Key(index, PhantomData)
    }

    #[inline(always)]
    pub const fn from_bits(bits: u32) -> Self {
        Key(bits, PhantomData)
    }

    #[inline(always)]
    pub const fn to_bits(self) -> u32 {
        self.0
    }

    #[inline(always)]
    pub const fn index(self) -> usize {
        (self.0 & INDEX_MASK) as usize
    }

    #[inline(always)]
    pub const fn is_null(self) -> bool {
        self.0 == 0
    }

    /// The key that the same index gets next.
    #[inline(always)]
    pub(crate) const fn successor(self) -> Self {
        Key::from_bits((self.0 + (1 << INDEX_BITS)) & ((1 << KEY_BITS) - 1))
    }
}

impl<Kind> Default for Key<Kind> {
    fn default() -> Self {
        Key::NULL
    }
}

impl<Kind> Clone for Key<Kind> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<Kind> Copy for Key<Kind> {}

impl<Kind> PartialEq for Key<Kind> {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<Kind> Eq for Key<Kind> {}

impl<Kind> Hash for Key<Kind> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

impl<Kind> fmt::Debug for Key<Kind> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}

#[derive(Debug, thiserror::Error, PartialEq, Eq)]
#[error("{INDEX_MASK} objects of this kind exist already; free those that are no longer needed")]
pub struct SlabFull;

const RESERVED: u32 = u32::MAX;

struct Slot<Kind, T> {
    /// The key of its value. While there is none, the next one's key with the index's low bit
    /// flipped, which no key that leads here can equal. So one comparison checks a key.
    key: Key<Kind>,
    /// The next vacant index while this one is vacant, with 0 at the end; or [`RESERVED`].
    next_vacant: u32,
    value: MaybeUninit<T>,
}

impl<Kind, T> Slot<Kind, T> {
    fn vacant(index: u32, next_vacant: u32) -> Self {
        Slot { key: Key::predefined(index ^ 1), next_vacant, value: MaybeUninit::uninit() }
    }

    #[inline(always)]
    fn fill(&mut self, value: T) -> Key<Kind> {
        self.value.write(value);
        self.key.0 ^= 1;
        self.key
    }
}

pub struct Slab<Kind, T> {
    slots: Vec<Slot<Kind, T>>,
    first_vacant: u32,
}

impl<Kind, T> Default for Slab<Kind, T> {
    fn default() -> Self {
        Slab::reserving(0)
    }
}

impl<Kind, T> Slab<Kind, T> {
    /// A table whose first `predefined` keys are filled only by [`Slab::define`].
    pub fn reserving(predefined: u32) -> Self {
        Slab { slots: (0..=predefined).map(|index| Slot::vacant(index, RESERVED)).collect(), first_vacant: 0 }
    }

    /// Fills a reserved key, also after it has been removed.
    pub fn define(&mut self, key: Key<Kind>, value: T) {
        assert!(
            self.slots[key.index()].next_vacant == RESERVED && key.0 <= INDEX_MASK,
            "the key must be reserved"
        );
        self.discard(key);
        self.slots[key.index()].fill(value);
    }

    /// Whether the next insertion needs no allocation.
    #[inline(always)]
    pub fn has_room(&self) -> bool {
        self.first_vacant != 0
    }

    /// Makes sure that the next insertion succeeds.
    #[inline(always)]
    pub fn reserve(&mut self) -> Result<(), SlabFull> {
        if self.first_vacant == 0 { self.grow() } else { Ok(()) }
    }

    #[inline(always)]
    pub fn insert(&mut self, value: T) -> Result<Key<Kind>, SlabFull> {
        self.insert_with(|| value)
    }

    /// Makes the value only once there is room, so that it can be built in place.
    #[inline(always)]
    pub fn insert_with(&mut self, make: impl FnOnce() -> T) -> Result<Key<Kind>, SlabFull> {
        self.reserve()?;
        let slot = &mut self.slots[self.first_vacant as usize];
        self.first_vacant = slot.next_vacant;
        Ok(slot.fill(make()))
    }

    #[cold]
    fn grow(&mut self) -> Result<(), SlabFull> {
        let index = self.slots.len() as u32;
        if index > INDEX_MASK {
            return Err(SlabFull);
        }
        self.slots.push(Slot::vacant(index, 0));
        self.first_vacant = index;
        Ok(())
    }

    #[inline(always)]
    pub fn get(&self, key: Key<Kind>) -> Option<&T> {
        let slot = self.slots.get(key.index()).filter(|slot| slot.key == key)?;
        // SAFETY: a slot has a key that leads to it only while it has a value.
        Some(unsafe { slot.value.assume_init_ref() })
    }

    #[inline(always)]
    pub fn get_mut(&mut self, key: Key<Kind>) -> Option<&mut T> {
        let slot = self.slots.get_mut(key.index()).filter(|slot| slot.key == key)?;
        // SAFETY: as for `get`.
        Some(unsafe { slot.value.assume_init_mut() })
    }

    /// The caller must move or drop the value, which is initialised.
    #[inline(always)]
    fn vacate(&mut self, key: Key<Kind>) -> Option<&mut MaybeUninit<T>> {
        let slot = self.slots.get_mut(key.index()).filter(|slot| slot.key == key)?;
        if slot.next_vacant != RESERVED {
            slot.key = key.successor();
            slot.next_vacant = std::mem::replace(&mut self.first_vacant, key.index() as u32);
        }
        slot.key.0 ^= 1;
        Some(&mut slot.value)
    }

    #[inline(always)]
    pub fn remove(&mut self, key: Key<Kind>) -> Option<T> {
        // SAFETY: the slot had a value, and now counts as vacant.
        self.vacate(key).map(|value| unsafe { value.assume_init_read() })
    }

    /// As [`Slab::remove`], without moving the value.
    #[inline(always)]
    pub fn discard(&mut self, key: Key<Kind>) {
        if let Some(value) = self.vacate(key) {
            // SAFETY: as for `remove`.
            unsafe { value.assume_init_drop() }
        }
    }

    /// Removes all but the reserved entries. Unlike in a new table, the old keys then find nothing.
    pub fn clear(&mut self) {
        for index in 0..self.slots.len() {
            let Slot { key, next_vacant, .. } = self.slots[index];
            if key.index() == index && next_vacant != RESERVED {
                self.discard(key);
            }
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (Key<Kind>, &T)> {
        let live = self.slots.iter().enumerate().filter(|(index, slot)| slot.key.index() == *index);
        live.map(|(_, slot)| (slot.key, &self[slot.key]))
    }
}

impl<Kind, T> Drop for Slab<Kind, T> {
    fn drop(&mut self) {
        (0..self.slots.len()).for_each(|index| self.discard(self.slots[index].key));
    }
}

/// For keys that the caller holds on to, and so knows to be live.
impl<Kind, T> std::ops::Index<Key<Kind>> for Slab<Kind, T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, key: Key<Kind>) -> &T {
        self.get(key).expect("the key is live")
    }
}

impl<Kind, T> std::ops::IndexMut<Key<Kind>> for Slab<Kind, T> {
    #[inline(always)]
    fn index_mut(&mut self, key: Key<Kind>) -> &mut T {
        self.get_mut(key).expect("the key is live")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stale_key_misses_the_entry_that_reuses_its_index() {
        let mut slab = Slab::<(), _>::default();
        let old = slab.insert("old").unwrap();
        assert_eq!(slab.remove(old), Some("old"));
        let new = slab.insert("new").unwrap();
        assert_eq!(new.index(), old.index());
        assert_eq!((slab.get(old), slab.get(new), slab.get(Key::NULL)), (None, Some(&"new"), None));
        assert_eq!(slab.remove(old), None);
    }

    #[test]
    fn a_reserved_key_is_never_handed_out() {
        let (mut slab, world) = (Slab::<(), _>::reserving(1), Key::predefined(1));
        slab.define(world, 1);
        assert_eq!(slab.remove(world), Some(1));
        assert_eq!(slab.insert(2).unwrap().index(), 2);
        slab.define(world, 3);
        assert_eq!(slab.get(world), Some(&3));
    }
}
