//! A thread that answers pings while the program computes.
//!
//! A datagram that gets no answer says nothing: the peer may be busy, or out of reach. No kernel or
//! card answers for it, so this thread does. It shares nothing with the rest of the transport.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::sync::Arc;
use std::thread::JoinHandle;

use super::Problem;
use super::buffers::Receives;
use super::objects::{Channel, CompletionQueue, outcome};
use super::ports::Port;
use super::postbox::{Handles, MOST_LABEL_BYTES, Postbox, Purpose, ROUTE_HEADER_BYTES, Seal};
use super::queue_pair::{Kind, QueuePair};
use super::sys::*;

const BUFFERS: usize = 8;

/// The echo of one port.
pub struct Echo {
    queue_pair: QueuePair,
    handles: Handles,
    receives: Receives,
    completions: Arc<CompletionQueue>,
    channel: Arc<Channel>,
    port: Port,
    seal: Seal,
}

impl Echo {
    pub fn new(port: &Port, seal: Seal) -> Result<Echo, Problem> {
        let bytes = ROUTE_HEADER_BYTES + usize::from(port.address.mtu_bytes);
        let mut receives = Receives::new(&port.device, BUFFERS, bytes)?;
        let make = || {
            let channel = Channel::new(&port.device)?;
            let completions = CompletionQueue::new(&channel, BUFFERS)?;
            let queue_pair =
                QueuePair::new(port, Kind::Datagram { receives: BUFFERS }, BUFFERS, [&completions; 2])?;
            queue_pair.open_for_datagrams(port, seal.queue_key())?;
            // SAFETY: the buffers outlive the queue pair.
            receives.post(|chain| unsafe { queue_pair.post_receives(chain) })?;
            let (handles, port) = (Handles::default(), port.clone());
            Ok(Echo { queue_pair, handles, receives, completions, channel, port, seal })
        };
        make().map_err(|cause| Problem::of(&port.device, "make queues", cause))
    }

    pub fn number(&self) -> u32 {
        self.queue_pair.number()
    }

    fn serve(&mut self) -> io::Result<()> {
        self.channel.clear();
        self.completions.arm()?;
        let mut done = [ibv_wc::ZERO];
        while self.completions.poll(&mut done) == 1 {
            let [done] = done;
            if !(done.status == IBV_WC_SUCCESS && done.opcode == IBV_WC_RECV && self.answer(&done).is_some())
            {
                // SAFETY: a pong has the id of its ping, and the buffers outlive the queue pair.
                unsafe {
                    self.receives.give_back(done.wr_id);
                    self.receives.post(|chain| self.queue_pair.post_receives(chain))?;
                }
            }
            if done.status != IBV_WC_SUCCESS {
                return Err(io::ErrorKind::BrokenPipe.into());
            }
        }
        Ok(())
    }

    /// The pong leaves from the buffer that the ping came in.
    fn answer(&mut self, arrival: &ibv_wc) -> Option<()> {
        // SAFETY: the completion is a successful receive, whose buffer is still ours.
        let (buffer, filled) = unsafe { (Receives::contents(arrival), Receives::filled(arrival)) };
        let (label, _) = self.seal.read(buffer)?;
        let Purpose::Ping(path) = label.purpose else { return None };
        let own = Postbox { address: self.port.address, number: self.number() };
        let room = &mut [0; MOST_LABEL_BYTES];
        let pong = self.seal.write(room, label.from, own, Purpose::Pong(path));
        buffer.get_mut(..pong.len())?.copy_from_slice(pong);
        let mut memory = ibv_sge { length: pong.len() as u32, ..filled };
        let mut request = ibv_send_wr::of(IBV_WR_SEND, &mut memory);
        (request.wr_id, request.send_flags) = (arrival.wr_id, IBV_SEND_SIGNALED);
        self.handles.forget_failures();
        request.wr.ud = self.handles.target(&self.port, self.seal, label.reply_to).ok()?;
        // SAFETY: the buffer is not posted again until the send completes.
        outcome(unsafe { self.queue_pair.post(&mut request) }).ok()
    }
}

pub struct EchoThread {
    stop: File,
    thread: Option<JoinHandle<()>>,
}

impl EchoThread {
    pub fn start(mut echoes: Vec<Echo>) -> io::Result<EchoThread> {
        let stop = weft_os::descriptors::event_counter()?;
        let stopped = stop.as_raw_fd();
        let thread = weft_os::guest::spawn_quietly("weft-echo", move || {
            loop {
                // A broken port falls silent, which is the truth.
                echoes.retain_mut(|echo| echo.serve().is_ok());
                let channels = echoes.iter().map(|echo| echo.channel.descriptor());
                if weft_os::descriptors::wait_for_any([stopped].into_iter().chain(channels), None) {
                    return;
                }
            }
        })?;
        Ok(EchoThread { stop, thread: Some(thread) })
    }
}

impl Drop for EchoThread {
    fn drop(&mut self) {
        if self.stop.write_all(&1u64.to_ne_bytes()).is_ok() {
            self.thread.take().map(JoinHandle::join);
        }
    }
}
