//! How two hosts prove to each other that they know the job's secret, without sending it.
//!
//! The listener sends a challenge. The caller sends its proof and a challenge of its own, and the listener
//! its proof. Both proofs cover the listener's identity, so another host of the job cannot stand in for it.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::net::UnixStream;
use std::thread;
use std::time::Duration;

use constant_time_eq::constant_time_eq;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::rand::{GetRandomFlags, getrandom};

const WORD: usize = 32;
type Word = [u8; WORD];

/// Beyond this many callers that have proved nothing, the oldest is dropped.
const MAX_STRANGERS: usize = 32;

/// The job's secret, bound to one listener.
#[derive(Clone, Copy)]
pub struct Key(Word);

impl Key {
    pub fn new(secret: &[u8], listener: u64) -> Key {
        Key(hmac_sha256::HMAC::mac(listener.to_le_bytes(), secret))
    }

    fn proof(&self, role: &str, challenge: &[u8]) -> Word {
        hmac_sha256::HMAC::mac([role.as_bytes(), challenge].concat(), self.0)
    }
}

fn challenge() -> io::Result<Word> {
    let mut word = [0; WORD];
    getrandom(&mut word, GetRandomFlags::empty())?;
    Ok(word)
}

pub fn call(mut stream: &TcpStream, key: Key) -> io::Result<()> {
    let (mine, mut heard) = (challenge()?, [0; WORD]);
    stream.read_exact(&mut heard)?;
    stream.write_all(&[key.proof("caller", &heard), mine].concat())?;
    stream.read_exact(&mut heard)?;
    let genuine = constant_time_eq(&heard, &key.proof("listener", &mine));
    genuine.then_some(()).ok_or(ErrorKind::InvalidData.into())
}

struct Stranger {
    stream: TcpStream,
    challenge: Word,
    heard: Vec<u8>,
}

impl Stranger {
    fn greet(mut stream: TcpStream) -> io::Result<Stranger> {
        let challenge = challenge()?;
        stream.set_nonblocking(true)?;
        stream.write_all(&challenge)?;
        Ok(Stranger { stream, challenge, heard: Vec::new() })
    }

    /// `WouldBlock` until the whole reply has come.
    fn hear(&mut self, key: Key) -> io::Result<()> {
        (&self.stream).take((2 * WORD - self.heard.len()) as u64).read_to_end(&mut self.heard)?;
        match self.heard.split_at_checked(WORD) {
            Some((proof, theirs)) if constant_time_eq(proof, &key.proof("caller", &self.challenge)) => {
                self.stream.write_all(&key.proof("listener", theirs))
            }
            _ => Err(ErrorKind::InvalidData.into()),
        }
    }
}

/// Answers callers, never waiting for one, and holds the genuine ones' connections until `stop` closes.
pub fn answer(listener: &TcpListener, key: Key, stop: &UnixStream) {
    let mut strangers: VecDeque<Stranger> = VecDeque::new();
    let mut proven = Vec::new();
    loop {
        let mut watched = vec![PollFd::new(stop, PollFlags::IN), PollFd::new(listener, PollFlags::IN)];
        watched.extend(strangers.iter().map(|stranger| PollFd::new(&stranger.stream, PollFlags::IN)));
        if poll(&mut watched, None).is_ok() && !watched[0].revents().is_empty() {
            return;
        }
        for mut stranger in std::mem::take(&mut strangers) {
            match stranger.hear(key) {
                Ok(()) => proven.push(stranger.stream),
                Err(error) if error.kind() == ErrorKind::WouldBlock => strangers.push_back(stranger),
                Err(_) => {}
            }
        }
        match listener.accept() {
            Ok((stream, _)) => strangers.extend(Stranger::greet(stream)),
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            // Out of descriptors, most likely, and the listener stays readable.
            Err(_) => thread::sleep(Duration::from_millis(10)),
        }
        if strangers.len() > MAX_STRANGERS {
            strangers.pop_front();
        }
    }
}
