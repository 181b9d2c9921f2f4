//! Views of the caller's statuses. Writing to an ignored one does nothing.

use weft_engine::{Error, Result, Status, error};

use crate::face::face_of;
use crate::tables::choice;
use crate::{Abi, Face, errors};

#[derive(Clone, Copy)]
pub struct StatusSlot {
    /// Null if ignored.
    address: *mut u8,
    face: Face,
}

impl StatusSlot {
    /// # Safety
    /// `address` is `MPI_STATUS_IGNORE`, or points to a status for as long as the view is used.
    #[inline(always)]
    pub(crate) unsafe fn new<A: Abi>(address: *mut u8) -> StatusSlot {
        let ignored = address as i64 == A::VALUES.numbers.status_ignore;
        StatusSlot { address: if ignored { std::ptr::null_mut() } else { address }, face: face_of::<A>() }
    }

    #[inline(always)]
    pub fn is_ignored(self) -> bool {
        self.address.is_null()
    }

    /// Leaves `MPI_ERROR` alone, as all calls but those that complete several requests must.
    #[inline(always)]
    pub fn set(self, status: Status) {
        if !self.is_ignored() {
            // SAFETY: it points to a status.
            unsafe { self.face.store_status(self.address, status) }
        }
    }

    /// Sets `MPI_ERROR` to the error's code, whose string then tells its message.
    pub fn set_error(self, error: &Error) {
        self.set_code(errors::remember(error));
    }

    /// Sets `MPI_ERROR`.
    pub fn set_code(self, code: i32) {
        if let Ok(field) = self.error_field() {
            // SAFETY: the field is within the status.
            unsafe { field.write(self.face.values().to_own(choice::ERRORCODE, code)) }
        }
    }

    pub fn get(self) -> Result<Status> {
        let address = self.present()?;
        // SAFETY: it points to a status.
        Ok(unsafe { self.face.load_status(address) })
    }

    /// Reads `MPI_ERROR`.
    pub fn code(self) -> Result<i32> {
        let field = self.error_field()?;
        // SAFETY: the field is within the status.
        Ok(self.face.values().to_standard(choice::ERRORCODE, unsafe { field.read() }))
    }

    /// Copies every field as it is, whether or not a call has set it.
    pub fn copy_from(self, other: StatusSlot) -> Result<()> {
        let (from, to) = (other.present()?, self.present()?);
        // SAFETY: both point to statuses of this face.
        unsafe { to.copy_from(from, self.face.status_bytes()) };
        Ok(())
    }

    fn error_field(self) -> Result<*mut i32> {
        Ok(self.present()?.wrapping_add(self.face.status_error_offset()).cast())
    }

    fn present(self) -> Result<*mut u8> {
        if self.is_ignored() {
            return Err(error!(Arg, "status is MPI_STATUS_IGNORE or null, but this call needs a status"));
        }
        Ok(self.address)
    }
}

#[derive(Clone, Copy)]
pub struct Statuses {
    first: StatusSlot,
    len: usize,
}

impl Statuses {
    /// # Safety
    /// As for [`StatusSlot::new`], with `len` statuses.
    #[inline(always)]
    pub(crate) unsafe fn new<A: Abi>(base: *mut u8, len: i32) -> Statuses {
        // SAFETY: the caller's promise.
        Statuses { first: unsafe { StatusSlot::new::<A>(base) }, len: len.max(0) as usize }
    }

    #[inline(always)]
    pub fn is_ignored(self) -> bool {
        self.first.is_ignored()
    }

    #[inline(always)]
    pub fn at(self, index: usize) -> StatusSlot {
        if self.is_ignored() {
            return self.first;
        }
        assert!(index < self.len);
        let address = self.first.address.wrapping_add(index * self.first.face.status_bytes());
        StatusSlot { address, ..self.first }
    }
}
