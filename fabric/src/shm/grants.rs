//! Which pairs have a lane: how one is offered, and taken back when it lies idle.
//!
//! Both sides act alike, so notices may cross. Each offers one of its halves, and the lane opens
//! when both have. To close, each says `Stop` (it writes no more) and, on hearing that, `Gone` (it
//! reads no more). A half is reused only after the peer's `Gone`.

use super::Shm;
use super::direct::Reach;
use super::segment::Lane;

/// Inbox frames from a peer before it is first offered a lane, and between later attempts.
const FIRST_ATTEMPT: u32 = 8;
const LATER_ATTEMPTS: u32 = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Notice {
    Offer { half: u8 },
    Decline,
    Stop,
    Gone,
}

impl Notice {
    fn to_bits(self) -> u32 {
        match self {
            Notice::Decline => 1,
            Notice::Stop => 2,
            Notice::Gone => 3,
            Notice::Offer { half } => 4 + u32::from(half),
        }
    }

    pub fn from_bits(bits: u32) -> Option<Notice> {
        match bits {
            0 => None,
            1 => Some(Notice::Decline),
            2 => Some(Notice::Stop),
            3 => Some(Notice::Gone),
            _ => Some(Notice::Offer { half: (bits - 4) as u8 }),
        }
    }
}

pub struct Grant {
    /// Our half, from our offer until the peer declines or is gone.
    half: Option<u8>,
    frames_until_attempt: u32,
    /// The inbox clock at the last attempt.
    attempted_at: u64,
    /// The link's frame counts when they were last seen to change, and the inbox clock then.
    seen: (u16, u16),
    seen_at: u64,
}

impl Default for Grant {
    fn default() -> Grant {
        Grant { half: None, frames_until_attempt: FIRST_ATTEMPT, attempted_at: 0, seen: (0, 0), seen_at: 0 }
    }
}

impl Shm {
    /// Counts a frame that came through the inbox, and offers a lane to a peer that sends many.
    pub(super) fn warm(&mut self, index: u32) {
        let link = &mut self.links[index as usize];
        if link.grant.half.is_some() || link.reach == Reach::Itself {
            return;
        }
        link.grant.frames_until_attempt -= 1;
        if link.grant.frames_until_attempt == 0 {
            link.grant.frames_until_attempt = LATER_ATTEMPTS;
            self.offer(index);
        }
    }

    /// Never queued: the lane may be written as soon as both offers are out.
    fn offer(&mut self, index: u32) -> Option<u8> {
        let Some(&half) = self.spare_halves.last() else {
            self.close_idlest_for(index);
            return None;
        };
        self.own.halves[usize::from(half)].clear();
        if !self.notices.is_empty() || !self.post(index, Notice::Offer { half }) {
            return None;
        }
        self.links[index as usize].grant.half = self.spare_halves.pop();
        Some(half)
    }

    /// Closes a lane that has carried nothing since `newcomer` last asked for one.
    fn close_idlest_for(&mut self, newcomer: u32) {
        let now = self.inbox_frames;
        let since = std::mem::replace(&mut self.links[newcomer as usize].grant.attempted_at, now);
        let idle = self.polled.iter().filter_map(|&index| {
            let link = &mut self.links[index as usize];
            if link.grant.seen != (link.sent, link.received) {
                (link.grant.seen, link.grant.seen_at) = ((link.sent, link.received), now);
            }
            (link.writable && link.grant.seen_at <= since).then_some((link.grant.seen_at, index))
        });
        if let Some((_, index)) = idle.min() {
            self.stop_writing(index);
        }
    }

    fn stop_writing(&mut self, index: u32) {
        if std::mem::take(&mut self.links[index as usize].writable) {
            self.notices.push_back((index, Notice::Stop));
        }
    }

    pub(super) fn heed(&mut self, index: u32, notice: Notice) {
        match notice {
            Notice::Offer { half: theirs } => {
                match self.links[index as usize].grant.half.or_else(|| self.offer(index)) {
                    Some(ours) => self.open(index, ours, theirs),
                    None => self.notices.push_back((index, Notice::Decline)),
                }
            }
            Notice::Stop => {
                self.stop_writing(index);
                self.links[index as usize].lane = None;
                self.polled.retain(|&polled| polled != index);
                self.notices.push_back((index, Notice::Gone));
            }
            Notice::Decline | Notice::Gone => {
                self.spare_halves.extend(self.links[index as usize].grant.half.take())
            }
        }
    }

    fn open(&mut self, index: u32, ours: u8, theirs: u8) {
        let link = &mut self.links[index as usize];
        let (ours, theirs) = (&self.own.halves[usize::from(ours)], &link.region.halves[usize::from(theirs)]);
        // SAFETY: each side cleared its half and set it aside for this pair before offering it.
        link.lane = Some(unsafe { Lane::new(ours, theirs) });
        link.writable = true;
        self.polled.push(index);
    }

    fn post(&mut self, index: u32, notice: Notice) -> bool {
        let prefix = u64::from(notice.to_bits()) << 32 | u64::from(self.own_index);
        self.links[index as usize].send_to_inbox(prefix, &[], 0, |_, _| ())
    }

    pub(super) fn flush_notices(&mut self) {
        while let Some(&(index, notice)) = self.notices.front()
            && self.post(index, notice)
        {
            self.notices.pop_front();
        }
    }
}
