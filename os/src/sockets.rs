//! What connected sockets can do beyond carrying bytes: pass a descriptor, name their peer, notice its silence.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::time::Duration;

use rustix::io::{Errno, retry_on_intr};
use rustix::net::{
    self, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage,
    SendFlags, sockopt,
};

/// The process at the other end of a Unix socket.
pub struct Credentials {
    pub is_own_user: bool,
    /// If it is visible from this PID namespace.
    pub pid: Option<u32>,
}

pub fn peer_credentials(socket: impl AsFd) -> io::Result<Credentials> {
    // rustix's type cannot hold the pid 0 of a peer in another PID namespace.
    let mut peer = libc::ucred { pid: 0, uid: 0, gid: 0 };
    let mut bytes = size_of_val(&peer) as libc::socklen_t;
    let (fd, value) = (socket.as_fd().as_raw_fd(), (&raw mut peer).cast());
    // SAFETY: `value` points to `bytes` writable bytes.
    if unsafe { libc::getsockopt(fd, libc::SOL_SOCKET, libc::SO_PEERCRED, value, &mut bytes) } != 0 {
        return Err(io::Error::last_os_error());
    }
    let is_own_user = peer.uid == rustix::process::geteuid().as_raw();
    Ok(Credentials { is_own_user, pid: (peer.pid > 0).then_some(peer.pid as u32) })
}

/// Returns how many bytes went. It raises no SIGPIPE.
pub fn send_with(
    socket: impl AsFd,
    bytes: &[u8],
    descriptor: Option<BorrowedFd<'_>>,
) -> Result<usize, Errno> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    if descriptor.is_some() {
        control.push(SendAncillaryMessage::ScmRights(descriptor.as_slice()));
    }
    retry_on_intr(|| net::sendmsg(&socket, &[IoSlice::new(bytes)], &mut control, SendFlags::NOSIGNAL))
}

/// Returns how many bytes came, and the descriptor that came with them.
pub fn receive_with(socket: impl AsFd, room: &mut [u8]) -> Result<(usize, Option<OwnedFd>), Errno> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let parts = &mut [IoSliceMut::new(room)];
    let message = retry_on_intr(|| net::recvmsg(&socket, parts, &mut control, RecvFlags::CMSG_CLOEXEC))?;
    let descriptor = control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next(),
        _ => None,
    });
    Ok((message.bytes, descriptor))
}

/// Makes a TCP connection send at once, and fail when its peer's host has been silent for about `limit`.
pub fn tune_tcp(socket: impl AsFd, limit: Duration) -> io::Result<()> {
    const PROBES: u32 = 4;
    let period = (limit / (PROBES + 1)).clamp(Duration::from_secs(1), Duration::from_secs(3600));
    sockopt::set_tcp_nodelay(&socket, true)?;
    sockopt::set_socket_keepalive(&socket, true)?;
    sockopt::set_tcp_keepidle(&socket, period)?;
    sockopt::set_tcp_keepintvl(&socket, period)?;
    Ok(sockopt::set_tcp_keepcnt(&socket, PROBES)?)
}

/// Whether the peer's host has acknowledged all that was written to a TCP socket.
pub fn is_acknowledged(socket: impl AsFd) -> bool {
    let mut bytes: libc::c_int = 0;
    // SAFETY: the request writes one `int`.
    unsafe { libc::ioctl(socket.as_fd().as_raw_fd(), libc::TIOCOUTQ, &mut bytes) };
    bytes == 0
}

/// For how long data sent on a TCP socket has gone unacknowledged. A peer that only has no room is not silent.
pub fn silence(socket: impl AsFd) -> Duration {
    // SAFETY: zeroes are a valid `tcp_info`, and the kernel writes no more than its size.
    let info = unsafe {
        let mut info: libc::tcp_info = std::mem::zeroed();
        let (fd, mut bytes) = (socket.as_fd().as_raw_fd(), size_of_val(&info) as libc::socklen_t);
        libc::getsockopt(fd, libc::IPPROTO_TCP, libc::TCP_INFO, (&raw mut info).cast(), &mut bytes);
        info
    };
    let is_retrying = info.tcpi_retransmits > 1 || info.tcpi_probes > 1;
    Duration::from_millis(if is_retrying { info.tcpi_last_ack_recv.into() } else { 0 })
}

/// A count of bytes from a call that must not block, which is 0 if it would have.
fn moved(result: isize) -> io::Result<usize> {
    usize::try_from(result).or_else(|_| match io::Error::last_os_error() {
        error if matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted) => Ok(0),
        error => Err(error),
    })
}

/// Sends what fits now on a socket of the program's, whose mode must stay as it is.
pub fn try_send(socket: RawFd, bytes: &[u8]) -> io::Result<usize> {
    // SAFETY: the call reads no more than `bytes`, and the kernel checks the descriptor.
    moved(unsafe {
        libc::send(socket, bytes.as_ptr().cast(), bytes.len(), libc::MSG_DONTWAIT | libc::MSG_NOSIGNAL)
    })
}

/// As [`try_send`]. The end of the stream is an error.
pub fn try_receive(socket: RawFd, room: &mut [u8]) -> io::Result<usize> {
    // SAFETY: the call writes no more than `room`, and the kernel checks the descriptor.
    match unsafe { libc::recv(socket, room.as_mut_ptr().cast(), room.len(), libc::MSG_DONTWAIT) } {
        0 if !room.is_empty() => Err(io::ErrorKind::UnexpectedEof.into()),
        result => moved(result),
    }
}
