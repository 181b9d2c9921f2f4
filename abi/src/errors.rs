//! Turns an error into its line of text and its code, and calls the handler.
//!
//! A call returns the class itself as its code, since many programs compare the two. The line
//! stays with the thread, as the string of that code, until the thread meets the class again.

use std::cell::RefCell;
use std::collections::BTreeMap;

use weft_engine::{Class, Error, error};

use crate::tables::{CLASS_NAMES, choice};
use crate::{Face, handles};

/// With its null byte, a line fits the smallest `MPI_MAX_ERROR_STRING` of any ABI.
const MOST_LINE_BYTES: usize = 255;

thread_local! {
    static LATEST_LINES: RefCell<BTreeMap<i32, String>> = const { RefCell::new(BTreeMap::new()) };
}

/// What the table says about a function.
pub struct Call {
    pub name: &'static str,
    /// It returns errors without calling a handler.
    pub quiet: bool,
    /// Names of arguments, each with the class of the errors that it may cause.
    pub arguments: &'static [(&'static str, Class)],
}

#[cold]
#[inline(never)]
pub fn unsupported() -> Error {
    error!(UnsupportedOperation, "Weft does not offer this function yet; `weft info` lists all such")
}

/// `words` holds the values of the call's arguments. Returns the code for the caller.
#[cold]
#[inline(never)]
pub fn raise(face: Face, call: &Call, words: &[i64], error: Error) -> i32 {
    let suspects = call.arguments.iter().zip(words).filter(|((_, class), _)| *class == error.class());
    let suspects: Vec<_> =
        suspects.map(|(&(name, class), &word)| format!("{name}={}", show(class, word))).collect();
    let place = if suspects.is_empty() {
        call.name.into()
    } else {
        format!("{}({})", call.name, suspects.join(", "))
    };
    let line = keep(error.code(), format!("{place}: {}: {error}", class_name(error.code())));
    if !call.quiet {
        eprintln!("{line}");
        std::process::exit(error.code());
    }
    face.values().to_own(choice::ERRORCODE, error.code())
}

/// Returns the code of an error that goes into a status.
#[cold]
pub fn remember(error: &Error) -> i32 {
    keep(error.code(), format!("{}: {error}", class_name(error.code())));
    error.code()
}

fn keep(code: i32, mut line: String) -> String {
    line.truncate(line.floor_char_boundary(MOST_LINE_BYTES));
    // A thread that is ending may have lost its table already.
    let _ = LATEST_LINES.try_with(|lines| lines.borrow_mut().insert(code, line.clone()));
    line
}

fn class_name(code: i32) -> String {
    CLASS_NAMES.iter().find(|class| class.0 == code).map_or(format!("error {code}"), |class| class.1.into())
}

fn show(class: Class, word: i64) -> String {
    match class {
        Class::Arg | Class::Count | Class::Rank | Class::Root | Class::Tag | Class::Keyval => {
            word.to_string()
        }
        Class::Buffer => format!("{word:#x}"),
        _ => handles::name_of(word as usize).map_or(format!("{word:#x}"), String::from),
    }
}
