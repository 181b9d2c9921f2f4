//! Symbolic memory: ranges of addresses, each with the expression that it holds.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use weft_coll::{Area, Span};

use crate::call::mix;

/// An address is a kind of area, the area's number, and an offset in so many bits.
const OFFSET_BITS: u32 = 40;
const KIND_SHIFT: u32 = 62;

pub fn address(span: Span) -> usize {
    let (kind, number) = match span.area {
        Area::Input(number) => (0, number),
        Area::Output(number) => (1, number),
        Area::Scratch(number) => (2, number),
    };
    (kind << KIND_SHIFT | (number as usize) << OFFSET_BITS) + span.offset
}

pub fn offset_of(address: usize) -> usize {
    address % (1 << OFFSET_BITS)
}

pub fn post_address(beat: u32) -> usize {
    3 << KIND_SHIFT | (beat as usize) << OFFSET_BITS
}

/// An expression over processes' data, hashed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Term {
    /// Tells any two shapes or orders apart.
    pub tree: u64,
    /// Depends only on how often each process occurs.
    pub bag: u64,
    first: u32,
    /// `u32::MAX` unless the operands are neighbouring processes, in order.
    last: u32,
}

impl Term {
    pub fn leaf(process: u32) -> Term {
        let hash = mix(process.into());
        Term { tree: hash, bag: hash, first: process, last: process }
    }

    pub fn join(self, right: Term) -> Term {
        let follows = self.last.checked_add(1) == Some(right.first);
        Term {
            tree: mix(mix(self.tree) ^ right.tree),
            bag: self.bag.wrapping_add(right.bag),
            first: self.first,
            last: if follows { right.last } else { u32::MAX },
        }
    }

    pub fn is_in_order(self) -> bool {
        self.last != u32::MAX
    }
}

/// Bytes that are all made alike, from those that the term's processes had at `origin` and after.
#[derive(Clone, Copy, Debug)]
pub struct Stretch {
    pub bytes: usize,
    pub origin: usize,
    pub term: Term,
}

impl Stretch {
    fn part(self, offset: usize, bytes: usize) -> Stretch {
        Stretch { bytes, origin: self.origin + offset, term: self.term }
    }
}

/// Appends, and merges what continues the last stretch.
fn append(data: &mut Vec<Stretch>, next: Stretch) {
    match data.last_mut() {
        Some(last) if last.term == next.term && last.origin + last.bytes == next.origin => {
            last.bytes += next.bytes
        }
        _ => data.push(next),
    }
}

/// `left op right`, for data of one length.
pub fn reduce(left: &[Stretch], right: &[Stretch], element_bytes: usize) -> Result<Vec<Stretch>, String> {
    let (mut sum, mut rights, mut used) = (Vec::new(), right, 0);
    for &(mut left) in left {
        while left.bytes > 0 {
            let right = rights[0].part(used, left.bytes.min(rights[0].bytes - used));
            if offset_of(left.origin) != offset_of(right.origin) {
                return Err("combines different elements".into());
            }
            if !offset_of(right.origin).is_multiple_of(element_bytes) {
                return Err("cuts an element".into());
            }
            append(&mut sum, Stretch { term: left.term.join(right.term), ..right });
            (left, used) = (left.part(right.bytes, left.bytes - right.bytes), used + right.bytes);
            if used == rights[0].bytes {
                (rights, used) = (&rights[1..], 0);
            }
        }
    }
    Ok(sum)
}

/// What is left of one write.
#[derive(Clone)]
enum Written {
    One(Stretch),
    /// Each stretch has the address that it ends at.
    Many(Rc<[(usize, Stretch)]>),
}

/// By the address that each write is seen from, with the one that it is seen up to.
#[derive(Default)]
pub struct Store(BTreeMap<usize, (usize, Written)>);

impl Store {
    /// `None` if a byte has never been written.
    pub fn read(&self, Range { mut start, end }: Range<usize>) -> Option<Vec<Stretch>> {
        let mut data = Vec::new();
        while start < end {
            let (at, (until, written)) = self.0.range(..=start).next_back().filter(|(_, it)| it.0 > start)?;
            let stretches = match written {
                Written::One(stretch) => &[(at + stretch.bytes, *stretch)],
                Written::Many(all) => &all[all.partition_point(|&(after, _)| after <= start)..],
            };
            for &(after, stretch) in stretches {
                let bytes = after.min(*until).min(end) - start;
                if bytes == 0 {
                    break;
                }
                append(&mut data, stretch.part(stretch.bytes - (after - start), bytes));
                start += bytes;
            }
        }
        Some(data)
    }

    pub fn write(&mut self, start: usize, data: &[Stretch]) {
        let mut end = start;
        let mut place = |&stretch: &Stretch| {
            end += stretch.bytes;
            (end, stretch)
        };
        let written = match data {
            [one] => Written::One(place(one).1),
            _ => Written::Many(data.iter().map(place).collect()),
        };
        if start == end {
            return;
        }
        while let Some((&at, (until, old))) =
            self.0.range_mut(..end).next_back().filter(|(_, it)| it.0 > start)
        {
            let rest = (*until > end).then(|| match old {
                Written::One(stretch) => (*until, Written::One(stretch.part(end - at, *until - end))),
                Written::Many(_) => (*until, old.clone()),
            });
            if at < start {
                *until = start;
            } else {
                self.0.remove(&at);
            }
            self.0.extend(rest.map(|rest| (end, rest)));
        }
        self.0.insert(start, (end, written));
    }
}
