//! The table in force, which all ranks must have alike.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use weft_coll::tuning::{Row, Wishes, parse_forced};
use weft_os::settings::{ALGORITHM, REPRODUCIBLE, Setting, TUNING};
use weft_pmi::Term;

use crate::{Class, Engine, Error, Result};

/// What a long value is cut to, so that a frame holds all terms.
const MOST_SHOWN_BYTES: usize = 1024;

fn term(setting: &Setting, fingerprint: u64, detail: &str) -> Term {
    let text = setting.text();
    let shown = match &text[..text.floor_char_boundary(MOST_SHOWN_BYTES)] {
        "" => "none".to_owned(),
        text => format!("{text:?}{detail}"),
    };
    Term { name: setting.name.to_owned(), fingerprint, shown }
}

fn checksum(rows: &[Row]) -> u64 {
    FxBuildHasher.hash_one(rows)
}

impl Engine {
    /// Applies the user's settings, and returns what must be the same on every rank.
    pub(crate) fn load_tuning(&mut self) -> Result<Vec<Term>> {
        let Wishes { forced, file, is_reproducible } =
            Wishes::from_settings().map_err(|mistake| Error::new(Class::Other, mistake))?;
        let tuning = &mut self.collectives.tuning;
        let (built_in, of_file) = (checksum(&tuning.rows), checksum(&file));
        let terms = vec![
            term(&TUNING, of_file, &format!(" (its rows have checksum {:08x})", of_file as u32)),
            term(&ALGORITHM, checksum(&forced), ""),
            term(&REPRODUCIBLE, is_reproducible.into(), ""),
            Term {
                name: "the build of Weft".to_owned(),
                fingerprint: built_in,
                shown: format!("one whose table has checksum {:08x}", built_in as u32),
            },
        ];
        self.collectives.forced_rows = forced.len();
        tuning.rows.splice(..0, forced.into_iter().chain(file));
        tuning.is_reproducible = is_reproducible;
        Ok(terms)
    }

    /// Equal for processes whose collectives match.
    pub(crate) fn tuning_checksum(&self) -> u64 {
        let tuning = &self.collectives.tuning;
        checksum(&tuning.rows) ^ u64::from(tuning.is_reproducible)
    }

    /// Takes the place of `WEFT_ALGORITHM`, for the collectives that this process plans from now on.
    pub fn force_algorithms(&mut self, list: &str) -> Result<()> {
        let rows = parse_forced(list).map_err(|mistake| Error::new(Class::Arg, mistake))?;
        let collectives = &mut self.collectives;
        let replaced = std::mem::replace(&mut collectives.forced_rows, rows.len());
        collectives.tuning.rows.splice(..replaced, rows);
        // Schedules of the old table must not be used again, not even those that are running now.
        (collectives.kept, collectives.repeats) = Default::default();
        collectives.background.iter_mut().for_each(|background| background.task.reused = None);
        Ok(())
    }
}
