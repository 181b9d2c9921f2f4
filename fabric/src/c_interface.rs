//! Declaring part of a C library's interface, so that a test can check it against the headers.

/// Declares C structures, and for the test `OFFSETS`. A field whose name begins with `_` is filling.
macro_rules! c_structs {
    ($($name:ident { $($field:ident: $type:ty,)* })*) => {
        $(
            #[allow(non_camel_case_types)]
            #[derive(Clone, Copy)]
            #[repr(C)]
            pub struct $name { $(pub $field: $type,)* }
        )*

        #[cfg(test)]
        const OFFSETS: &[(&str, &str, usize)] =
            &[$($((stringify!($name), stringify!($field), std::mem::offset_of!($name, $field)),)*)*];
    };
}
pub(crate) use c_structs;

/// Has the C compiler confirm the offsets, and that each expression has its value.
#[cfg(test)]
pub fn check_against(headers: &[&str], offsets: &[(&str, &str, usize)], values: &[(&str, u64)]) {
    use std::io::Write;
    use std::process::{Command, Stdio};

    let offsets = offsets.iter().filter(|(_, field, _)| !field.starts_with('_'));
    let offsets = offsets.map(|(name, field, offset)| {
        format!("offsetof(struct {name}, {}) == {offset}", field.trim_start_matches("r#"))
    });
    let arguments = ["-fsyntax-only", "-x", "c", "-"];
    let mut cc = Command::new("cc").args(arguments).stdin(Stdio::piped()).spawn().unwrap();
    let mut source = cc.stdin.take().unwrap();
    headers.iter().for_each(|header| writeln!(source, "#include <{header}.h>").unwrap());
    for check in offsets.chain(values.iter().map(|(expression, value)| format!("{expression} == {value}u"))) {
        writeln!(source, "_Static_assert({check}, \"{check}\");").unwrap();
    }
    drop(source);
    assert!(cc.wait().unwrap().success());
}
