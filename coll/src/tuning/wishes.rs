//! What the user's settings ask of the table.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use weft_os::settings::{ALGORITHM, REPRODUCIBLE, TUNING};

use super::{Row, parse, parse_forced};

/// Far above any table, and below what the wrong file could cost every rank.
const MOST_FILE_BYTES: u64 = 1 << 22;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Wishes {
    /// These come before those of the file, which come before the built-in ones.
    pub forced: Vec<Row>,
    pub file: Vec<Row>,
    pub is_reproducible: bool,
}

impl Wishes {
    pub fn from_settings() -> Result<Wishes, String> {
        let (list, path) = (ALGORITHM.text(), TUNING.path());
        let file = path.map(|path| {
            read(&path).map_err(|mistake| format!("{}={}: {mistake}", TUNING.name, path.display()))
        });
        Ok(Wishes {
            forced: parse_forced(&list).map_err(|mistake| format!("{}={list}: {mistake}", ALGORITHM.name))?,
            file: file.transpose()?.unwrap_or_default(),
            is_reproducible: REPRODUCIBLE.flag().map_err(|mistake| mistake.to_string())?,
        })
    }
}

fn read(path: &Path) -> Result<Vec<Row>, String> {
    let mut bytes = Vec::new();
    File::open(path).and_then(|file| file.take(MOST_FILE_BYTES).read_to_end(&mut bytes)).map_err(
        |cause| format!("cannot read it: {cause}; give the full path of a table that every host has"),
    )?;
    if bytes.len() as u64 == MOST_FILE_BYTES {
        return Err("at 4 MiB or more it is too long for a table; name one that `weft tune` wrote".to_owned());
    }
    decode(&bytes)
}

fn decode(bytes: &[u8]) -> Result<Vec<Row>, String> {
    // This obeys a byte-order mark. What is not text can only be in a comment, or is refused as a word.
    parse(&encoding_rs::UTF_8.decode(bytes).0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Algorithm, Collective};

    /// Every later Weft must read this file so.
    const VERSION_1: &str = include_str!("version-1.tuning");

    fn its_rows() -> Result<Vec<Row>, String> {
        let ring = Row::always(Collective::Allreduce, Algorithm::Ring);
        let knomial = Row::always(Collective::Bcast, Algorithm::Knomial);
        Ok(vec![
            Row { ranks: 3..=64, hosts: 2..=u64::MAX, bytes: 1 << 20..=u64::MAX, ..ring },
            Row { hosts: 1..=1, bytes: 0..=16 << 10, ..knomial },
            Row::always(Collective::ReduceScatter, Algorithm::Halving),
        ])
    }

    #[test]
    fn a_table_means_the_same_however_it_was_saved() {
        let windows = format!("\u{feff}{}", VERSION_1.replace('\n', "\r\n"));
        let texts = [
            VERSION_1.to_owned(),
            VERSION_1.to_uppercase(),
            VERSION_1.replace('\n', "\r"),
            VERSION_1.replace(' ', "\t").replace('\n', " \n\n").trim_end().to_owned(),
            VERSION_1.replace("16K", "16KiB").replace("1M", "1mb"),
            VERSION_1.replace("16K", "16k").replace("1M-", "1048576-*"),
            windows.clone(),
        ];
        let wide = [u16::to_le_bytes, u16::to_be_bytes]
            .map(|bytes| Vec::from_iter(windows.encode_utf16().flat_map(bytes)));
        let latin = [b"# caf\xe9\n", VERSION_1.as_bytes()].concat();
        for file in texts.map(String::into_bytes).into_iter().chain(wide).chain([latin]) {
            assert_eq!(decode(&file), its_rows(), "{}", String::from_utf8_lossy(&file));
        }
    }
}
