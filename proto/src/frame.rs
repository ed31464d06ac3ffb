//! The wire format. Every frame is a big-endian `u32` length and that many bytes.
//!
//! This is the only file that knows bincode, which is unmaintained and may have to be replaced.

use std::io::{self, Read};

use serde::{Serialize, de::DeserializeOwned};

use crate::{Call, Caller, Code, Error, Op, RELEASE, Result};

/// The lowest and highest protocol number that this build speaks.
pub const PROTOCOL: (u16, u16) = (1, 1);
/// Limit (daemon): Bytes in a request, a reply, a plan file or input given as `-`. It is refused.
pub const MAX_FRAME: usize = 16 << 20;
const MAGIC: &[u8; 4] = b"TOMY";

/// The first frame each way. Its layout never changes: magic, two big-endian `u16`, and the release as UTF-8.
#[derive(Debug, Clone, PartialEq)]
pub struct Hello {
    pub lowest: u16,
    pub highest: u16,
    pub release: String,
}

impl Hello {
    pub fn ours() -> Self {
        Self { lowest: PROTOCOL.0, highest: PROTOCOL.1, release: RELEASE.to_owned() }
    }

    /// The frame, with its length.
    pub fn encode(&self) -> Vec<u8> {
        let body = [MAGIC, &self.lowest.to_be_bytes()[..], &self.highest.to_be_bytes(), self.release.as_bytes()];
        let body = body.concat();
        [&(body.len() as u32).to_be_bytes()[..], &body].concat()
    }

    pub fn decode(body: &[u8]) -> Result<Self> {
        let Some([low_0, low_1, high_0, high_1, release @ ..]) = body.strip_prefix(MAGIC) else {
            return Err(malformed("the first frame is not Tommy's greeting"));
        };
        Ok(Self {
            lowest: u16::from_be_bytes([*low_0, *low_1]),
            highest: u16::from_be_bytes([*high_0, *high_1]),
            release: String::from_utf8_lossy(&release[..release.len().min(64)]).into_owned(),
        })
    }

    /// The highest protocol number that both this build and the peer speak.
    pub fn agree(&self) -> Result<u16> {
        let shared = self.highest.min(PROTOCOL.1);
        if shared >= self.lowest.max(PROTOCOL.0) {
            return Ok(shared);
        }
        let Self { lowest, highest, release } = self;
        let (our_lowest, our_highest) = PROTOCOL;
        let message = format!(
            "no protocol in common: release {release} speaks {lowest} to {highest}, \
             and release {RELEASE} speaks {our_lowest} to {our_highest}"
        );
        Err(Error::new(Code::Protocol, message)
            .next("install one release of tommy, tommy-mcp and tommyd, then run `tommy daemon restart`"))
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Frame {
    pub kind: Kind,
    /// The call that the frame belongs to. A failure with id 0 concerns the whole connection.
    pub id: u64,
    pub body: Vec<u8>,
}

/// The position of a variant is its number on the wire.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, serde::Deserialize)]
pub enum Kind {
    /// A JSON `Call`.
    Call,
    /// The operation's JSON reply, which ends the call.
    Reply,
    /// A JSON `Error`, which ends the call.
    Failure,
    /// JSON that belongs to a call in progress, in either direction.
    Event,
    /// Terminal input or standard output, unchanged.
    Bytes,
    /// Standard error, unchanged.
    ErrorBytes,
    Cancel,
}

impl Frame {
    pub fn call<O: Op>(id: u64, caller: &Caller, op: &O) -> Result<Self> {
        let args = serde_json::value::to_raw_value(op)?;
        Self::json(Kind::Call, id, &Call { op: O::NAME.to_owned(), caller: caller.clone(), args })
    }

    pub fn json(kind: Kind, id: u64, body: &impl Serialize) -> Result<Self> {
        Ok(Self { kind, id, body: serde_json::to_vec(body)? })
    }

    pub fn failure(id: u64, error: &Error) -> Self {
        Self { kind: Kind::Failure, id, body: serde_json::to_vec(error).unwrap_or_default() }
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_slice(&self.body).map_err(|error| malformed(&error.to_string()))
    }

    /// The call's result, if this frame ends the call.
    pub fn ending<T: DeserializeOwned>(&self) -> Option<Result<T>> {
        match self.kind {
            Kind::Reply => Some(self.parse()),
            Kind::Failure => Some(self.parse().and_then(Err)),
            _ => None,
        }
    }

    /// The frame, with its length.
    pub fn encode(&self) -> Result<Vec<u8>> {
        let mut wire = Vec::with_capacity(self.body.len() + 24);
        wire.extend([0; 4]);
        let header = (self.kind, self.id, self.body.len() as u64);
        bincode::serde::encode_into_std_write(header, &mut wire, bincode::config::standard())?;
        let length = checked_length(wire.len() - 4 + self.body.len())?;
        wire[..4].copy_from_slice(&(length as u32).to_be_bytes());
        wire.extend_from_slice(&self.body);
        Ok(wire)
    }

    /// The body's length is compared with what arrived, so a false one allocates nothing.
    pub fn decode(wire: &[u8]) -> Result<Self> {
        let ((kind, id, length), used): ((Kind, u64, u64), usize) =
            bincode::serde::decode_from_slice(wire, bincode::config::standard())
                .map_err(|_| malformed("its envelope cannot be read"))?;
        let body = &wire[used..];
        if body.len() as u64 != length {
            return Err(malformed("its body is not as long as it says"));
        }
        Ok(Self { kind, id, body: body.to_vec() })
    }
}

pub fn checked_length(length: usize) -> Result<usize> {
    if length <= MAX_FRAME {
        return Ok(length);
    }
    Err(Error::new(Code::TooLarge, format!("a message of {length} bytes is over the limit of 16 MiB"))
        .next("send less at once"))
}

/// Reads one frame's bytes. The outer error is the socket's, and the inner one the peer's.
pub fn read(reader: &mut impl Read) -> io::Result<Result<Vec<u8>>> {
    let mut prefix = [0; 4];
    reader.read_exact(&mut prefix)?;
    let mut wire = match checked_length(u32::from_be_bytes(prefix) as usize) {
        Ok(length) => vec![0; length],
        Err(error) => return Ok(Err(error)),
    };
    reader.read_exact(&mut wire)?;
    Ok(Ok(wire))
}

pub fn malformed(why: &str) -> Error {
    Error::new(Code::Protocol, format!("malformed frame: {why}"))
        .next("docs/contributing/protocol.md describes the format")
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn the_wire_layout_is_fixed() {
        let hello = Hello { lowest: 1, highest: 2, release: "9".into() };
        assert_eq!(hello.encode(), b"\0\0\0\x09TOMY\0\x01\0\x029");
        let frame = Frame { kind: Kind::Event, id: 7, body: b"{}".to_vec() };
        assert_eq!(frame.encode().unwrap(), b"\0\0\0\x05\x03\x07\x02{}");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_frame_survives_the_wire_and_no_prefix_of_it_decodes(id: u64, body: Vec<u8>, cut: prop::sample::Index) {
            let frame = Frame { kind: Kind::Bytes, id, body };
            let wire = read(&mut &frame.encode().unwrap()[..]).unwrap().unwrap();
            prop_assert_eq!(Frame::decode(&wire).unwrap(), frame);
            prop_assert!(Frame::decode(&wire[..cut.index(wire.len())]).is_err());
        }

        #[test]
        fn noise_is_a_protocol_error_or_a_frame_no_larger_than_itself(wire: Vec<u8>) {
            match Frame::decode(&wire) {
                Ok(frame) => prop_assert!(frame.body.len() < wire.len()),
                Err(error) => prop_assert_eq!(error.code, Code::Protocol),
            }
        }
    }
}
