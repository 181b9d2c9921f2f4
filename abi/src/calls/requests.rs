//! Starting, cancelling and freeing requests; generalized requests; the fields of a status.

use weft_engine::{Generalized, Guard, Outcome, RequestId, Result, Status};

use crate::args::{Array, CancelFunction, FreeFunction, QueryFunction, StatusSlot};

pub fn start(mpi: &mut Guard, request: &mut RequestId) -> Result<()> {
    mpi.start(*request)
}

pub fn startall(mpi: &mut Guard, _count: i32, requests: Array<RequestId>) -> Result<()> {
    requests.iter().try_for_each(|request| mpi.start(request))
}

pub fn cancel(mpi: &mut Guard, request: &mut RequestId) -> Result<()> {
    mpi.cancel(*request)
}

pub fn request_free(mpi: &mut Guard, request: &mut RequestId) -> Result<()> {
    mpi.check_freeable(*request)?;
    mpi.free_request(std::mem::replace(request, RequestId::NULL))
}

struct Callbacks {
    query: QueryFunction,
    free: FreeFunction,
    cancel: CancelFunction,
    extra_state: usize,
}

impl Generalized for Callbacks {
    fn query(&self) -> Outcome {
        let (status, result) = self.query.call(self.extra_state);
        Outcome { status, error: result.err() }
    }

    fn free(&self) -> Result<()> {
        self.free.call(self.extra_state)
    }

    fn cancel(&self, complete: bool) -> Result<()> {
        self.cancel.call(self.extra_state, complete)
    }
}

pub fn grequest_start(
    mpi: &mut Guard,
    query: QueryFunction,
    free: FreeFunction,
    cancel: CancelFunction,
    extra_state: *mut u8,
) -> Result<RequestId> {
    mpi.start_generalized(Callbacks { query, free, cancel, extra_state: extra_state as usize })
}

pub fn grequest_complete(mpi: &mut Guard, request: RequestId) -> Result<()> {
    mpi.complete_generalized(request)
}

pub fn test_cancelled(_: &mut Guard, status: StatusSlot) -> Result<bool> {
    Ok(status.get()?.cancelled)
}

pub fn status_get_source(_: &mut Guard, status: StatusSlot) -> Result<i32> {
    Ok(status.get()?.source)
}

pub fn status_get_tag(_: &mut Guard, status: StatusSlot) -> Result<i32> {
    Ok(status.get()?.tag)
}

pub fn status_get_error(_: &mut Guard, status: StatusSlot) -> Result<i32> {
    status.code()
}

pub fn status_set_cancelled(_: &mut Guard, status: StatusSlot, cancelled: bool) -> Result<()> {
    status.get().map(|old| status.set(Status { cancelled, ..old }))
}

pub fn status_set_source(_: &mut Guard, status: StatusSlot, source: i32) -> Result<()> {
    status.get().map(|old| status.set(Status { source, ..old }))
}

pub fn status_set_tag(_: &mut Guard, status: StatusSlot, tag: i32) -> Result<()> {
    status.get().map(|old| status.set(Status { tag, ..old }))
}

pub fn status_set_error(_: &mut Guard, status: StatusSlot, code: i32) -> Result<()> {
    status.get().map(|_| status.set_code(code))
}
