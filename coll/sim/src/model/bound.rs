//! What no schedule can beat in the model.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::{GAP, GAP_PER_BYTE, LATENCY, OVERHEAD};
use crate::{Call, Kind};

const CROSSING: f64 = LATENCY + 2.0 * OVERHEAD;

/// For equal hosts, at least two. Work within a host counts as free.
pub fn lower_bound(call: &Call, ranks: u32, hosts: u32) -> f64 {
    let (here, hosts_share) = (f64::from(ranks / hosts), f64::from(hosts - 1) / f64::from(hosts));
    let elsewhere = f64::from(ranks) * hosts_share;
    // How many times `bytes` the busiest host must take in or give out.
    let load = match call.kind {
        Kind::Bcast | Kind::Reduce => 1.0,
        Kind::Allreduce => 2.0 * hosts_share,
        Kind::Gather | Kind::Scatter | Kind::Allgather | Kind::ReduceScatter => elsewhere,
        Kind::Alltoall => here * elsewhere,
        _ => 0.0,
    };
    spreading_time(hosts).max(CROSSING + load * call.bytes as f64 * GAP_PER_BYTE)
}

/// Until news from one host is on all, if each that has it tells another after every gap.
fn spreading_time(hosts: u32) -> f64 {
    let (mut departures, mut arrival) = (BinaryHeap::from([Reverse(0)]), 0);
    for _ in 1..hosts {
        let Some(Reverse(departure)) = departures.pop() else { break };
        arrival = departure + CROSSING as u64;
        departures.extend([departure + GAP as u64, arrival].map(Reverse));
    }
    arrival as f64
}
