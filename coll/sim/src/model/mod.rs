//! A LogGP model that times real schedules. Times are in nanoseconds.

mod bound;
pub mod rows;
mod timeline;

pub use bound::lower_bound;
pub use timeline::time;
use weft_coll::Tuning;

use crate::{Group, Job, Spread};

/// Like 200 Gbit/s InfiniBand. LogGP's L, o, g and G; a host's ranks share the last two, in each direction.
const LATENCY: f64 = 1000.0;
const OVERHEAD: f64 = 200.0;
const GAP: f64 = 10.0;
const GAP_PER_BYTE: f64 = 1.0 / 25.0;

/// A longer message leaves only after a round trip to its receive.
const EAGER_BYTES: usize = 16 << 10;

/// Within a host: until a flag is seen, to read or write one, and for each end of a message.
const FLAG_LATENCY: f64 = 100.0;
const FLAG_OVERHEAD: f64 = 30.0;
const HOST_OVERHEAD: f64 = 80.0;

/// On one core.
const COPY_PER_BYTE: f64 = 1.0 / 10.0;
const REDUCE_PER_BYTE: f64 = 1.0 / 8.0;

pub fn job(ranks: u32, hosts: u32, spread: Spread, tuning: Tuning) -> Job {
    Job { first: Group::on_large_hosts(ranks, hosts, spread), second: None, has_boards: true, tuning }
}
