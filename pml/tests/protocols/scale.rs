//! An all-to-all of 32 hosts of 128 ranks on the stand-in for libibverbs: `make test-scale`.

#[path = "verbs/process.rs"]
mod process;
// The other tests use the rest of it.
#[allow(dead_code, unused_imports)]
#[path = "verbs/stand_in/mod.rs"]
mod stand_in;

use std::collections::VecDeque;
use std::os::fd::BorrowedFd;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use weft_fabric::{Bulk, Fabric, FabricError, Flow, Frame, PeerId, Sink, Urgency};
use weft_pmi::{Client, Exchange, HostBlock, HostMap, Job, News, PmiError, ProcessId};

use stand_in::{Cluster, Conditions, Device, Port};

const HOSTS: u32 = 32;
const RANKS_PER_HOST: u32 = 128;
const SIZE: u32 = HOSTS * RANKS_PER_HOST;
const DEVICE_LIMIT: usize = 100_000;

/// Two groups of ranks run at a time. If all took turns, every answer would come late enough for a resend.
const GROUP: u32 = 16;
const GROUPS: u32 = SIZE / GROUP;

/// For the exchange between two groups.
const TIME_LIMIT: Duration = Duration::from_secs(120);

static CARDS: [OnceLock<Vec<u8>>; SIZE as usize] = [const { OnceLock::new() }; SIZE as usize];

/// A launcher that answers at once.
struct Launcher {
    index: u32,
    asked: VecDeque<u32>,
}

impl Exchange for Launcher {
    fn publish(&mut self, card: &[u8]) -> Result<(), PmiError> {
        CARDS[self.index as usize].set(card.to_vec()).map_err(|_| PmiError::Malformed)
    }

    fn ask(&mut self, index: u32) -> Result<(), PmiError> {
        self.asked.push_back(index);
        Ok(())
    }

    fn enter_fence(&mut self) -> Result<(), PmiError> {
        unreachable!("nobody finalizes")
    }

    fn poll(&mut self) -> Result<Option<News>, PmiError> {
        let card = |index| News::Card { index, card: CARDS[index as usize].get().unwrap().clone() };
        Ok(self.asked.pop_front().map(card))
    }

    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        None
    }
}

/// Checks that one frame comes from each rank, with the right bytes.
struct Inbox {
    index: u32,
    has_come: Vec<bool>,
    count: u32,
}

fn payload(from: u32, to: u32) -> [u8; 8] {
    u64::from(from * SIZE + to).wrapping_mul(0x9e37_79b9_7f4a_7c15).to_le_bytes()
}

impl Sink for Inbox {
    fn frame(&mut self, _: PeerId, frame: Frame<'_>) -> Flow {
        let from = u64::from_le_bytes(frame.head[0]) as u32;
        assert_eq!(frame.payload, payload(from, self.index));
        assert!(!std::mem::replace(&mut self.has_come[from as usize], true), "a frame came twice");
        self.count += 1;
        Flow::Continue
    }

    fn bulk_done(&mut self, _: PeerId, bulk: Bulk) {
        unreachable!("{bulk:?} was never started");
    }

    fn fail(&mut self, error: FabricError) {
        panic!("rank {}: {error}", self.index);
    }
}

struct Rank {
    fabric: Fabric,
    inbox: Inbox,
    sent: u32,
}

impl Rank {
    /// Goes on sending to the ranks of `group`, and returns whether it has exchanged `due` frames in all.
    fn run(&mut self, group: u32, due: u32) -> bool {
        let me = self.fabric.me();
        while self.sent < due {
            let index = group * GROUP + (me.index + self.sent) % GROUP;
            let peer = self.fabric.peer(ProcessId { index, ..me }).unwrap();
            let fill = |out: &mut [u8], _| out.copy_from_slice(&payload(me.index, index));
            let send = |fabric: &mut Fabric| fabric.send(peer, Urgency::Prompt, &[me.index.into()], 8, fill);
            // The first try asks for the peer's card, which a full poll brings.
            let went = send(&mut self.fabric) || {
                self.fabric.skip_no_poll();
                self.fabric.poll(&mut self.inbox);
                send(&mut self.fabric)
            };
            if !went {
                break;
            }
            self.sent += 1;
        }
        while self.fabric.poll(&mut self.inbox) {}
        self.sent == due && self.inbox.count == due
    }
}

fn exchange(ranks: &mut [Rank], [first, second]: [u32; 2], due: u32) {
    let mut run_both = || {
        let mut is_done = true;
        for (group, other) in [(first, second), (second, first)] {
            for rank in &mut ranks[(group * GROUP) as usize..][..GROUP as usize] {
                is_done &= rank.run(other, due);
            }
        }
        is_done
    };
    let start = Instant::now();
    while !run_both() {
        assert!(start.elapsed() < TIME_LIMIT, "groups {first} and {second} never finished");
    }
    // For the last receipts.
    run_both();
}

#[test]
fn an_all_to_all_of_4096_ranks_stays_within_the_devices_queue_pairs() {
    weft_os::descriptors::allow_most().unwrap();
    let device = Device { queue_pairs: DEVICE_LIMIT, ..Device::new("mlx5_0", Port::infiniband()) };
    let conditions = Conditions { is_crowded: true, ..Conditions::CALM };
    let (cluster, client) =
        (Cluster::new(conditions, vec![vec![device]; HOSTS as usize]), Client::alone().unwrap());
    let hosts = HostMap::new(SIZE, vec![HostBlock { first_host: 0, hosts: HOSTS, per_host: RANKS_PER_HOST }])
        .unwrap();
    let start = |index| {
        let me = ProcessId { index, ..client.job().me };
        let job = Job { me, size: SIZE, hosts: hosts.clone(), ..client.job().clone() };
        let launcher = Box::new(Launcher { index, asked: VecDeque::new() });
        let fabric = process::open(&cluster, &client, &job, launcher, &|_| {}).unwrap();
        Rank { fabric, inbox: Inbox { index, has_come: vec![false; SIZE as usize], count: 0 }, sent: 0 }
    };
    let mut ranks: Vec<_> = (0..SIZE).map(start).collect();
    for round in 0..GROUPS {
        for first in (0..GROUPS).filter(|first| *first <= first ^ round) {
            exchange(&mut ranks, [first, first ^ round], (round + 1) * GROUP);
        }
    }
    assert!(ranks.iter().all(|rank| rank.inbox.count == SIZE));
    let record = cluster.take_record();
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    println!(
        "{} frames by connection, {} datagrams; at most {} queue pairs on a device; {}",
        record.sends,
        record.datagrams,
        record.peak_queue_pairs,
        status.lines().find(|line| line.starts_with("VmHWM")).unwrap_or_default()
    );
    // Reaching the limit would mean that the device, not the budget, had ended the connecting.
    assert!(record.peak_queue_pairs < DEVICE_LIMIT && record.sends > 0);
}
