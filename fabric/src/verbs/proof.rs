//! A port can be active and still move nothing, so each proves itself with a transfer to itself.

use std::io;
use std::time::{Duration, Instant};

use super::buffers::Pinned;
use super::objects::{Channel, CompletionQueue, Region, outcome};
use super::ports::Port;
use super::queue_pair::{Kind, QueuePair};
use super::sys::*;
use super::{Options, Problem};

const BYTES: usize = 3000;
const RETRY_TIMEOUT: Duration = Duration::from_millis(500);
const TIME_LIMIT: Duration = Duration::from_secs(10);

pub fn prove(port: &Port, options: &Options) -> Result<(), Problem> {
    let failed = |cause: String| Problem {
        cause: format!("{} failed a transfer to itself: {cause}", port.description),
        remedy: "try it with `ibv_rc_pingpong`, and name a port that works in WEFT_DEVICE",
    };
    let memory = Pinned::new(&port.device, 2 * BYTES, IBV_ACCESS_REMOTE_READ)?;
    if options.on_demand_paging {
        let start = memory.start() as usize;
        Region::new(&port.device, start..start + BYTES, IBV_ACCESS_ON_DEMAND).map_err(|cause| Problem {
            cause: format!("{} has no on-demand paging: {cause}", port.name),
            remedy: "unset WEFT_ON_DEMAND_PAGING",
        })?;
    }
    let pattern: Vec<u8> = (0..BYTES).map(|at| (at % 251) as u8 + 1).collect();
    // SAFETY: the memory is twice that long, and the device has not been told of it.
    unsafe { memory.start().copy_from(pattern.as_ptr(), BYTES) };
    let make = || {
        let queue = CompletionQueue::new(&Channel::new(&port.device)?, 2)?;
        let end = || QueuePair::new(port, Kind::Reliable(None), 1, [&queue, &queue]);
        Ok(([end()?, end()?], queue))
    };
    let (ends, queue) = make().map_err(|cause| Problem::of(&port.device, "make queues", cause))?;
    read_own_memory(port, &ends, &queue, &memory).map_err(|cause| failed(cause.to_string()))?;
    // SAFETY: the read is complete.
    let copy = unsafe { std::slice::from_raw_parts(memory.start().add(BYTES), BYTES) };
    if copy == pattern { Ok(()) } else { Err(failed(format!("the {BYTES} bytes came back changed"))) }
}

fn read_own_memory(
    port: &Port,
    ends: &[QueuePair; 2],
    queue: &CompletionQueue,
    memory: &Pinned,
) -> io::Result<()> {
    ends[0].connect(port, &ends[1].end(port), RETRY_TIMEOUT)?;
    ends[1].connect(port, &ends[0].end(port), RETRY_TIMEOUT)?;
    let mut copy = memory.piece(BYTES, BYTES);
    let mut read = ibv_send_wr::of(IBV_WR_RDMA_READ, &mut copy);
    (read.send_flags, read.wr.rdma) = (IBV_SEND_SIGNALED, memory.target(0));
    // SAFETY: the memory outlives the queue pairs.
    outcome(unsafe { ends[0].post(&mut read) })?;
    let (start, mut done) = (Instant::now(), [ibv_wc::ZERO]);
    while queue.poll(&mut done) == 0 {
        if start.elapsed() > TIME_LIMIT {
            return Err(io::Error::other(format!("nothing came in {TIME_LIMIT:?}")));
        }
        std::thread::yield_now();
    }
    match done[0].status {
        IBV_WC_SUCCESS => Ok(()),
        status => Err(io::Error::other(describe(port.device.api.wc_status_str, status))),
    }
}
