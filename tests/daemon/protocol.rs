use std::{io::Write, os::unix::net::UnixStream};

use serde_json::{Value, json};
use tommy_proto::frame::{self, Frame, Hello, Kind};

use crate::support::{PATIENCE, Ran, Sandbox, assert_has};

fn connect(user: &Sandbox, first: &[u8]) -> UnixStream {
    let mut socket = UnixStream::connect(user.paths().socket()).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    socket.write_all(first).unwrap();
    assert_eq!(Hello::decode(&frame::read(&mut socket).unwrap().unwrap()).unwrap(), Hello::ours());
    socket
}

fn answer(socket: &mut UnixStream) -> Value {
    Frame::decode(&frame::read(socket).unwrap().unwrap()).unwrap().parse().unwrap()
}

fn call(socket: &mut UnixStream, body: Value) -> Value {
    socket.write_all(&Frame::json(Kind::Call, 1, &body).unwrap().encode().unwrap()).unwrap();
    answer(socket)
}

#[test]
fn a_bad_frame_gets_a_clear_error_and_harms_no_other_client() {
    let user = Sandbox::new();
    let pid = user.daemon_pid();
    let hello = Hello::ours().encode();
    let mut bystander = connect(&user, &hello);
    let _silent = connect(&user, &hello[..3]);
    let future = Hello { lowest: 900, highest: 901, release: "9.0.0".into() }.encode();
    let not_json = Frame { kind: Kind::Call, id: 1, body: b"{".to_vec() }.encode().unwrap();
    for (sent, complaint) in [
        (future, "release 9.0.0 speaks 900 to 901"),
        (b"\0\0\0\x04oops".to_vec(), "not Tommy's greeting"),
        (b"GET / HTTP/1.1\r\n\r\n".to_vec(), "16 MiB"),
        ([&hello[..], b"\xff\xff\xff\xff"].concat(), "16 MiB"),
        ([&hello[..], b"\0\0\0\x02\x63\x01"].concat(), "envelope cannot be read"),
        ([&hello[..], b"\0\0\0\x0b\x00\x01\xfd\xff\xff\xff\xff\xff\xff\xff\x7f"].concat(), "not as long as it says"),
        ([&hello[..], &not_json].concat(), "EOF while parsing"),
    ] {
        let error = answer(&mut connect(&user, &sent));
        assert_eq!(error["code"], "protocol");
        assert_has(error["message"].as_str().unwrap(), complaint);
        assert!(error["next"].is_string());
        assert_eq!(call(&mut bystander, json!({ "op": "daemon.status", "args": {} }))["pid"], pid);
    }
}

#[test]
fn a_newer_client_may_send_unknown_fields_and_is_told_about_unknown_operations() {
    let user = Sandbox::new();
    let pid = user.daemon_pid();
    let mut socket = connect(&user, &Hello { lowest: 1, highest: 7, release: "9.0.0".into() }.encode());
    let refusal = call(&mut socket, json!({ "op": "time.travel", "args": {} }));
    assert_has(refusal["next"].as_str().unwrap(), "tommy daemon restart");
    let status = json!({ "op": "daemon.status", "args": { "verbose": true }, "caller": { "mood": "good" } });
    assert_eq!(call(&mut socket, status)["pid"], pid);
}

#[test]
fn a_client_says_what_to_do_about_a_daemon_of_another_protocol() {
    let user = Sandbox::new();
    user.paths().create().unwrap();
    let listener = std::os::unix::net::UnixListener::bind(user.paths().socket()).unwrap();
    let other_daemon = std::thread::spawn(move || {
        let (mut socket, _) = listener.accept().unwrap();
        socket.write_all(&Hello { lowest: 900, highest: 900, release: "9.0.0".into() }.encode()).unwrap();
        frame::read(&mut socket).unwrap().unwrap();
    });
    assert_has(Ran::of(&mut user.command(&["daemon", "start"])).fails(1), "`tommy daemon restart`");
    other_daemon.join().unwrap();
    assert!(!user.paths().lock().exists(), "it started a rival");
}

#[test]
fn every_warning_of_a_burst_reaches_the_caller() {
    let user = Sandbox::new().harness("agent", "");
    let broken: Vec<String> = (0..200).map(|number| format!("broken-{number}.toml")).collect();
    broken.iter().for_each(|name| _ = user.write(user.paths().harness_drop_ins().join(name), "["));
    let ran = user.tommy(&["run", "work", "--harness", "agent"]);
    ran.ok();
    broken.iter().for_each(|name| assert_has(&ran.stderr, name));
}
