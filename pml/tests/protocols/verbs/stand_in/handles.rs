//! The C structures that a program holds, and the ways in which C functions report.

use std::ffi::c_int;
use std::ptr::null_mut;

use super::Shared;
use super::world::{Verdict, World};

/// A pointer to the C structure is a pointer to this.
#[repr(C)]
pub struct Handle<T> {
    fields: T,
    pub shared: Shared,
    pub id: usize,
}

impl<T> Handle<T> {
    pub fn make(fields: T, shared: &Shared, id: usize) -> *mut T {
        Box::into_raw(Box::new(Handle { fields, shared: shared.clone(), id })).cast()
    }

    /// # Safety
    /// `object` is from [`Handle::make`], and is not freed while the result is used.
    pub unsafe fn of<'a>(object: *mut T) -> &'a Handle<T> {
        // SAFETY: as the caller promises.
        unsafe { &*object.cast() }
    }

    /// # Safety
    /// `object` is from [`Handle::make`], and is not used again.
    pub unsafe fn free(object: *mut T) {
        // SAFETY: as the caller promises.
        drop(unsafe { Box::from_raw(object.cast::<Handle<T>>()) });
    }

    /// A refusal sets `errno`, and is returned as that.
    pub fn call<R>(&self, action: impl FnOnce(&mut World, usize) -> Verdict<R>) -> Result<R, c_int> {
        let mut world = self.shared.world();
        let outcome = action(&mut world, self.id).map_err(|refusal| world.note(refusal));
        drop(world);
        // SAFETY: every thread has an `errno`.
        outcome.inspect_err(|&errno| unsafe { *libc::__errno_location() = errno })
    }

    pub fn status(&self, action: impl FnOnce(&mut World, usize) -> Verdict) -> c_int {
        self.call(action).err().unwrap_or(0)
    }

    /// `action` returns the new object's number and fields.
    pub fn create<U>(&self, action: impl FnOnce(&mut World, usize) -> Verdict<(usize, U)>) -> *mut U {
        self.call(action).map_or(null_mut(), |(id, fields)| Handle::make(fields, &self.shared, id))
    }
}
