//! Every version of every loop gives the same bits. Only an optimised build vectorises, so `make test` runs this
//! in one too.

use fastrand::Rng;

use super::*;

/// Enough for the widest loop, unrolled, with every kind of remainder.
const COUNTS: [usize; 9] = [0, 1, 2, 3, 7, 16, 33, 127, 511];

/// Words that are often zeros, infinities, NaNs of any payload or subnormal, in either sign, and often equal.
fn awkward(random: &mut Rng, word_bytes: usize, bytes: usize) -> Vec<u8> {
    let bits = 8 * word_bytes;
    let sign = 1u64 << (bits - 1);
    let fraction = (sign - 1) >> if bits == 64 { 11 } else { 8 };
    let infinity = (sign - 1) & !fraction;
    let one = infinity >> 1 & infinity;
    let mut word = || {
        let any = random.u64(..);
        let noise = any & fraction;
        let kinds = [0, 1, infinity, infinity | noise, infinity | noise, noise, one, one | noise, any];
        (kinds[random.usize(..kinds.len())] | any & sign).to_le_bytes()
    };
    std::iter::repeat_with(|| word().into_iter().take(word_bytes)).flatten().take(bytes).collect()
}

fn check(op: BuiltinOp, named: Predefined, count: usize, left: &[u8], right: &[u8]) {
    let (operand, extent) = (named.datatype().operand().unwrap(), named.datatype().extent() as usize);
    let versions = Instructions::available().map(|set| (set, operations::find(op, operand, set).unwrap()));
    let (mut expected, portable) = (right.to_vec(), versions.clone().next().unwrap().1);
    for at in (0..count).map(|i| 1 + i * extent) {
        // SAFETY: both arrays hold `count` operands after their first byte.
        unsafe { (portable.in_place)(left[at..].as_ptr(), expected[at..].as_mut_ptr(), 1) };
    }
    let (mut blank, datatype) = (right.to_vec(), named.datatype());
    // SAFETY: as above.
    unsafe { Buffer::typed(blank[1..].as_mut_ptr(), count, datatype) }
        .unpack(0, &vec![0x5a; count * named.size()]);
    for (set, loops) in versions {
        let (mut in_place, mut out) = (right.to_vec(), blank.clone());
        // SAFETY: as above.
        unsafe {
            (loops.in_place)(left[1..].as_ptr(), in_place[1..].as_mut_ptr(), count);
            (loops.into)(left[1..].as_ptr(), right[1..].as_ptr(), out[1..].as_mut_ptr(), count);
        }
        assert!(in_place == expected, "{op:?} on {count} of {named:?} with {set:?}, in place");
        assert!(out == expected, "{op:?} on {count} of {named:?} with {set:?}, into a third array");
    }
}

#[test]
fn all_versions_give_the_bits_of_one_operand_at_a_time() {
    let mut random = Rng::with_seed(1);
    let most = 32 * COUNTS[COUNTS.len() - 1];
    for word_bytes in [4, 8] {
        let [left, right] = [(); 2].map(|()| [vec![0], awkward(&mut random, word_bytes, most + 1)].concat());
        for (named, loops) in Predefined::ALL.into_iter().zip(&*NAMED) {
            for op in BuiltinOp::ALL.into_iter().filter(|&op| loops[op as usize].is_some()) {
                for count in COUNTS {
                    let bytes = 2 + count * named.datatype().extent() as usize;
                    check(op, named, count, &left[..bytes], &right[..bytes]);
                }
            }
        }
    }
    println!("compared {:?}", Vec::from_iter(Instructions::available()));
}
