//! Info objects.

use weft_comm::Info;
use weft_engine::{Guard, InfoId, Result, error};

use crate::Face;
use crate::constants::MPI_MAX_INFO_KEY;

/// The limits count the null byte.
fn check_key(key: &str, limit: i64) -> Result<()> {
    if key.is_empty() || key.len() as i64 >= limit {
        return Err(error!(InfoKey, "key has {} bytes, but must have 1 to {}", key.len(), limit - 1));
    }
    Ok(())
}

fn find<'a>(mpi: &'a Guard, info: InfoId, key: &str) -> Result<Option<&'a str>> {
    let info = mpi.info(info)?;
    check_key(key, MPI_MAX_INFO_KEY.into())?;
    Ok(info.get(key))
}

pub fn info_create(mpi: &mut Guard) -> Result<InfoId> {
    mpi.add_info(Info::EMPTY)
}

pub fn info_dup(mpi: &mut Guard, info: InfoId) -> Result<InfoId> {
    let copy = mpi.info(info)?.clone();
    mpi.add_info(copy)
}

pub fn info_free(mpi: &mut Guard, info: &mut InfoId) -> Result<()> {
    mpi.free_info(*info)?;
    *info = InfoId::NULL;
    Ok(())
}

pub fn info_set(mpi: &mut Guard, info: InfoId, key: &str, value: &str, face: Face) -> Result<()> {
    let (info, limits) = (mpi.info_mut(info)?, &face.values().numbers);
    check_key(key, limits.max_info_key)?;
    if value.len() as i64 >= limits.max_info_val {
        let most = limits.max_info_val - 1;
        return Err(error!(InfoValue, "value has {} bytes, but may have at most {most}", value.len()));
    }
    info.set(key, value);
    Ok(())
}

pub fn info_delete(mpi: &mut Guard, info: InfoId, key: &str) -> Result<()> {
    let info = mpi.info_mut(info)?;
    check_key(key, MPI_MAX_INFO_KEY.into())?;
    info.remove(key)
        .map(drop)
        .ok_or_else(|| error!(InfoNokey, "key is {key:?}, which the info does not have"))
}

pub fn info_get_string(mpi: &mut Guard, info: InfoId, key: &str) -> Result<(Option<String>, bool)> {
    let value = find(mpi, info, key)?;
    Ok((value.map(String::from), value.is_some()))
}

pub fn info_get(mpi: &mut Guard, info: InfoId, key: &str, _valuelen: i32) -> Result<(Option<String>, bool)> {
    info_get_string(mpi, info, key)
}

pub fn info_get_valuelen(mpi: &mut Guard, info: InfoId, key: &str) -> Result<(Option<i32>, bool)> {
    let value = find(mpi, info, key)?;
    Ok((value.map(|value| value.len() as i32), value.is_some()))
}

pub fn info_get_nkeys(mpi: &mut Guard, info: InfoId) -> Result<i32> {
    Ok(mpi.info(info)?.iter().len() as i32)
}

pub fn info_get_nthkey(mpi: &mut Guard, info: InfoId, n: i32) -> Result<String> {
    let info = mpi.info(info)?;
    let pair = usize::try_from(n).ok().and_then(|n| info.iter().nth(n));
    pair.map(|(key, _)| key.into()).ok_or_else(|| error!(Arg, "the info has {} keys", info.iter().len()))
}
