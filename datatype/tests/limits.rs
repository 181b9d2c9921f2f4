//! Datatypes at the edges: every length of run, huge counts, deep nesting and bad arguments.

use std::sync::Arc;

use weft_datatype::Predefined::{Byte, Double, Int, LongDouble};
use weft_datatype::{Axis, Buffer, Datatype, Distribution, Order, Recipe, Slice, TypeError, Unit, Width};

fn new(recipe: Recipe) -> Arc<Datatype> {
    Datatype::new(recipe, Width::Large).unwrap()
}

fn vector(count: i64, length: i64, stride: i64, old: &Arc<Datatype>) -> Recipe {
    Recipe::Vector { count, length, stride, unit: Unit::Extents, old: old.clone() }
}

/// Checks that `count` copies of `datatype` pack from, and unpack to, exactly the bytes at `places`.
fn assert_moves(datatype: &Datatype, count: usize, places: &[usize]) {
    let mut source: Vec<u8> = (0..places.iter().max().unwrap() + 64).map(|at| (at % 251) as u8 + 1).collect();
    let (mut packed, mut target) = (vec![0; places.len()], vec![0; source.len()]);
    // SAFETY: both arrays reach past the last place.
    unsafe {
        Buffer::typed(source.as_mut_ptr(), count, datatype).pack(0, &mut packed);
        Buffer::typed(target.as_mut_ptr(), count, datatype).unpack(0, &packed);
    }
    assert!(packed.iter().eq(places.iter().map(|&at| &source[at])), "packing {datatype:?}");
    let mut expected = vec![0; source.len()];
    places.iter().for_each(|&at| expected[at] = source[at]);
    assert!(target == expected, "unpacking {datatype:?}");
}

#[test]
fn every_length_of_run_is_copied_exactly() {
    for length in 1..=140 {
        let runs = |starts: &[i64]| {
            starts.iter().flat_map(|&at| at as usize..(at + length) as usize).collect::<Vec<_>>()
        };
        let regular: Vec<_> = (0..19).map(|i| i * (length + 3)).collect();
        assert_moves(&new(vector(19, length, length + 3, Byte.datatype())), 1, &runs(&regular));

        let displacements: Vec<_> = (0..19).map(|i| i * 7 % 19 * (length + 1)).collect();
        let places = runs(&displacements);
        let old = Byte.datatype().clone();
        assert_moves(
            &new(Recipe::IndexedBlock { length, displacements, unit: Unit::Bytes, old }),
            1,
            &places,
        );
    }
}

#[test]
fn an_array_of_structs_crosses_tiles() {
    let types = vec![Int.datatype().clone(), Double.datatype().clone(), Byte.datatype().clone()];
    let particle = new(Recipe::Struct { lengths: vec![1, 2, 3], displacements: vec![0, 8, 25], types });
    let fields = |i: usize| (0..4).chain(8..24).chain(25..28).map(move |at| 32 * i + at);
    assert_moves(&particle, 1000, &(0..1000).flat_map(fields).collect::<Vec<_>>());
}

#[test]
fn deep_nesting_fits_a_small_stack() {
    const DEPTH: usize = 30_000;
    let nest = || {
        let mut datatype = Byte.datatype().clone();
        for level in 1..=DEPTH {
            let types = vec![new(Recipe::Dup(datatype)), Byte.datatype().clone()];
            datatype =
                new(Recipe::Struct { lengths: vec![1, 1], displacements: vec![0, 2 * level as i64], types });
        }
        assert_moves(&datatype, 1, &(0..=DEPTH).map(|level| 2 * level).collect::<Vec<_>>());
        assert_eq!(datatype.elements_in(1), Some(1));
        let (memory, mut external) = (vec![7; 2 * DEPTH + 1], vec![0; DEPTH + 1]);
        // SAFETY: the memory spans the type.
        unsafe { datatype.pack_external(memory.as_ptr(), 1, &mut external) };
        assert_eq!(external, [7; DEPTH + 1]);
    };
    std::thread::Builder::new().stack_size(256 << 10).spawn(nest).unwrap().join().unwrap();
}

#[test]
fn a_plan_seeks_far_without_growing() {
    // Strides of zero let an exabyte of data lie in sixteen bytes.
    let gapped = new(vector(2, 1, 3, Int.datatype()));
    let huge = new(vector(1 << 27, 1, 0, &new(vector(1 << 30, 1, 0, &gapped))));
    assert_eq!((huge.size(), huge.elements_in((1 << 60) - 4)), (1 << 60, Some((1 << 58) - 1)));
    let (mut memory, mut tail): ([u8; 16], _) = (std::array::from_fn(|i| i as u8), [0; 10]);
    // SAFETY: every copy lies in the same sixteen bytes.
    unsafe { Buffer::typed(memory.as_mut_ptr(), 1, &huge) }.pack((1 << 60) - 10, &mut tail);
    assert_eq!(tail, [14, 15, 0, 1, 2, 3, 12, 13, 14, 15]);
}

#[test]
fn types_without_gaps_are_contiguous() {
    let lists = Recipe::Indexed {
        lengths: vec![2, 1],
        displacements: vec![1, 3],
        unit: Unit::Extents,
        old: Int.datatype().clone(),
    };
    let padded = new(Recipe::Resized { lb: 0, extent: 16, old: Int.datatype().clone() });
    let start = |datatype: &Datatype, count| {
        // SAFETY: nothing is packed.
        unsafe { Buffer::typed(std::ptr::null_mut(), count, datatype) }
            .as_contiguous()
            .map(|start| start.addr())
    };
    assert_eq!(start(&new(vector(5, 3, 3, Double.datatype())), 9), Some(0));
    assert_eq!(start(&new(lists), 9), Some(4));
    assert_eq!((start(&padded, 1), start(&padded, 2)), (Some(0), None));
}

#[test]
fn overflow_is_an_error() {
    let old = Double.datatype().clone();
    for recipe in [
        Recipe::Contiguous { count: 1 << 60, old: old.clone() },
        vector(1 << 31, 1 << 31, 0, &old),
        vector(2, 1, i64::MAX, &old),
        vector(1 << 40, 1, -(1 << 40), &old),
        Recipe::Resized { lb: i64::MAX, extent: 1, old: old.clone() },
        Recipe::IndexedBlock {
            length: 1,
            displacements: vec![i64::MIN, 0],
            unit: Unit::Bytes,
            old: old.clone(),
        },
        Recipe::Subarray {
            slices: vec![Slice { size: 1 << 31, subsize: 1, start: 0 }; 2],
            order: Order::C,
            old,
        },
    ] {
        assert_eq!(Datatype::new(recipe, Width::Large).unwrap_err(), TypeError::Overflow);
    }
}

#[test]
fn bad_arguments_are_named() {
    let old = || Int.datatype().clone();
    let message = |recipe| Datatype::new(recipe, Width::Int).unwrap_err().to_string();
    assert_eq!(
        message(Recipe::Indexed {
            lengths: vec![1, -2],
            displacements: vec![0, 4],
            unit: Unit::Extents,
            old: old()
        }),
        "array_of_blocklengths[1] is -2, but must not be negative"
    );
    assert_eq!(
        message(Recipe::Subarray {
            slices: vec![Slice { size: 8, subsize: 3, start: 6 }],
            order: Order::C,
            old: old()
        }),
        "array_of_starts[0] is 6, but must be from 0 to 5"
    );
    let darray = |size, block| {
        let axes = vec![Axis { size: 10, distribution: Distribution::Block, block, processes: 2 }];
        Recipe::Darray { size, rank: 0, axes, order: Order::C, old: old() }
    };
    assert_eq!(message(darray(2, Some(4))), "array_of_dargs[0] is 4, but must be at least 5");
    assert_eq!(message(darray(3, None)), "size is 3, but must be the product of array_of_psizes, 2");
    assert_eq!(
        message(Recipe::F90Real { precision: Some(34), range: None }),
        "p is 34, but must be at most 33"
    );
}

#[test]
fn long_double_is_a_quad_in_external32() {
    let minus_one_and_a_half: u128 = 0xbfff_8000 << 96;
    let native: u128 = if cfg!(target_arch = "x86_64") { 0xbfff_c000 << 48 } else { minus_one_and_a_half };
    let (mut external, mut restored) = ([0; 16], [0xff; 16]);
    // SAFETY: each array holds one number.
    unsafe {
        LongDouble.datatype().pack_external(native.to_le_bytes().as_ptr(), 1, &mut external);
        LongDouble.datatype().unpack_external(restored.as_mut_ptr(), 1, &external);
    }
    assert_eq!((external, restored), (minus_one_and_a_half.to_be_bytes(), native.to_le_bytes()));
}
