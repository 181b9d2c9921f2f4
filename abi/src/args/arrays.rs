//! Views of the caller's arrays, which convert an element when it is read or written.

use weft_engine::{Class, Error, Result, error};

use super::{Role, load, require, store};

/// An array whose length another argument gives. It lives no longer than the call.
#[derive(Clone, Copy)]
pub struct Array<T> {
    base: *mut u8,
    len: usize,
    load: unsafe fn(*mut u8, usize) -> T,
    store: unsafe fn(*mut u8, usize, T),
}

#[cold]
#[inline(never)]
fn negative_length(name: &str, len: i64) -> Error {
    let class = match name {
        "ndims" => Class::Dims,
        _ if name.ends_with("count") => Class::Count,
        _ => Class::Arg,
    };
    Error::new(class, format_args!("{name} is {len}, but must not be negative"))
}

impl<T> Array<T> {
    /// # Safety
    /// `base` is null, or points to `len` values of the role.
    #[inline(always)]
    pub(crate) unsafe fn new<A, R: Role<A, Value = T>>(
        base: *mut u8,
        name: &'static str,
        len: i64,
        len_name: &'static str,
    ) -> Result<Self> {
        let len = usize::try_from(len).map_err(|_| negative_length(len_name, len))?;
        if len > 0 {
            require(base, name)?;
        }
        Ok(Array { base, len, load: load::<A, R>, store: store::<A, R> })
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> T {
        assert!(index < self.len);
        // SAFETY: the index is within the array.
        unsafe { (self.load)(self.base, index) }
    }

    #[inline(always)]
    pub fn set(&self, index: usize, value: T) {
        assert!(index < self.len);
        // SAFETY: the index is within the array.
        unsafe { (self.store)(self.base, index, value) }
    }

    #[inline(always)]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = T> {
        (0..self.len).map(|index| self.get(index))
    }

    /// Writes from the start, until either the array or the values end.
    pub fn fill(&self, values: impl IntoIterator<Item = T>) {
        (0..self.len).zip(values).for_each(|(index, value)| self.set(index, value));
    }

    pub fn to_vec(self) -> Result<Vec<T>> {
        let mut values = Vec::new();
        values
            .try_reserve_exact(self.len)
            .map_err(|_| error!(NoMem, "no memory for {} elements", self.len))?;
        values.extend(self.iter());
        Ok(values)
    }
}

/// An array whose length only the body knows, and which may be significant on some ranks alone.
#[derive(Clone, Copy)]
pub struct OpenArray<T> {
    empty: Array<T>,
    name: &'static str,
}

impl<T: Copy> OpenArray<T> {
    pub(crate) fn new<A, R: Role<A, Value = T>>(base: *mut u8, name: &'static str) -> Self {
        OpenArray { empty: Array { base, len: 0, load: load::<A, R>, store: store::<A, R> }, name }
    }

    pub fn name(&self) -> &'static str {
        self.name
    }

    /// Whether it is a constant with this value, such as `MPI_UNWEIGHTED`.
    pub fn is_at(&self, address: i64) -> bool {
        self.empty.base as i64 == address
    }

    /// # Safety
    /// The standard obliges the caller to pass `len` elements.
    pub unsafe fn first(&self, len: usize) -> Result<Array<T>> {
        if len > 0 {
            require(self.empty.base, self.name)?;
        }
        Ok(Array { len, ..self.empty })
    }

    /// # Safety
    /// As for [`OpenArray::first`].
    pub unsafe fn read(&self, len: usize) -> Result<Vec<T>> {
        // SAFETY: the caller's promise.
        unsafe { self.first(len) }?.to_vec()
    }
}
