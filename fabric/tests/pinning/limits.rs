//! What is kept, what is evicted, and what is staged.

use std::thread;

use weft_fabric::pinning::Options;

use crate::rig::*;

/// Half is the transport's.
fn limited_to(mib: usize) -> Rig {
    Rig::with(Options { watch: true, limit_bytes: Some(mib * MIB) })
}

alone! {
    fn the_least_recently_used_goes_first() {
        let (mut rig, [a, b, c, d]) = (limited_to(6), [MIB; 4].map(map));
        [&a, &b, &c, &a, &d].into_iter().for_each(|buffer| rig.keep(buffer));
        assert_eq!((rig.locked_bytes.get(), rig.cache.counts().evictions), (3 * MIB, 1));
        assert!(rig.hits(&a) && rig.hits(&c) && rig.hits(&d) && !rig.hits(&b));
    }

    fn what_cannot_fit_is_staged_and_evicts_nothing() {
        let (mut rig, [idle, busy, large, huge]) = (limited_to(6), [MIB, MIB, 3 * MIB, 4 * MIB].map(map));
        [&idle, &busy].into_iter().for_each(|buffer| rig.keep(buffer));
        let in_use = rig.send(&busy);
        // It is pinned until its transfer ends, even when it is no longer kept.
        map_over(&busy);
        assert!(rig.send(&huge).is_none() && rig.send(&large).is_none());
        assert_eq!((rig.cache.counts().evictions, rig.cache.counts().staged), (0, 2));
        drop(in_use);
        rig.keep(&large);
        assert_eq!(rig.locked_bytes.get(), 3 * MIB);
    }

    fn a_device_that_is_full_early_gets_room_if_that_would_help() {
        let (mut rig, [a, b, c, large]) = (Rig::new(), [MIB, MIB, MIB, 3 * MIB].map(map));
        rig.device_bytes = 2 * MIB;
        [&a, &b, &c].into_iter().for_each(|buffer| rig.keep(buffer));
        assert!(rig.send(&large).is_none() && rig.hits(&b) && rig.hits(&c));
    }

    fn overlapping_ranges_merge_and_mere_neighbours_do_not() {
        let (mut rig, buffer) = (Rig::new(), map(8 * MIB));
        (0..16).for_each(|nth| rig.keep(&part(&buffer, nth * MIB / 16, MIB)));
        assert_eq!(rig.locked_bytes.get(), MIB + 15 * MIB / 16);
        for piece in (2..7).map(|nth| part(&buffer, nth * MIB + 8, MIB)) {
            rig.keep(&piece);
            assert_eq!(rig.send(&piece).unwrap().range.len(), MIB + page_bytes());
        }
        rig.keep(&buffer);
        assert_eq!(rig.locked_bytes.get(), 8 * MIB);
    }

    fn the_number_of_registrations_is_bounded() {
        let (mut rig, buffer) = (Rig::new(), map(1100 * page_bytes()));
        (0..1100).for_each(|nth| rig.keep(&part(&buffer, nth * page_bytes(), 8)));
        assert_eq!(rig.locked_bytes.get(), 1024 * page_bytes());
    }

    fn each_domain_has_its_own_and_shedding_spares_those_in_use() {
        let (mut rig, buffer) = (Rig::new(), map(MIB));
        for domain in 0..2 {
            rig.domain = domain;
            rig.keep(&buffer);
        }
        let _in_use = rig.send(&buffer);
        assert_eq!(rig.locked_bytes.get(), 2 * MIB);
        assert!(rig.cache.shed() && !rig.cache.shed() && rig.hits(&buffer));
        assert_eq!(rig.locked_bytes.get(), MIB);
    }

    fn tidying_unpins_freed_memory() {
        let (mut rig, buffer) = (Rig::new(), map(MIB));
        rig.keep(&buffer);
        call!(munmap(buffer.start, MIB));
        while rig.locked_bytes.get() > 0 {
            rig.cache.tidy();
            thread::yield_now();
        }
        assert_eq!(rig.cache.counts().invalidations, 1);
    }

    fn trusted_memory_is_kept_whole_if_it_fits_and_until_it_is_forgotten() {
        let mut rig = Rig::with(Options { watch: false, limit_bytes: Some(4 * MIB) });
        for (bytes, pinned_bytes) in [(2 * MIB, 2 * MIB), (3 * MIB, MIB)] {
            let block = map_at(0, bytes, libc::MAP_SHARED | libc::MAP_ANONYMOUS, -1);
            let sent = part(&block, MIB, MIB);
            rig.cache.trust(block.clone());
            assert!(!rig.hits(&sent) && rig.hits(&sent));
            assert_eq!(rig.locked_bytes.get(), pinned_bytes);
            rig.cache.forget(block.clone());
            assert_eq!(rig.locked_bytes.get(), 0);
            map_over(&block);
            rig.assert_never_kept(&sent);
        }
    }
}
