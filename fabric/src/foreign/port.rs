//! Ports, where the leaders of two groups that know nothing of each other get a line to talk on.

use std::io;
use std::os::fd::{AsFd, AsRawFd, RawFd};

use weft_pmi::{Job, ProcessId};

use super::Patience;
use super::address::{Address, this_machine};
use super::dial::Dial;
use super::door::Door;
use super::stream::Stream;

pub struct Port {
    door: Door,
    /// A caller that has been welcomed. It may have given up meanwhile, so it must answer.
    welcomed: Option<Line>,
}

impl Port {
    pub fn open(job: &Job) -> io::Result<Port> {
        let mut door = Door::open(Patience::from_settings().map_err(io::Error::other)?)?;
        door.open_to_network(job.network_address)?;
        Ok(Port { door, welcomed: None })
    }

    /// It holds the secret.
    pub fn name(&self) -> String {
        self.door.address().to_string()
    }

    /// Readable when it is time to call [`Port::accept`] again.
    pub fn descriptor(&self) -> RawFd {
        self.welcomed.as_ref().map_or(self.door.as_fd().as_raw_fd(), Line::descriptor)
    }

    /// Whether a caller has been told that it is accepted, and so has stopped counting its time.
    pub fn has_welcomed(&self) -> bool {
        self.welcomed.is_some()
    }

    pub fn hang_up(&mut self) {
        self.welcomed = None;
    }

    pub fn accept(&mut self) -> io::Result<Option<Line>> {
        loop {
            match self.welcomed.as_mut().map(Line::receive) {
                Some(Ok(Some(_))) => return Ok(self.welcomed.take()),
                Some(Ok(None)) => return Ok(None),
                Some(Err(_)) | None => self.welcomed = None,
            }
            let Some(visitor) = self.door.admit(0)? else { return Ok(None) };
            self.welcomed.insert(Line(visitor.stream)).send(&[]);
        }
    }
}

/// A call to a port that has not been accepted yet.
pub struct Call {
    dial: Dial,
    line: Option<Line>,
}

impl Call {
    /// `None`, and nothing is looked up or connected to, unless this is the name of a port.
    pub fn to(port_name: &str, caller: ProcessId) -> Option<io::Result<Call>> {
        let address = Address::parse(port_name)?;
        let dial = Patience::from_settings().map_err(io::Error::other).and_then(|patience| {
            if address.machine == this_machine() {
                Ok(Dial::over_unix(&address, caller, None, patience))
            } else {
                Dial::over_tcp(&address, caller, patience)
            }
        });
        Some(dial.map(|dial| Call { dial, line: None }))
    }

    /// Readable when it is time to call [`Call::poll`] again. Until there is one, that must be done often.
    pub fn descriptor(&self) -> Option<RawFd> {
        self.line.as_ref().map(Line::descriptor)
    }

    pub fn poll(&mut self) -> io::Result<Option<Line>> {
        if self.line.is_none() {
            self.line = self.dial.poll()?.map(Line);
        }
        let Some(line) = &mut self.line else { return Ok(None) };
        if line.receive()?.is_none() {
            return Ok(None);
        }
        line.send(&[]);
        Ok(self.line.take())
    }
}

/// Messages between two leaders.
pub struct Line(Stream);

impl Line {
    /// Readable when a message may have come.
    pub fn descriptor(&self) -> RawFd {
        self.0.as_fd().as_raw_fd()
    }

    /// What there is no room for goes in [`Line::flush`].
    pub fn send(&mut self, message: &[u8]) {
        self.0.queue(0, message.len(), |body| body.copy_from_slice(message));
        self.flush();
    }

    /// Returns whether all is sent.
    pub fn flush(&mut self) -> bool {
        self.0.flush()
    }

    pub fn receive(&mut self) -> io::Result<Option<Vec<u8>>> {
        loop {
            if let Some((_, message)) = self.0.take() {
                return Ok(Some(message.to_vec()));
            }
            if !self.0.read()? {
                return self.0.check_silence().map(|()| None);
            }
        }
    }
}
