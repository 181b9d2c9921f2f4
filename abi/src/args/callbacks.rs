//! The user's functions. They may call MPI, so the engine must be unlocked when they run.

use weft_engine::{Error, KeyvalId, Result, Status, TypeId};

use super::null_pointer;
use crate::face::{AttributeCall, call, face_of};
use crate::handles::Id;
use crate::tables::choice;
use crate::{Abi, Face};

#[derive(Clone, Copy)]
pub(crate) struct Callback {
    address: usize,
    face: Face,
    /// It takes `MPI_Count` where the plain form takes `int`.
    wide: bool,
}

impl Callback {
    /// # Safety
    /// `address` is null, a predefined callback, or a function of the type that it will be called as.
    pub(crate) unsafe fn new<A: Abi>(address: *mut u8, wide: bool) -> Callback {
        Callback { address: address as usize, face: face_of::<A>(), wide }
    }

    fn check(self, name: &str, code: i32) -> Result<()> {
        if code == 0 {
            return Ok(());
        }
        let standard = self.face.values().to_standard(choice::ERRORCODE, code);
        Err(Error::with_code(standard, format_args!("the {name} callback returned {code}")))
    }
}

macro_rules! callbacks {
    ($($name:ident: may be null = $may_be_null:literal,)*) => {$(
        #[derive(Clone, Copy)]
        pub struct $name(Callback);

        impl $name {
            pub(crate) fn new(callback: Callback, name: &str) -> Result<Self> {
                if callback.address != 0 || $may_be_null { Ok(Self(callback)) } else { Err(null_pointer(name)) }
            }
        }
    )*};
}

callbacks! {
    UserFunction: may be null = false,
    ErrhandlerFunction: may be null = false,
    CopyFunction: may be null = true,
    DeleteFunction: may be null = true,
    QueryFunction: may be null = true,
    FreeFunction: may be null = true,
    CancelFunction: may be null = true,
}

impl UserFunction {
    /// Reduces `count` elements that lie `extent` bytes apart, in several calls if an `int` is too small.
    ///
    /// # Safety
    /// Both buffers hold `count` elements of the datatype.
    pub unsafe fn call(
        self,
        input: *const u8,
        inout: *mut u8,
        count: usize,
        datatype: TypeId,
        extent: isize,
    ) {
        let Callback { address, face, wide } = self.0;
        let most = if wide { usize::MAX } else { i32::MAX as usize };
        for done in (0..count).step_by(most) {
            let (part, offset) = ((count - done).min(most), done as isize * extent);
            let (mut as_count, mut as_int) = (part as i64, part as i32);
            let part = if wide { (&raw mut as_count).cast() } else { (&raw mut as_int).cast() };
            let (input, inout) = (input.wrapping_offset(offset), inout.wrapping_offset(offset));
            // SAFETY: the caller's promise, and the function's type.
            unsafe { face.reduce(address, input, inout, part, datatype.number()) }
        }
    }
}

impl ErrhandlerFunction {
    pub(crate) fn call(self, object: impl Id, code: i32) {
        // SAFETY: the function's type.
        unsafe { self.0.face.handle_error(self.0.address, object.number(), code) }
    }
}

impl CopyFunction {
    pub(crate) fn call(
        self,
        object: usize,
        key: KeyvalId,
        value: usize,
        extra_state: usize,
    ) -> Result<Option<usize>> {
        match self.0.address {
            0 => Ok(None),
            address if address as i64 == self.0.face.values().numbers.comm_dup_fn => Ok(Some(value)),
            address => {
                let call = AttributeCall { object, keyval: key.number() as i32, value, extra_state };
                // SAFETY: the function's type.
                let (code, copy) = unsafe { self.0.face.copy(address, call) };
                self.0.check("attribute's copy", code).map(|()| copy)
            }
        }
    }
}

impl DeleteFunction {
    pub(crate) fn call(self, object: usize, key: KeyvalId, value: usize, extra_state: usize) -> Result<()> {
        if self.0.address == 0 {
            return Ok(());
        }
        let call = AttributeCall { object, keyval: key.number() as i32, value, extra_state };
        // SAFETY: the function's type.
        self.0.check("attribute's delete", unsafe { self.0.face.delete(self.0.address, call) })
    }
}

impl QueryFunction {
    /// The status counts even if the function fails.
    pub fn call(self, extra_state: usize) -> (Status, Result<()>) {
        let Callback { address, face, .. } = self.0;
        if address == 0 {
            return (Status::EMPTY, Ok(()));
        }
        let mut memory = [0u64; 4];
        assert!(face.status_bytes() <= size_of_val(&memory));
        let status = memory.as_mut_ptr().cast::<u8>();
        // SAFETY: the memory holds a status.
        unsafe { face.store_status(status, Status::EMPTY) };
        let code = call!(address, fn(usize, *mut u8) -> i32, extra_state, status);
        // SAFETY: as above.
        (unsafe { face.load_status(status) }, self.0.check("request's query", code))
    }
}

impl FreeFunction {
    pub fn call(self, extra_state: usize) -> Result<()> {
        match self.0.address {
            0 => Ok(()),
            address => self.0.check("request's free", call!(address, fn(usize) -> i32, extra_state)),
        }
    }
}

impl CancelFunction {
    pub fn call(self, extra_state: usize, complete: bool) -> Result<()> {
        match self.0.address {
            0 => Ok(()),
            address => {
                let code = call!(address, fn(usize, i32) -> i32, extra_state, complete.into());
                self.0.check("request's cancel", code)
            }
        }
    }
}
