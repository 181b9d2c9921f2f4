//! Every way in which an address comes to name other pages.

use std::hint::black_box;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::sync::{Mutex, mpsc};
use std::thread;

use libc::{MADV_DONTNEED, MAP_FIXED_NOREPLACE, MREMAP_FIXED, MREMAP_MAYMOVE, PROT_READ, PROT_WRITE};

use crate::rig::*;

/// Two caches keep a buffer, whose pages `change` then replaces.
fn survives(change: impl Fn(&Range<usize>)) {
    let (mut rigs, buffer) = ([Rig::new(), Rig::new()], map(MIB));
    for _ in 0..3 {
        rigs.iter_mut().for_each(|rig| rig.keep(&buffer));
        change(&buffer);
    }
    rigs.iter_mut().for_each(|rig| rig.keep(&buffer));
}

fn discard(range: &Range<usize>) {
    call!(madvise(range.start, range.len(), MADV_DONTNEED));
    stamp(range.clone());
}

fn move_over(from: &Range<usize>, to: &Range<usize>, flags: i32) {
    let flags = flags | MREMAP_MAYMOVE | MREMAP_FIXED;
    // SAFETY: both ranges are the test's own.
    let moved = unsafe { libc::mremap(from.start as _, from.len(), to.len(), flags, to.start) };
    assert_eq!(moved as usize, to.start);
}

fn attach_over(range: &Range<usize>) {
    let segment = call!(shmget(libc::IPC_PRIVATE, range.len(), 0o600));
    call!(shmat(segment, range.start, libc::SHM_REMAP));
    call!(shmctl(segment, libc::IPC_RMID, 0));
    stamp(range.clone());
}

alone! {
    fn unmapping_and_mapping_again() {
        survives(|buffer| {
            call!(munmap(buffer.start, MIB));
            map_over(buffer);
        });
    }

    fn mapping_over_all_or_one_page() {
        survives(map_over);
        survives(|buffer| map_over(&part(buffer, MIB / 2, page_bytes())));
    }

    fn discarding_now_or_lazily() {
        survives(discard);
        survives(|buffer| discard(&part(buffer, MIB - page_bytes(), page_bytes())));
        survives(|buffer| {
            call!(madvise(buffer.start, MIB, libc::MADV_FREE));
            stamp(buffer.clone());
        });
    }

    fn moving_away_or_onto_or_shrinking() {
        survives(|buffer| {
            move_over(buffer, &map(2 * MIB), 0);
            map_over(buffer);
        });
        survives(|buffer| {
            move_over(buffer, &map(MIB), libc::MREMAP_DONTUNMAP);
            stamp(buffer.clone());
        });
        survives(|buffer| move_over(&map(MIB), buffer, 0));
        survives(|buffer| {
            call!(mremap(buffer.start, MIB, MIB / 2, 0));
            call!(mremap(buffer.start, MIB / 2, MIB, 0));
            stamp(part(buffer, MIB / 2, MIB / 2));
        });
    }

    fn attaching_a_segment_which_has_no_event() {
        survives(|buffer| {
            attach_over(buffer);
            call!(shmdt(buffer.start));
            map_over(buffer);
        });
        let (mut rig, buffer) = (Rig::new(), map(MIB));
        rig.keep(&buffer);
        attach_over(&part(&buffer, MIB / 2, page_bytes()));
        rig.assert_never_kept(&buffer);
    }

    fn more_changes_than_the_log_holds() {
        let (mut rig, buffer, other) = (Rig::new(), map(MIB), map(page_bytes()));
        rig.keep(&other);
        rig.keep(&buffer);
        discard(&buffer);
        (0..1500).for_each(|_| discard(&other));
        rig.keep(&buffer);
    }

    fn shrinking_the_heap() {
        let mut rig = Rig::new();
        for _ in 0..3 {
            let start = call!(sbrk(2 * MIB)).next_multiple_of(page_bytes());
            rig.keep(&stamp(start..start + MIB));
            // Unless `malloc` has grown it too.
            if call!(sbrk(0)) <= start + 2 * MIB {
                call!(sbrk(-2 * MIB as isize));
            }
        }
        assert!(rig.cache.counts().invalidations > 0);
    }

    fn the_stack_of_a_thread_that_has_ended() {
        let mut rig = Rig::new();
        for _ in 0..3 {
            let ((lend, borrow), (give_back, take_back)) = (mpsc::channel(), mpsc::channel());
            let lender = thread::spawn(move || {
                let mut array = [0u8; MIB / 2];
                let start = black_box(array.as_mut_ptr()) as usize;
                lend.send(stamp(start..start + MIB / 2)).unwrap();
                take_back.recv().unwrap()
            });
            let array = borrow.recv().unwrap();
            // The top of a stack is left as it is.
            rig.keep(&part(&array, 0, MIB / 4));
            give_back.send(()).unwrap();
            lender.join().unwrap();
        }
    }

    fn files_shared_memory_and_read_only_memory_are_never_kept() {
        static mut ARRAY: [u8; MIB] = [1; MIB];
        let file = weft_os::mapping::memory_file("test").unwrap();
        call!(ftruncate(file.as_raw_fd(), MIB));
        let (mut rig, constant) = (Rig::new(), map(MIB));
        call!(mprotect(constant.start, MIB, PROT_READ));
        for buffer in [
            &raw mut ARRAY as usize..&raw mut ARRAY as usize + MIB,
            map_at(0, MIB, libc::MAP_SHARED, file.as_raw_fd()),
            map_at(0, MIB, libc::MAP_PRIVATE, file.as_raw_fd()),
            map_at(0, MIB, libc::MAP_SHARED | libc::MAP_ANONYMOUS, -1),
            constant,
        ] {
            rig.assert_never_kept(&buffer);
            assert!(rig.send(&part(&buffer, 0, MIB / 16)).is_none(), "a small one is cheaper to stage");
        }
    }

    fn memory_that_became_read_only_is_registered_for_each_transfer() {
        let (mut rig, buffer) = (Rig::new(), map(2 * MIB));
        rig.keep(&part(&buffer, 0, MIB));
        call!(mprotect(buffer.start, 2 * MIB, PROT_READ));
        rig.assert_never_kept(&part(&buffer, MIB, MIB));
    }

    fn an_address_that_is_mapped_again_while_its_munmap_still_waits() {
        let (mut rig, (order, orders)) = (Rig::new(), mpsc::channel());
        let (report, reports) = mpsc::channel();
        thread::spawn(move || {
            orders.iter().for_each(|(start, bytes): (usize, usize)| report.send(call!(munmap(start, bytes))).unwrap())
        });
        // Too small a hole for anything else to take.
        let buffer = part(&map(MIB), MIB / 2, page_bytes());
        for _ in 0..1000 {
            rig.keep(&buffer);
            order.send((buffer.start, buffer.len())).unwrap();
            let (access, flags) = (PROT_READ | PROT_WRITE, PRIVATE | MAP_FIXED_NOREPLACE);
            // SAFETY: it replaces nothing.
            while unsafe { libc::mmap(buffer.start as _, buffer.len(), access, flags, -1, 0) } == libc::MAP_FAILED {
                thread::yield_now();
            }
            rig.send(&stamp(buffer.clone()));
            reports.recv().unwrap();
        }
    }

    fn random_sends_while_another_thread_replaces_their_neighbours() {
        const SLOTS: usize = 16;
        let slot_bytes = 4 * page_bytes();
        let (memory, owners) = (map(SLOTS * slot_bytes), [const { Mutex::new(()) }; SLOTS]);
        let take = |random: &mut fastrand::Rng, most: usize| {
            let first = random.usize(..SLOTS);
            let owned: Vec<_> = owners[first..].iter().take(random.usize(1..=most)).map(Mutex::lock).collect();
            (part(&memory, first * slot_bytes, owned.len() * slot_bytes), owned)
        };
        let mut rig = Rig::new();
        rig.keep(&memory);
        thread::scope(|scope| {
            let changer = scope.spawn(|| {
                let mut random = fastrand::Rng::with_seed(1);
                for _ in 0..3000 {
                    let (slots, _owned) = take(&mut random, 2);
                    match random.u8(..3) {
                        0 => discard(&slots),
                        1 => map_over(&slots),
                        _ => move_over(&map(slots.len()), &slots, 0),
                    }
                }
            });
            let mut random = fastrand::Rng::with_seed(2);
            while !changer.is_finished() || rig.cache.counts().hits < 100 {
                let (slots, _owned) = take(&mut random, 4);
                rig.send(&(slots.start + random.usize(..page_bytes())..slots.end - random.usize(..page_bytes())));
            }
        });
        rig.keep(&memory);
        assert!(rig.cache.counts().invalidations > 0);
    }
}
