//! Random nested datatypes against a naive reference.

mod generate;
mod reference;

use generate::datatype;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use reference::TypeMap;
use weft_datatype::{Buffer, BuiltinOp, Kernel, Predefined};

const UNTOUCHED: u8 = 0xee;
const MARGIN: i64 = 64;

/// Memory around a type map, addressed by displacement.
#[derive(Clone, PartialEq)]
struct Memory {
    bytes: Vec<u8>,
    start: i64,
}

impl Memory {
    fn blank(map: &TypeMap) -> Self {
        let start = map.true_lb() - MARGIN;
        Self { bytes: vec![UNTOUCHED; (map.true_ub() + MARGIN - start) as usize], start }
    }

    /// Blank but for the type map, whose bytes depend on their place. So overlapping entries agree.
    fn filled(map: &TypeMap) -> Self {
        let mut memory = Self::blank(map);
        map.places()
            .for_each(|at| memory.at(at, 1)[0] = (at.wrapping_mul(0x1e37_79b9_7f4a_7c15) >> 40) as u8);
        memory
    }

    fn at(&mut self, displacement: i64, length: usize) -> &mut [u8] {
        &mut self.bytes[(displacement - self.start) as usize..][..length]
    }

    fn origin(&mut self) -> *mut u8 {
        self.bytes.as_mut_ptr().wrapping_offset(-self.start as isize)
    }

    fn packed(&mut self, map: &TypeMap) -> Vec<u8> {
        map.places().map(|at| self.at(at, 1)[0]).collect()
    }

    fn buffer(&mut self, count: usize, sample: &generate::Sample) -> Buffer {
        // SAFETY: the memory spans the type map, and each test drops the buffer first.
        unsafe { Buffer::typed(self.origin(), count, &sample.0) }
    }
}

fn count() -> impl Strategy<Value = usize> {
    prop_oneof![3 => 0..4usize, 1 => 4..24usize]
}

/// Cuts `0..length` at the given fractions, and gives the pieces last first.
fn pieces(length: usize, cuts: &[f64]) -> Vec<std::ops::Range<usize>> {
    let mut cuts: Vec<_> = cuts.iter().map(|cut| (cut * length as f64) as usize).chain([0, length]).collect();
    cuts.sort_unstable();
    cuts.windows(2).map(|pair| pair[0]..pair[1]).rev().collect()
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1994),
        failure_persistence: None,
        cases: 1000,
        ..ProptestConfig::default()
    })]

    #[test]
    fn bounds_follow_the_type_map(sample in datatype()) {
        let (map, new) = (TypeMap::of(sample.0.recipe()), &sample.0);
        prop_assert_eq!(new.size(), map.size());
        prop_assert_eq!((new.lb() as i64, new.extent() as i64), (map.lb(), map.extent()));
        prop_assert_eq!((new.true_lb() as i64, (new.true_lb() + new.true_extent()) as i64), (map.true_lb(), map.true_ub()));
    }

    #[test]
    fn pieces_pack_and_unpack_in_any_order(sample in datatype(), count in count(), cuts in vec(0.0..1.0, 0..6)) {
        let map = sample.map(count);
        let (mut source, mut target) = (Memory::filled(&map), Memory::blank(&map));
        let expected = source.packed(&map);
        let (from, to) = (source.buffer(count, &sample), target.buffer(count, &sample));
        prop_assert_eq!(from.len(), expected.len());
        let mut packed = vec![UNTOUCHED; expected.len()];
        for piece in pieces(expected.len(), &cuts) {
            from.pack(piece.start, &mut packed[piece.clone()]);
            prop_assert!(packed[..piece.start].iter().all(|&byte| byte == UNTOUCHED));
            to.unpack(piece.start, &expected[piece]);
        }
        prop_assert_eq!(packed, expected);
        prop_assert!(target == source);
    }

    #[test]
    fn windows_copy_between_typed_buffers(sample in datatype(), count in count(), cuts in vec(0.0..1.0, 0..3)) {
        let map = sample.map(count);
        let (mut source, mut target) = (Memory::filled(&map), Memory::blank(&map));
        let (from, to) = (source.buffer(count, &sample), target.buffer(count, &sample));
        for piece in pieces(from.len(), &cuts) {
            let half = piece.start / 2;
            let twice_cut = from.window(half, piece.end - half).window(piece.start - half, piece.len());
            to.window(piece.start, piece.len()).copy_from(&twice_cut, piece.len());
        }
        prop_assert!(target == source);
    }

    #[test]
    fn element_counts_follow_the_type_map(sample in datatype()) {
        let mut bytes = 0;
        for (elements, (scalar, _)) in sample.map(2).entries.into_iter().enumerate() {
            prop_assert_eq!(sample.0.elements_in(bytes), Some(elements));
            prop_assert_eq!(sample.0.bytes_of_elements(elements), Some(bytes));
            if scalar.size() > 1 {
                prop_assert_eq!(sample.0.elements_in(bytes + scalar.size() - 1), None);
            }
            bytes += scalar.size();
        }
    }

    #[test]
    fn external32_is_big_endian_with_short_longs(sample in datatype(), count in 0..3usize) {
        let map = sample.map(count);
        let (mut source, mut target) = (Memory::filled(&map), Memory::blank(&map));
        let (mut expected, mut restored) = (Vec::new(), target.clone());
        for &(scalar, at) in &map.entries {
            let mut native = source.at(at, scalar.size()).to_vec();
            match scalar {
                Predefined::Long => {
                    let short = i32::from_le_bytes(native[..4].try_into().unwrap());
                    expected.extend(short.to_be_bytes());
                    native = i64::from(short).to_le_bytes().into();
                }
                Predefined::CFloatComplex => expected.extend(native.chunks(4).flat_map(|part| part.iter().rev())),
                _ => expected.extend(native.iter().rev()),
            }
            restored.at(at, scalar.size()).copy_from_slice(&native);
        }
        let mut external = vec![0; count * sample.0.external_size()];
        // SAFETY: both memories span the type map.
        unsafe {
            sample.0.pack_external(source.origin(), count, &mut external);
            sample.0.unpack_external(target.origin(), count, &external);
        }
        prop_assert_eq!(external, expected);
        prop_assert!(target == restored);
    }

    #[test]
    fn reductions_reach_each_element_once(sample in datatype(), count in 1..3usize) {
        use Predefined::{Char, Int, Long, Short};
        let map = sample.map(count);
        let uniform = [Char, Short, Int, Long].iter().any(|kind| map.entries.iter().all(|(scalar, _)| scalar == kind));
        let kernel = Kernel::find(BuiltinOp::BitXor, &sample.0);
        prop_assert_eq!(kernel.is_ok(), uniform);
        if let Ok(kernel) = kernel {
            let (mut input, mut inout) = (Memory::filled(&map), Memory::blank(&map));
            let mut expected = inout.clone();
            map.places().for_each(|at| expected.at(at, 1)[0] ^= input.at(at, 1)[0]);
            // SAFETY: both memories span the type map.
            unsafe { kernel.apply(input.origin(), inout.origin(), count) };
            prop_assert!(inout == expected);
        }
    }
}
