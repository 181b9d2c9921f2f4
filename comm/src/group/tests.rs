use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn process(job: u64, index: u32) -> ProcessId {
    ProcessId { job: JobId(job), index }
}

fn indices(group: Result<Group, GroupError>) -> Vec<u32> {
    group.unwrap().processes().map(|process| process.index).collect()
}

fn universe() -> Vec<ProcessId> {
    (0..40).map(|n| process(1 + u64::from(n / 25), n % 25)).collect()
}

/// Ordered subsets form few runs, shuffled ones a list.
fn members() -> impl Strategy<Value = Vec<ProcessId>> {
    let subset = || prop::sample::subsequence(universe(), 0..=40);
    prop_oneof![subset(), subset().prop_shuffle()]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn behaves_like_a_list(list in members()) {
        let group: Group = list.iter().copied().collect();
        prop_assert_eq!(&group.processes().collect::<Vec<_>>(), &list);
        for process in universe() {
            let position = list.iter().position(|&member| member == process);
            prop_assert_eq!(group.rank_of(process), position.map(|position| position as u32));
        }
        prop_assert_eq!(Group::from_bytes(&group.to_bytes()), Some(group));
    }

    #[test]
    fn set_operations_keep_the_order_of_the_first_group(a in members(), b in members()) {
        let group = |list: &[ProcessId]| list.iter().copied().collect::<Group>();
        let (shared, only_a): (Vec<_>, Vec<_>) = a.iter().partition(|process| b.contains(process));
        let both: Vec<_> = a.iter().chain(b.iter().filter(|process| !a.contains(process))).copied().collect();
        prop_assert_eq!(group(&a).intersection(&group(&b)), group(&shared));
        prop_assert_eq!(group(&a).difference(&group(&b)), group(&only_a));
        prop_assert_eq!(group(&a).union(&group(&b)), group(&both));
    }
}

#[test]
fn regular_groups_stay_ranges() {
    let world = Group::whole_job(JobId(1), 100_000);
    assert_eq!(world, world.processes().collect());
    assert_eq!(world.include_ranges(&[[99_999, 0, -3]]).unwrap().to_bytes().len(), 20);
    assert!(matches!(world.exclude(&[500]).unwrap().tail, Tail::Runs(runs) if runs.len() == 1));
}

#[test]
fn selects_by_rank_and_by_range() {
    let group = Group::whole_job(JobId(1), 8);
    assert_eq!(indices(group.include(&[5, 0, 7])), [5, 0, 7]);
    assert_eq!(indices(group.exclude(&[5, 0, 7])), [1, 2, 3, 4, 6]);
    assert_eq!(indices(group.include_ranges(&[[6, 1, -2], [1, 8, 4], [7, 7, -1]])), [6, 4, 2, 1, 5, 7]);
    assert_eq!(indices(group.exclude_ranges(&[[6, 1, -2]])), [0, 1, 3, 5, 7]);
}

#[test]
fn refuses_bad_selections() {
    let group = Group::whole_job(JobId(1), 4);
    let message = |result: Result<Group, GroupError>| result.unwrap_err().to_string();
    assert_eq!(message(group.include(&[1, 4])), "ranks[1] names rank 4, which is not in a group of 4");
    assert_eq!(message(group.exclude(&[2, 2])), "ranks[1] names rank 2 a second time");
    for triplet in [[0, 3, 0], [3, 0, 1], [0, 3, -1]] {
        assert_eq!(group.include_ranges(&[triplet]), Err(GroupError::Stride { at: 0, triplet }));
    }
}

#[test]
fn compares() {
    let group = Group::whole_job(JobId(1), 3);
    assert_eq!(group.compare(&group.include(&[0, 1, 2]).unwrap()), Likeness::Identical);
    assert_eq!(group.compare(&group.include(&[2, 0, 1]).unwrap()), Likeness::Similar);
    assert_eq!(group.compare(&Group::whole_job(JobId(2), 3)), Likeness::Unequal);
}

#[test]
fn refuses_malformed_bytes() {
    let bytes = Group::whole_job(JobId(1), 3).to_bytes();
    assert_eq!(Group::from_bytes(&bytes[1..]), None);
    assert_eq!(Group::from_bytes(&[0; 20]), None);
    assert_eq!(Group::from_bytes(&[0xff; 20]), None);
}
