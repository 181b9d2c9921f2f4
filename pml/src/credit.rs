//! Flow control: how much payload a receiver may be made to hold unasked by one sender.

/// Programs that send before they receive can count on this many sends of this size completing.
const PROMISED_SENDS: usize = 64;
pub const PROMISED_BYTES: usize = 8 << 10;

/// What it takes to keep a message, beside its payload.
const MESSAGE_OVERHEAD_BYTES: usize = 256;

/// Credit goes back in lumps of at least this.
const RETURN_BYTES: usize = 128 << 10;

/// Messages above the promised size must leave this much, or they would eat the promise.
const RESERVE_BYTES: usize = PROMISED_SENDS * cost(PROMISED_BYTES) + RETURN_BYTES;

pub const WINDOW_BYTES: usize = RESERVE_BYTES + (384 << 10);

#[inline(always)]
const fn cost(bytes: usize) -> usize {
    bytes + MESSAGE_OVERHEAD_BYTES
}

/// Both directions of one pair's account.
pub struct Credit {
    available: usize,
    owed: usize,
}

impl Default for Credit {
    fn default() -> Credit {
        Credit { available: WINDOW_BYTES, owed: 0 }
    }
}

impl Credit {
    #[inline(always)]
    pub fn covers(&self, bytes: usize) -> bool {
        self.available >= cost(bytes) + if bytes > PROMISED_BYTES { RESERVE_BYTES } else { 0 }
    }

    #[inline(always)]
    pub fn spend(&mut self, bytes: usize) {
        self.available -= cost(bytes);
    }

    /// False if the peer returns more than was spent.
    pub fn regain(&mut self, bytes: usize) -> bool {
        self.available = self.available.saturating_add(bytes);
        self.available <= WINDOW_BYTES
    }

    /// Gives `send` the credit that is owed, and counts that as returned if it succeeds.
    #[inline(always)]
    pub fn return_with(&mut self, send: impl FnOnce(usize) -> bool) -> bool {
        let sent = send(self.owed);
        if sent {
            self.owed = 0;
        }
        sent
    }

    /// Notes that a message is no longer held, and gives the credit to return if it is time.
    #[inline(always)]
    pub fn release(&mut self, bytes: usize) -> Option<usize> {
        self.owed += cost(bytes);
        (self.owed >= RETURN_BYTES).then(|| self.take_owed())
    }

    #[cold]
    fn take_owed(&mut self) -> usize {
        std::mem::take(&mut self.owed)
    }
}
