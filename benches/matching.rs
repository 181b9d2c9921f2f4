//! The cost of one match, with few and with many others waiting.

use std::hint::black_box;

use criterion::{BenchmarkId, Criterion, criterion_group, criterion_main};
use weft_pmi::JobId;
use weft_pml::matching::{Posted, Unexpected};
use weft_pml::{ANY_SOURCE, ContextId, Envelope, Key};

const DEPTHS: [u32; 3] = [1, 256, 65_536];

fn envelope(source: i32, tag: u32) -> Envelope {
    Envelope { context: ContextId::world(JobId(7)), source, tag: tag as i32 }
}

fn matching(criterion: &mut Criterion) {
    for (kind, source) in [("exact", 0), ("any source", ANY_SOURCE)] {
        let mut group = criterion.benchmark_group(format!("matching, {kind}"));
        for depth in DEPTHS {
            let (mut posted, mut unexpected) = (Posted::<()>::default(), Unexpected::<()>::default());
            for tag in 1..depth {
                posted.post(envelope(source, tag), Key::predefined(tag));
                unexpected.push(envelope(0, tag), Key::predefined(tag));
            }
            let (wanted, message, key) =
                (envelope(source, depth), envelope(0, depth), Key::predefined(depth));
            group.bench_function(BenchmarkId::new("receive first", depth), |bencher| {
                bencher.iter(|| {
                    posted.post(black_box(wanted), key);
                    posted.take(black_box(message)).unwrap()
                })
            });
            group.bench_function(BenchmarkId::new("message first", depth), |bencher| {
                bencher.iter(|| {
                    unexpected.push(black_box(message), key);
                    let found = unexpected.find(black_box(wanted)).unwrap();
                    unexpected.remove(found);
                })
            });
        }
    }
}

criterion_group!(benches, matching);
criterion_main!(benches);
