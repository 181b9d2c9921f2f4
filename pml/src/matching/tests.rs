//! The matcher against two plain lists that are searched from the front.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{Posted, Unexpected};
use crate::{ANY_SOURCE, ANY_TAG, ContextId, Envelope, Key, Slab};

#[derive(Clone, Copy, Debug)]
enum Step {
    Post(Envelope),
    Arrive(Envelope),
    Probe(Envelope),
    CancelReceive(usize),
    CancelMessage(usize),
}

fn envelope(tags: i32, wild: bool) -> impl Strategy<Value = Envelope> {
    (0..3u128, 0..3, 0..tags, 0..6).prop_map(move |(context, source, tag, open)| Envelope {
        context: ContextId::from_bits(context << 63),
        source: if wild && (open == 0 || open == 2) { ANY_SOURCE } else { source },
        tag: if wild && (open == 1 || open == 2) { ANY_TAG } else { tag },
    })
}

/// Few tags make long queues; many make the tables grow. Wildcards start late in some runs.
fn steps() -> impl Strategy<Value = Vec<Step>> {
    let phase = |tags, wild| {
        let step = prop_oneof![
            8 => envelope(tags, wild).prop_map(Step::Post),
            8 => envelope(tags, false).prop_map(Step::Arrive),
            1 => envelope(tags, wild).prop_map(Step::Probe),
            1 => any::<usize>().prop_map(Step::CancelReceive),
            1 => any::<usize>().prop_map(Step::CancelMessage),
        ];
        prop::collection::vec(step, 0..400)
    };
    prop_oneof![Just(2), Just(60)]
        .prop_flat_map(move |tags| (phase(tags, false), phase(tags, true)))
        .prop_map(|(exact, wild)| [exact, wild].concat())
}

fn takes(wanted: Envelope, message: Envelope) -> bool {
    wanted.context == message.context
        && [ANY_SOURCE, message.source].contains(&wanted.source)
        && [ANY_TAG, message.tag].contains(&wanted.tag)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 150, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn agrees_with_lists(steps in steps()) {
        let (mut posted, mut unexpected) = (Posted::default(), Unexpected::default());
        let mut keys = Slab::<(), ()>::default();
        let mut receives: Vec<(Envelope, Key<()>)> = Vec::new();
        let mut messages = receives.clone();
        for step in steps {
            let finished = match step {
                Step::Post(wanted) | Step::Probe(wanted) => {
                    let at = messages.iter().position(|&(message, _)| takes(wanted, message));
                    prop_assert_eq!(unexpected.find(wanted), at.map(|at| messages[at].1));
                    match (step, at) {
                        (Step::Probe(_), _) => None,
                        (_, Some(at)) => Some(messages.remove(at).1).inspect(|&key| unexpected.remove(key)),
                        (_, None) => {
                            let key = keys.insert(()).unwrap();
                            posted.post(wanted, key);
                            receives.push((wanted, key));
                            None
                        }
                    }
                }
                Step::Arrive(message) => {
                    let at = receives.iter().position(|&(wanted, _)| takes(wanted, message));
                    let taker = at.map(|at| receives.remove(at).1);
                    prop_assert_eq!(posted.take(message), taker);
                    if taker.is_none() {
                        let key = keys.insert(()).unwrap();
                        unexpected.push(message, key);
                        messages.push((message, key));
                    }
                    taker
                }
                Step::CancelReceive(at) => at
                    .checked_rem(receives.len())
                    .map(|at| receives.remove(at).1)
                    .inspect(|&key| posted.withdraw(key)),
                Step::CancelMessage(at) => at
                    .checked_rem(messages.len())
                    .map(|at| messages.remove(at).1)
                    .inspect(|&key| unexpected.remove(key)),
            };
            finished.and_then(|key| keys.remove(key));
            prop_assert_eq!((posted.is_empty(), unexpected.is_empty()), (receives.is_empty(), messages.is_empty()));
        }
        for &(Envelope { context, .. }, _) in messages.iter().take(3) {
            let listed = messages.iter().filter(|(message, _)| message.context == context).map(|&(_, key)| key);
            prop_assert!(unexpected.in_context(context).eq(listed));
        }
    }
}
