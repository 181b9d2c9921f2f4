//! Signals as a descriptor to poll, so that no handler runs.

use std::ffi::CStr;
use std::os::fd::{AsFd, BorrowedFd, FromRawFd, OwnedFd};
use std::{io, mem, ptr, slice};

pub struct Signals(OwnedFd);

pub struct Caught {
    pub signal: i32,
    pub sender: u32,
    /// A key was pressed, so the whole foreground process group has the signal.
    pub from_terminal: bool,
}

impl Signals {
    /// Blocks `signals`, and gives them the default action for children to inherit.
    pub fn catch(signals: &[i32]) -> io::Result<Signals> {
        mask(libc::SIG_BLOCK, signals);
        signals.iter().copied().for_each(restore_default);
        // SAFETY: the set is initialised, and a descriptor that is returned is new.
        match unsafe { libc::signalfd(-1, &set_of(signals), libc::SFD_CLOEXEC | libc::SFD_NONBLOCK) } {
            -1 => Err(io::Error::last_os_error()),
            // SAFETY: nothing else owns it.
            fd => Ok(Signals(unsafe { OwnedFd::from_raw_fd(fd) })),
        }
    }

    pub fn take(&self) -> Option<Caught> {
        // SAFETY: the record is plain integers, so it is valid as zeros and may be written as bytes.
        let info = unsafe {
            let mut info: libc::signalfd_siginfo = mem::zeroed();
            let bytes = slice::from_raw_parts_mut((&raw mut info).cast::<u8>(), size_of_val(&info));
            rustix::io::read(&self.0, bytes).ok()?;
            info
        };
        let signal = info.ssi_signo as i32;
        let has_key = [libc::SIGINT, libc::SIGQUIT, libc::SIGTSTP].contains(&signal);
        Some(Caught {
            signal,
            sender: info.ssi_pid,
            from_terminal: has_key && info.ssi_code == libc::SI_KERNEL,
        })
    }
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

fn set_of(signals: &[i32]) -> libc::sigset_t {
    // SAFETY: a set is plain integers, and these calls write only to it.
    unsafe {
        let mut set = mem::zeroed();
        libc::sigemptyset(&mut set);
        for &signal in signals {
            libc::sigaddset(&mut set, signal);
        }
        set
    }
}

/// Changes the calling thread's mask, as `sigprocmask` does.
pub fn mask(how: i32, signals: &[i32]) {
    // SAFETY: the set is initialised, and the old one is not asked for.
    unsafe { libc::sigprocmask(how, &set_of(signals), ptr::null_mut()) };
}

pub fn restore_default(signal: i32) {
    // SAFETY: no handler is installed.
    unsafe { libc::signal(signal, libc::SIG_DFL) };
}

pub fn is_ignored(signal: i32) -> bool {
    // SAFETY: the record is valid as zeros, and the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}

/// Signals one process, which may have ended already.
pub fn send(pid: u32, signal: i32) {
    // SAFETY: no memory is involved.
    unsafe { libc::kill(pid as i32, signal) };
}

/// Stops this process as an uncaught SIGTSTP would, and returns once it is continued.
pub fn suspend() {
    send(std::process::id(), libc::SIGTSTP);
    mask(libc::SIG_UNBLOCK, &[libc::SIGTSTP]);
    mask(libc::SIG_BLOCK, &[libc::SIGTSTP]);
}

/// Such as "signal 11 (Segmentation fault)".
pub fn describe(signal: i32) -> String {
    // SAFETY: the result is a string, valid until this thread calls again.
    let meaning = unsafe { CStr::from_ptr(libc::strsignal(signal)) };
    format!("signal {signal} ({})", meaning.to_string_lossy())
}
