//! Packing and unpacking common layouts, in pieces as a transport takes them.

use std::hint::black_box;
use std::sync::Arc;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use weft_datatype::Predefined::{Char, Double, Int};
use weft_datatype::{Buffer, Datatype, Order, Recipe, Slice, Unit, Width};

const PIECE_BYTES: usize = 16 << 10;

/// Each layout's name, its count and its recipe. All hold about 128 KiB of data.
fn layouts() -> Vec<(&'static str, usize, Recipe)> {
    let [char, int, double] = [Char, Int, Double].map(|named| move || Arc::clone(named.datatype()));
    let unit = Unit::Extents;
    let vector = |count, length, stride, old| Recipe::Vector { count, length, stride, unit, old };
    let irregular = |count: i64, spacing: i64| (0..count).map(|i| i * spacing + i * i % 7 % 3).collect();
    let whole = Slice { size: 128, subsize: 128, start: 0 };
    let face = vec![whole, whole, Slice { size: 16, subsize: 1, start: 1 }];
    let lengths = (0..8192).map(|i| 1 + i * i % 11 % 3).collect();
    vec![
        ("contiguous", 16384, Recipe::Named(Double)),
        ("every second double", 1, vector(16384, 1, 2, double())),
        ("every second int", 1, vector(32768, 1, 2, int())),
        ("three doubles in five", 1, vector(5461, 3, 5, double())),
        ("rows of 1 KiB", 1, vector(128, 128, 130, double())),
        ("face of a cube", 1, Recipe::Subarray { slices: face, order: Order::C, old: double() }),
        (
            "equal blocks",
            1,
            Recipe::IndexedBlock { length: 1, displacements: irregular(16384, 4), unit, old: double() },
        ),
        (
            "unequal blocks",
            1,
            Recipe::Indexed { lengths, displacements: irregular(8192, 6), unit, old: double() },
        ),
        (
            "small structs",
            4520,
            Recipe::Struct {
                lengths: vec![1, 3, 1],
                displacements: vec![0, 8, 36],
                types: vec![char(), double(), int()],
            },
        ),
    ]
}

fn packing(criterion: &mut Criterion) {
    for (name, count, recipe) in layouts() {
        let datatype = Datatype::new(recipe, Width::Int).expect("the recipe is valid");
        let mut memory = vec![1u8; count * (datatype.lb() + datatype.extent()) as usize];
        // SAFETY: the memory spans `count` copies, and outlives the buffer.
        let buffer = unsafe { Buffer::typed(memory.as_mut_ptr(), count, &datatype) };
        let pieces =
            || (0..buffer.len()).step_by(PIECE_BYTES).map(|at| (at, PIECE_BYTES.min(buffer.len() - at)));
        let mut piece = vec![2u8; PIECE_BYTES];

        let mut group = criterion.benchmark_group(name);
        group.throughput(Throughput::Bytes(buffer.len() as u64));
        group.bench_function("pack", |bencher| {
            bencher.iter(|| pieces().for_each(|(at, bytes)| buffer.pack(at, black_box(&mut piece[..bytes]))));
        });
        group.bench_function("unpack", |bencher| {
            bencher.iter(|| pieces().for_each(|(at, bytes)| buffer.unpack(at, black_box(&piece[..bytes]))));
        });
        group.finish();
    }
}

criterion_group!(benches, packing);
criterion_main!(benches);
