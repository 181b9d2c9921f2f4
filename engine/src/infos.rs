//! The table of info objects. They are legal before init and after finalize.

use weft_comm::Info;
use weft_pml::Slab;

use crate::{Engine, Error, INFO_ENV, InfoId, Result, error, kind};

static NO_HINTS: Info = Info::EMPTY;

pub(crate) struct Infos(Slab<kind::Info, Info>);

impl Default for Infos {
    fn default() -> Infos {
        let mut infos = Slab::reserving(1);
        infos.define(INFO_ENV, Info::EMPTY);
        Infos(infos)
    }
}

fn invalid(id: InfoId) -> Error {
    error!(Info, "{}", if id.is_null() { "the info is null" } else { "the info was freed, or never created" })
}

impl Engine {
    pub fn add_info(&mut self, info: Info) -> Result<InfoId> {
        Ok(self.infos.0.insert(info)?)
    }

    pub fn info(&self, id: InfoId) -> Result<&Info> {
        self.infos.0.get(id).ok_or_else(|| invalid(id))
    }

    /// The hints given to a call, for which the null info stands for none.
    pub fn hints(&self, id: InfoId) -> Result<&Info> {
        if id.is_null() { Ok(&NO_HINTS) } else { self.info(id) }
    }

    pub fn info_mut(&mut self, id: InfoId) -> Result<&mut Info> {
        self.infos.0.get_mut(id).ok_or_else(|| invalid(id))
    }

    pub fn free_info(&mut self, id: InfoId) -> Result<()> {
        if id == INFO_ENV {
            return Err(error!(Info, "a predefined info cannot be freed"));
        }
        self.infos.0.remove(id).map(drop).ok_or_else(|| invalid(id))
    }
}
