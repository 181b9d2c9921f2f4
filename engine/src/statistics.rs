//! A line from each rank that says which paths carried its data.

use std::fs::File;
use std::io::{self, Write};

use weft_os::settings::STATISTICS;
use weft_pml::Traffic;

use crate::{Engine, Error, Result, error};

#[derive(Default)]
pub(crate) struct Statistics {
    file: Option<File>,
    pub board_posts: u64,
    /// Of the deepest hierarchy within this host that has had boards.
    pub board_levels: u32,
}

fn cannot_write(cause: io::Error) -> Error {
    let (name, path) = (STATISTICS.name, STATISTICS.text());
    error!(Other, "cannot append to {name}={path:?}: {cause}; name a file that every host can write")
}

impl Statistics {
    /// Opens the file now, so that a mistake does not show only after a long run.
    pub fn from_settings() -> Result<Statistics> {
        let file = STATISTICS.path().map(|path| File::options().append(true).create(true).open(path));
        Ok(Statistics { file: file.transpose().map_err(cannot_write)?, ..Statistics::default() })
    }
}

impl Engine {
    pub(crate) fn write_statistics(&mut self) -> Result<()> {
        let Statistics { file, board_posts, board_levels } = std::mem::take(&mut self.statistics);
        let Some((mut file, job)) = file.zip(self.job()) else { return Ok(()) };
        let mut line = format!(
            "weft-statistics 1 job={:016x} rank={} ranks={} host={} board.posts={board_posts} \
             board.levels={board_levels}",
            job.me.job.0,
            job.me.index,
            job.size,
            job.hosts.host_of(job.me.index),
        );
        for (transport, Traffic { frames, bytes }) in self.pml.traffic() {
            line += &format!(" {transport}.frames={frames} {transport}.bytes={bytes}");
        }
        // One write, so that ranks' lines do not mix.
        file.write_all((line + "\n").as_bytes()).map_err(cannot_write)
    }
}
