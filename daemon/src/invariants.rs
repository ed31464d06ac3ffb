//! What must hold for each parser, whatever its input. Property tests and `tests/fuzz` both check these.

use std::io::Read;

use tokio_util::{
    bytes::BytesMut,
    codec::{Decoder, LengthDelimitedCodec},
};
use tommy_proto::{
    Call, Code, Error,
    frame::{self, Frame, Hello, MAX_FRAME, PROTOCOL},
};

use crate::{
    decide::plan,
    harness,
    knowledge::{
        corpus,
        journal::{summary, transcript},
        usage,
    },
    run::{delegate, keeper},
    state::config,
};

/// It panics if an invariant does not hold.
pub type Check = fn(&[u8]);

/// Each has a folder of that name in `tests/fuzz/seeds`.
pub const PARSERS: [(&str, Check); 16] = [
    ("changes", corpus::invariants::changes),
    ("conf", config::invariants::conf),
    ("control", keeper::invariants::control),
    ("dialogs", harness::invariants::dialogs),
    ("document", corpus::invariants::document),
    ("edit", delegate::invariants::edit),
    ("frames", frames),
    ("mermaid", corpus::invariants::mermaid),
    ("plan", plan::invariants::plan_file),
    ("record", summary::invariants::record),
    ("report", plan::invariants::report),
    ("task", plan::invariants::task),
    ("terminal", keeper::invariants::terminal),
    ("transcript", transcript::invariants::transcript),
    ("usage", usage::invariants::usage),
    ("yaml", config::invariants::yaml),
];

/// The clients' reader and the daemon's cut a stream alike, and what they accept can be sent on unchanged.
fn frames(stream: &[u8]) {
    let (early, late) = stream.split_at(stream.len() / 3);
    let mut socket = early.chain(late);
    let bodies: Vec<Vec<u8>> = std::iter::from_fn(|| frame::read(&mut socket).ok()?.ok()).collect();
    let mut codec = LengthDelimitedCodec::builder().max_frame_length(MAX_FRAME).new_codec();
    let mut buffer = BytesMut::from(stream);
    assert_eq!(bodies, std::iter::from_fn(|| codec.decode(&mut buffer).ok()?).collect::<Vec<_>>());
    for body in bodies {
        if let Ok(hello) = Hello::decode(&body) {
            assert_eq!(hello.encode()[4..12], body[..8]);
            let shared = (PROTOCOL.0..=PROTOCOL.1).rfind(|number| (hello.lowest..=hello.highest).contains(number));
            assert_eq!(hello.agree().ok(), shared);
        }
        match Frame::decode(&body) {
            Ok(frame) => {
                assert_eq!(Frame::decode(&frame.encode().unwrap()[4..]).as_ref(), Ok(&frame));
                survives_resending::<Call>(&frame);
                survives_resending::<Error>(&frame);
            }
            Err(error) => assert_eq!(error.code, Code::Protocol),
        }
    }
}

fn survives_resending<T: serde::Serialize + serde::de::DeserializeOwned>(frame: &Frame) {
    match frame.parse::<T>() {
        Ok(body) => drop(Frame::json(frame.kind, frame.id, &body).unwrap().parse::<T>().unwrap()),
        Err(error) => assert_eq!(error.code, Code::Protocol),
    }
}

#[cfg(test)]
mod tests {
    use std::{fs, path::Path};

    use proptest::{
        prelude::*,
        sample::{Index, select},
        test_runner::{RngSeed, TestRunner},
    };

    use super::*;

    /// Inputs on which the fuzzer found a fault are among the seeds, so this is their regression test too.
    #[test]
    fn every_parser_keeps_its_invariants_on_its_seeds_and_on_splices_of_them() {
        for (name, check) in PARSERS {
            let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/fuzz/seeds").join(name);
            let read = |entry: std::io::Result<fs::DirEntry>| fs::read(entry.unwrap().path()).unwrap();
            let mut seeds: Vec<Vec<u8>> = fs::read_dir(folder).unwrap().map(read).collect();
            seeds.sort();
            seeds.iter().for_each(|seed| check(seed));

            let splice = (select(seeds.clone()), any::<[Index; 2]>(), 0..8usize, 0..24usize);
            let inputs = (select(seeds), prop::collection::vec(splice, 1..4)).prop_map(|(mut input, splices)| {
                for (donor, [at, from], removed, added) in splices {
                    let (at, piece) = (at.index(input.len() + 1), &donor[from.index(donor.len())..]);
                    input.splice(at..input.len().min(at + removed), piece.iter().copied().take(added));
                }
                input
            });
            let config = ProptestConfig {
                rng_seed: RngSeed::Fixed(1),
                failure_persistence: None,
                cases: 128,
                ..Default::default()
            };
            let outcome = TestRunner::new(config).run(&inputs, |input| {
                check(&input);
                Ok(())
            });
            outcome.unwrap_or_else(|failure| panic!("{name}: {failure}"));
        }
    }
}
