//! This process's mappings, as the kernel lists them.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::ops::Range;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Area {
    pub pages: Range<usize>,
    /// Private, anonymous and writable. A file's pages, shared or huge ones too, can change with no event.
    pub watchable: bool,
}

fn parse(line: &[u8]) -> Option<Area> {
    let mut fields = line.split(|&byte| byte == b' ').map_while(|field| str::from_utf8(field).ok());
    let ((start, end), rights) = (fields.next()?.split_once('-')?, fields.next()?);
    let (device, inode) = (fields.nth(1)?, fields.next()?);
    let address = |text| usize::from_str_radix(text, 16).ok();
    let watchable = matches!(rights, "rw-p" | "rwxp") && (device, inode) == ("00:00", "0");
    Some(Area { pages: address(start)?..address(end)?, watchable })
}

fn all() -> impl Iterator<Item = Area> {
    // The kernel formats only as much as is read.
    let file = File::open("/proc/self/maps").map(|file| BufReader::with_capacity(2048, file));
    file.into_iter().flat_map(|file| file.split(b'\n')).map_while(|line| parse(&line.ok()?))
}

/// The mappings that overlap `pages`, and the nearest on each side.
pub fn around(pages: &Range<usize>) -> Vec<Area> {
    let mut areas = Vec::new();
    for area in all() {
        if area.pages.end <= pages.start {
            areas.clear();
        }
        let is_past = area.pages.start >= pages.end;
        areas.push(area);
        if is_past {
            break;
        }
    }
    areas
}

/// Whether the process has half of the mappings that it may have.
pub fn are_crowded() -> bool {
    let most =
        fs::read_to_string("/proc/sys/vm/max_map_count").ok().and_then(|text| text.trim().parse().ok());
    all().count() >= most.unwrap_or(usize::from(u16::MAX)) / 2
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_private_anonymous_writable_memory_is_watchable() {
        let lines: [(&[u8], bool); 6] = [
            (b"1000-3000 rw-p 00000000 00:00 0 ", true),
            (b"1000-3000 rw-p 00000000 00:00 0          [heap]", true),
            (b"1000-3000 r--p 00000000 00:00 0 ", false),
            (b"1000-3000 rw-s 00000000 00:01 0          /SYSV00000000 (deleted)", false),
            (b"1000-3000 rw-p 00000000 00:0f 0          /anon_hugepage (deleted)", false),
            (b"1000-3000 rw-p 00002000 fe:00 77         /a \xff name", false),
        ];
        for (line, watchable) in lines {
            assert_eq!(parse(line), Some(Area { pages: 0x1000..0x3000, watchable }));
        }
    }
}
