//! A frame's way through the shared-memory queues, with both ends on one core: the instructions,
//! without the transfers between caches that `weft bench` includes.

use std::hint::black_box;

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use weft_fabric::shm::Options;
use weft_fabric::{Bulk, Fabric, FabricError, Flow, Frame, PeerId, Sink, Urgency};
use weft_pmi::{Client, HostMap, Job, ProcessId};

struct Copier(Vec<u8>);

impl Sink for Copier {
    fn frame(&mut self, _: PeerId, frame: Frame<'_>) -> Flow {
        self.0[..frame.payload.len()].copy_from_slice(frame.payload);
        Flow::Pause
    }

    fn bulk_done(&mut self, _: PeerId, _: Bulk) {
        unreachable!("shared memory has no transfers");
    }

    fn fail(&mut self, error: FabricError) {
        panic!("{error}");
    }
}

fn pair(lanes: usize) -> [Fabric; 2] {
    let client = Client::alone().unwrap();
    [0, 1].map(|index| {
        let me = ProcessId { index, ..client.job().me };
        let job = Job { me, size: 2, hosts: HostMap::single_host(2), ..client.job().clone() };
        Fabric::over_shm(&job, client.host_memory().ok(), Options { lanes, cross_copy: false }).unwrap()
    })
}

fn pass(from: &mut Fabric, to: &mut Fabric, data: &[u8], sink: &mut Copier) {
    let peer = from.peer(to.me()).unwrap();
    assert!(from.send(peer, Urgency::Prompt, &[1, 2, 3], data.len(), |out, _| out.copy_from_slice(data)));
    assert!(to.poll(sink));
}

fn queues(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("round trip");
    for (path, lanes) in [("inbox", 0), ("lane", 1)] {
        for bytes in [8, 1024, 16 << 10] {
            let ([mut left, mut right], data, mut sink) =
                (pair(lanes), vec![1; bytes], Copier(vec![0; bytes]));
            group.throughput(Throughput::Bytes(2 * bytes as u64));
            group.bench_function(BenchmarkId::new(path, bytes), |bencher| {
                bencher.iter(|| {
                    pass(&mut left, &mut right, black_box(&data), &mut sink);
                    pass(&mut right, &mut left, black_box(&data), &mut sink);
                })
            });
        }
    }
}

criterion_group!(benches, queues);
criterion_main!(benches);
