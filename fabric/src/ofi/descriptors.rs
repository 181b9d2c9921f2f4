//! Each TCP peer takes a file descriptor. A provider that has none left to accept a connection with
//! says nothing, and the peer waits for ever.

use std::os::fd::RawFd;

use weft_os::descriptors;

/// The program's own, and libfabric's.
const SPARE_DESCRIPTORS: u64 = 256;
const POLLS_PER_CHECK: u32 = 50_000;

/// Two peers that connect at once have two sockets for a moment.
pub fn make_room_for(peers: usize) {
    descriptors::allow(2 * peers as u64 + SPARE_DESCRIPTORS);
}

#[derive(Default)]
pub struct Starvation {
    idle_polls: u32,
    suspected: bool,
}

impl Starvation {
    /// For a poll that found nothing. It is an error if the provider has work twice running, and no descriptor for it.
    pub fn check(&mut self, wait_fd: RawFd) -> Result<(), String> {
        self.idle_polls += 1;
        if self.idle_polls.is_multiple_of(POLLS_PER_CHECK) {
            self.idle_polls = 0;
            let starved = descriptors::are_used_up(wait_fd) && descriptors::is_readable(wait_fd);
            if std::mem::replace(&mut self.suspected, starved) && starved {
                return Err(
                    "no file descriptor is left to accept a connection with; raise `ulimit -n`".to_owned()
                );
            }
        }
        Ok(())
    }
}
