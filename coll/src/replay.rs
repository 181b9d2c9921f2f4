//! A schedule that stays on boards and within dense buffers, compiled so that repeating it costs little.

use std::ptr::null_mut;
use std::slice;

use weft_datatype::Kernel;
use weft_os::copy::{Stores, copy};

use crate::run::posted_part;
use crate::{Area, Fault, Link, Notice, Schedule, Shared, Span, Step};

/// A schedule with more is not worth keeping ready.
const MOST_SCRATCH_BYTES: usize = 256 << 10;
const MOST_STEPS: usize = 4096;

const INPUT: usize = 0;
const OUTPUT: usize = 1;
const SCRATCH: usize = 2;

#[derive(Clone, Copy, PartialEq, Eq)]
struct Place {
    area: u8,
    offset: usize,
}

#[derive(Clone, Copy)]
enum Source {
    Own(Place),
    Posted(Notice),
}

#[derive(Clone, Copy)]
enum Move {
    Post {
        beat: u32,
        from: Place,
        hole: (u32, u32),
    },
    Copy {
        from: Source,
        into: Place,
    },
    /// `into = left op right`, where `right` is `into` itself unless it is given.
    Reduce {
        left: Source,
        right: Option<Source>,
        into: Place,
        count: usize,
    },
}

pub struct Replay {
    /// Each with its size in bytes.
    moves: Box<[(Move, usize)]>,
    kernel: Option<Kernel>,
    pub shared: Shared,
    scratch: Box<[u8]>,
    areas: [*mut u8; 4],
    next_move: usize,
    fault: Option<Fault>,
}

// SAFETY: whoever starts it vouches for the buffers on whichever thread advances it.
unsafe impl Send for Replay {}

impl Replay {
    /// `None` if the schedule has a step that needs more. The kernel's elements must be dense.
    pub fn of(schedule: &Schedule, kernel: Option<&Kernel>, element_bytes: usize) -> Option<Replay> {
        let shared = schedule.shared().filter(|_| schedule.steps().len() <= MOST_STEPS)?;
        let starts = |area: usize| schedule.scratch_bytes()[..area].iter().sum::<usize>();
        let scratch_bytes =
            Some(starts(schedule.scratch_bytes().len())).filter(|&bytes| bytes <= MOST_SCRATCH_BYTES)?;
        let place = |span: Span| match span.area {
            Area::Input(0) => Some(Place { area: INPUT as u8, offset: span.offset }),
            Area::Output(0) => Some(Place { area: OUTPUT as u8, offset: span.offset }),
            Area::Scratch(area) => {
                Some(Place { area: SCRATCH as u8, offset: starts(area as usize) + span.offset })
            }
            _ => None,
        };
        let mut moves: Vec<(Move, usize)> = Vec::new();
        for &step in schedule.steps() {
            let (left, right) = match step {
                Step::Post { beat, data, hole } => {
                    moves.push((Move::Post { beat, from: place(data)?, hole }, data.bytes));
                    continue;
                }
                Step::Copy { data, into } if data.bytes == into.bytes => {
                    moves.push((
                        Move::Copy { from: Source::Own(place(data)?), into: place(into)? },
                        into.bytes,
                    ));
                    continue;
                }
                Step::Fetch { from, into }
                | Step::Combine { left: from, right: into @ Span { bytes: 0, .. } } => {
                    moves.push((Move::Copy { from: Source::Posted(from), into: place(into)? }, into.bytes));
                    continue;
                }
                Step::Reduce { left, right } => (Source::Own(place(left)?), right),
                Step::Combine { left, right } => (Source::Posted(left), right),
                _ => return None,
            };
            let (into, count) = (place(right)?, kernel.map(|_| right.bytes / element_bytes)?);
            // What was copied only to be combined at once is combined from where it lies.
            let copied = match moves.last() {
                Some(&(Move::Copy { from, into: copy }, bytes)) if (copy, bytes) == (into, right.bytes) => {
                    Some(from)
                }
                _ => None,
            };
            moves.truncate(moves.len() - usize::from(copied.is_some()));
            moves.push((Move::Reduce { left, right: copied, into, count }, right.bytes));
        }
        moves.retain(|&(step, bytes)| bytes > 0 || !matches!(step, Move::Copy { from: Source::Own(_), .. }));
        let (moves, kernel, scratch) = (moves.into(), kernel.cloned(), vec![0; scratch_bytes].into());
        Some(Replay { moves, kernel, shared, scratch, areas: [null_mut(); 4], next_move: 0, fault: None })
    }

    #[inline(always)]
    pub fn start(&mut self, input: *mut u8, output: *mut u8) {
        (self.areas[INPUT], self.areas[OUTPUT], self.areas[SCRATCH]) =
            (input, output, self.scratch.as_mut_ptr());
        self.next_move = 0;
    }

    #[inline(always)]
    fn address(&self, place: Place) -> *mut u8 {
        self.areas[usize::from(place.area) % 4].wrapping_add(place.offset)
    }

    /// Where a source's bytes are, or `None` if they have not come. After a fault they may be nowhere.
    #[inline(always)]
    fn locate(&mut self, source: Source, bytes: usize, link: &mut impl Link) -> Option<*const u8> {
        Some(match source {
            Source::Own(place) => self.address(place),
            Source::Posted(notice) => {
                let found = link.find(notice.member, notice.beat)?;
                posted_part(found, notice, bytes, self.shared.bytes, &mut self.fault)
                    .map_or(std::ptr::null(), <[u8]>::as_ptr)
            }
        })
    }

    /// Goes on until it has to wait, and returns whether it is done. Like [`crate::Run`], it goes on after a fault.
    ///
    /// # Safety
    /// It was started with buffers of the sizes that the schedule was planned for, which are apart or the same.
    #[inline(always)]
    pub unsafe fn advance(&mut self, link: &mut impl Link) -> bool {
        while let Some(&(step, bytes)) = self.moves.get(self.next_move) {
            // SAFETY: as the caller promises.
            if unsafe { self.perform(step, bytes, link) }.is_none() {
                return false;
            }
            self.next_move += 1;
        }
        true
    }

    /// # Safety
    /// As for [`Replay::advance`].
    #[inline(always)]
    unsafe fn perform(&mut self, step: Move, bytes: usize, link: &mut impl Link) -> Option<()> {
        let last_read = match step {
            Move::Post { beat, from, hole } => {
                let (is_sound, from) =
                    (self.fault.is_none() || usize::from(from.area) == INPUT, self.address(from));
                let (before, after, stores) = (hole.0 as usize, hole.1 as usize, link.stores());
                // SAFETY: the place has these bytes, and the hole lies within them.
                let fill = |room: &mut [u8]| unsafe {
                    transfer(from, room.as_mut_ptr(), before, stores);
                    transfer(from.wrapping_add(after), room.as_mut_ptr().add(after), bytes - after, stores);
                };
                return link.post(beat, bytes, is_sound, fill).then_some(());
            }
            Move::Copy { from, into } => {
                let start = self.locate(from, bytes, link)?;
                if !start.is_null() {
                    // SAFETY: both have these bytes.
                    unsafe { transfer(start, self.address(into), bytes, Stores::Cached) };
                }
                from
            }
            Move::Reduce { left, right, into, count } => {
                let copied = match right {
                    Some(right) => Some(self.locate(right, bytes, link)?),
                    None => None,
                };
                let operand = self.locate(left, bytes, link)?;
                if let (None, Some(kernel)) = (&self.fault, &self.kernel) {
                    // SAFETY: all three hold `count` elements, and a schedule never reduces a span with itself.
                    unsafe {
                        match copied {
                            Some(right) => kernel.apply_into(operand, right, self.address(into), count),
                            None => kernel.apply(operand, self.address(into), count),
                        }
                    }
                }
                right.filter(|_| matches!(left, Source::Own(_))).unwrap_or(left)
            }
        };
        if let Source::Posted(Notice { beat, next_beat, .. }) = last_read
            && next_beat > beat
        {
            link.pass(next_beat);
        }
        Some(())
    }

    /// How the last run went.
    #[inline(always)]
    pub fn outcome(&mut self) -> Result<(), Fault> {
        if self.fault.is_none() { Ok(()) } else { self.fault.take().map_or(Ok(()), Err) }
    }
}

/// # Safety
/// Unless there are no bytes, both addresses must have them, apart.
#[inline(always)]
unsafe fn transfer(from: *const u8, into: *mut u8, bytes: usize, stores: Stores) {
    // SAFETY: as the caller promises.
    unsafe {
        match bytes {
            0 => {}
            8 => into.copy_from(from, 8),
            _ => copy(slice::from_raw_parts_mut(into, bytes), slice::from_raw_parts(from, bytes), stores),
        }
    }
}
