use std::{
    io::Write,
    os::unix::net::{UnixListener, UnixStream},
};

use serde_json::Value;
use tommy_proto::frame::{self, Frame, Hello, Kind};

use super::{Match, assert_covers, expected_match, name, recordings};
use crate::support::PATIENCE;

/// One side of a recorded connection.
struct Side {
    greeting: Vec<u8>,
    frames: Vec<Frame>,
}

impl Side {
    /// Today's code has to read these bytes, and to write the same ones.
    fn of(recorded: &Value) -> Self {
        let bytes: Vec<u8> = recorded.as_str().unwrap().chars().map(|byte| u8::try_from(byte).unwrap()).collect();
        let (mut rest, mut frames) = (&bytes[..], Vec::new());
        let greeting = Hello::decode(&frame::read(&mut rest).unwrap().unwrap()).unwrap().encode();
        while !rest.is_empty() {
            frames.push(read_frame(&mut rest));
        }
        let side = Self { greeting, frames };
        assert_eq!(side.bytes(), bytes);
        side
    }

    fn bytes(&self) -> Vec<u8> {
        self.greeting.iter().copied().chain(self.frames.iter().flat_map(|frame| frame.encode().unwrap())).collect()
    }
}

fn read_frame(from: &mut impl std::io::Read) -> Frame {
    Frame::decode(&frame::read(from).unwrap().unwrap()).unwrap()
}

fn exchange_greetings(socket: &mut UnixStream, recorded: &Side) {
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    socket.write_all(&recorded.greeting).unwrap();
    let today = Hello::decode(&frame::read(socket).unwrap().unwrap()).unwrap();
    let released = Hello::decode(&recorded.greeting[4..]).unwrap();
    assert!((today.lowest..=today.highest).contains(&released.highest));
}

/// The one call that each recorded connection carries.
fn connections(call: &Value) -> Vec<(Side, Side)> {
    let all = call["connections"].as_array().unwrap().iter();
    all.map(|it| (Side::of(&it["sent"]), Side::of(&it["received"]))).filter(|it| !it.0.frames.is_empty()).collect()
}

fn output(frames: &[Frame]) -> Vec<u8> {
    frames.iter().filter(|frame| frame.kind == Kind::Bytes).flat_map(|frame| frame.body.clone()).collect()
}

#[test]
fn the_daemon_answers_a_released_clients_frames() {
    for recording in recordings() {
        recording.unpack_home();
        let calls = recording.calls();
        // The first call waits for the session that ended unseen. Its frames would catch that session on its way.
        recording.repeat(&calls[0]);
        for call in &calls[1..] {
            for (client, daemon) in connections(call) {
                let mut socket = UnixStream::connect(recording.user.paths().socket()).unwrap();
                exchange_greetings(&mut socket, &client);
                socket.write_all(&client.frames[0].encode().unwrap()).unwrap();
                let mut answered = vec![read_frame(&mut socket)];
                while answered.last().unwrap().ending::<Value>().is_none() {
                    answered.push(read_frame(&mut socket));
                }
                let (today, released) = (answered.last().unwrap(), daemon.frames.last().unwrap());
                assert_eq!((today.kind, today.id), (released.kind, released.id), "{}", name(call));
                assert_covers(&today.parse().unwrap(), &released.parse().unwrap(), expected_match(call), &name(call));
                assert_eq!(output(&answered), output(&daemon.frames), "{}", name(call));
            }
        }
    }
}

#[test]
fn the_clients_understand_a_released_daemons_frames() {
    for recording in recordings() {
        let (paths, calls) = (recording.user.paths(), recording.calls());
        paths.create().unwrap();
        let (listener, script) = (UnixListener::bind(paths.socket()).unwrap(), calls.clone());
        let released_daemon = std::thread::spawn(move || {
            for (client, daemon) in script.iter().flat_map(connections) {
                let mut socket = listener.accept().unwrap().0;
                exchange_greetings(&mut socket, &daemon);
                let [today, released] =
                    [&read_frame(&mut socket), &client.frames[0]].map(|it| it.parse::<Value>().unwrap());
                assert_eq!(today["op"], released["op"]);
                assert_covers(&today["args"], &released["args"], Match::Types, &released["op"].to_string());
                socket.write_all(&daemon.bytes()[daemon.greeting.len()..]).unwrap();
            }
        });
        for call in &calls {
            assert_covers(&recording.repeat(call), &call["answer"], Match::Values, &name(call));
        }
        released_daemon.join().unwrap();
    }
}
