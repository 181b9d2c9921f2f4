//! The standard ABI of MPI 5.0: `libmpi_abi.so.1`.

use weft_abi::{Abi, Values, event_loops, tables};
use weft_engine::Status;

struct Standard;

#[repr(C, packed(4))]
struct RawStatus {
    source: i32,
    tag: i32,
    error: i32,
    cancelled: i32,
    bytes: u64,
    spare: [i32; 2],
}

impl Abi for Standard {
    const VALUES: &'static Values = &tables::STANDARD;

    /// A pointer in C, but never followed.
    type Handle = usize;

    #[inline(always)]
    fn number(handle: usize) -> usize {
        handle
    }

    #[inline(always)]
    fn handle(number: usize) -> usize {
        number
    }

    weft_abi::status_with_plain_fields!(RawStatus);
}

weft_abi::export_functions!(Standard);

#[unsafe(no_mangle)]
unsafe extern "C" fn MPIX_Wait_timeout(
    request: *mut u8,
    seconds: f64,
    flag: *mut u8,
    status: *mut u8,
) -> i32 {
    // SAFETY: `mpi.h` asks the same of its caller.
    unsafe { event_loops::wait_timeout::<Standard>(request, seconds, flag, status) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn MPIX_Request_get_fd(request: usize, descriptor: *mut i32) -> i32 {
    // SAFETY: as above.
    unsafe { event_loops::request_get_fd::<Standard>(request, descriptor) }
}
