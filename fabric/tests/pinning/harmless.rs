//! Watching must not make the program's own calls fail or hang.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::thread;

use crate::rig::*;

fn descriptors_of(kind: &str) -> Vec<i32> {
    let is_of_kind =
        |fd: &i32| fs::read_link(format!("/proc/self/fd/{fd}")).is_ok_and(|to| to.as_os_str() == kind);
    (0..100).filter(is_of_kind).collect()
}

fn own_userfaultfd() -> usize {
    // SAFETY: it takes only flags; this one is for user-mode faults.
    let fd = unsafe { libc::syscall(libc::SYS_userfaultfd, 1) } as usize;
    control(fd, 0x3f, [0xaa, 0, 0]);
    fd
}

fn control<const WORDS: usize>(fd: usize, number: u32, mut argument: [usize; WORDS]) {
    // SAFETY: the request holds the argument's size.
    let code = unsafe { libc::ioctl(fd as _, libc::_IOWR::<[usize; WORDS]>(0xaa, number), &mut argument) };
    assert_eq!(code, 0);
}

fn mapping_count() -> usize {
    fs::read_to_string("/proc/self/maps").unwrap().lines().count()
}

alone! {
    fn reading_into_a_discarded_buffer() {
        let (mut rig, buffer, source) = (Rig::new(), map(MIB), File::open("/dev/zero").unwrap());
        rig.keep(&buffer);
        call!(madvise(buffer.start, MIB, libc::MADV_DONTNEED));
        assert_eq!(call!(read(source.as_raw_fd(), buffer.start, MIB)), MIB);
        rig.keep(&buffer);
    }

    fn growing_a_block_of_which_parts_were_sent() {
        let (mut rig, block) = (Rig::new(), map(8 * MIB));
        rig.keep(&part(&block, MIB, MIB));
        let before = mapping_count();
        (0..100).for_each(|nth| rig.keep(&part(&block, nth * MIB / 16, page_bytes())));
        assert!(mapping_count() < before + 10);
        let start = call!(mremap(block.start, 8 * MIB, 16 * MIB, libc::MREMAP_MAYMOVE));
        rig.keep(&(start..start + 16 * MIB));
    }

    fn a_program_that_has_its_own_userfaultfd_keeps_all_memory_for_it() {
        let (fd, buffer) = (own_userfaultfd(), map(MIB));
        Rig::new().assert_never_kept(&buffer);
        control(fd, 0, [buffer.start, MIB, 2, 0]);
    }

    fn memory_that_another_userfaultfd_has_is_never_kept() {
        let (mut rig, buffer) = (Rig::new(), map(MIB));
        rig.keep(&buffer);
        map_over(&buffer);
        control(own_userfaultfd(), 0, [buffer.start, MIB, 2, 0]);
        rig.assert_never_kept(&buffer);
    }

    fn closing_the_descriptor_and_using_its_number() {
        let (mut rig, buffer, (mut output, mut input)) = (Rig::new(), map(MIB), io::pipe().unwrap());
        rig.keep(&buffer);
        let number = descriptors_of("anon_inode:[userfaultfd]")[0];
        call!(dup2(output.as_raw_fd(), number));
        input.write_all(&[7; 64]).unwrap();
        map_over(&buffer);
        rig.assert_never_kept(&buffer);
        assert_eq!(rig.locked_bytes.get(), 0);
        // The end comes only if the watcher holds no copy of the pipe.
        drop(input);
        assert_eq!(output.read_to_end(&mut Vec::new()).unwrap(), 64);
    }

    fn a_forked_child_that_outlives_the_cache() {
        let (mut rig, buffer, (output, input)) = (Rig::new(), map(MIB), io::pipe().unwrap());
        rig.keep(&buffer);
        let (child, mut status) = (call!(fork()), 0);
        if child == 0 {
            drop(input);
            map_over(&buffer);
            let hit = rig.hits(&buffer);
            call!(read(output.as_raw_fd(), buffer.start, 1));
            // SAFETY: it ends the child.
            unsafe { libc::_exit(hit.into()) };
        }
        assert!(rig.hits(&buffer));
        drop(rig);
        call!(munmap(buffer.start, MIB));
        drop(input);
        call!(waitpid(child, &raw mut status, 0));
        assert_eq!(status, 0);
    }

    fn exiting_while_threads_cause_events() {
        let buffer = map(MIB);
        Rig::new().keep(&buffer);
        let (started, starts) = std::sync::mpsc::sync_channel(0);
        for started in [started.clone(), started] {
            thread::spawn(move || loop {
                let _ = started.try_send(call!(madvise(buffer.start, MIB, libc::MADV_DONTNEED)));
            });
        }
        assert_eq!(starts.iter().take(10).count(), 10);
    }

    fn the_watcher_takes_no_signal_and_starts_only_when_needed() {
        let watchers = || {
            let tasks = fs::read_dir("/proc/self/task").unwrap();
            let statuses = tasks.map(|task| fs::read_to_string(task.unwrap().path().join("status")).unwrap());
            statuses.filter(|status| status.contains("weft-watch")).collect::<Vec<_>>()
        };
        let mut rigs = [Rig::new(), Rig::new()];
        assert!(watchers().is_empty());
        rigs.iter_mut().for_each(|rig| rig.keep(&map(MIB)));
        let [status] = &watchers()[..] else { panic!("caches share one watcher") };
        // All but SIGKILL, SIGSTOP and the two that libc needs.
        assert!(status.contains("SigBlk:\tfffffffe7ffbfeff"), "{status}");
    }

    fn a_kernel_that_refuses_leaves_registration_for_each_transfer() {
        let step = |code: u32, k: u32, jf| libc::sock_filter { code: code as u16, jt: 0, jf, k };
        let mut steps = [
            step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
            step(libc::BPF_JMP | libc::BPF_JEQ, libc::SYS_userfaultfd as u32, 1),
            step(libc::BPF_RET, libc::SECCOMP_RET_ERRNO | libc::EPERM as u32, 0),
            step(libc::BPF_RET, libc::SECCOMP_RET_ALLOW, 0),
        ];
        let filter = libc::sock_fprog { len: 4, filter: steps.as_mut_ptr() };
        // SAFETY: the filter is whole, and denies this thread one call.
        unsafe {
            assert_eq!(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1usize, 0usize, 0usize, 0usize), 0);
            assert_eq!(libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER as usize, &filter), 0);
        }
        Rig::new().assert_never_kept(&map(MIB));
    }
}
