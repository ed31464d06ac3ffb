//! The control channel: JSON lines over loopback TCP or a Unix socket. docs/control-channel.md has the messages.
//!
//! It has no handshake, so a peer is let in only if the kernel shows it to be part of this session.

use std::{
    convert::Infallible,
    io,
    net::Ipv4Addr,
    process::Command,
    rc::Rc,
    sync::atomic::{AtomicU64, Ordering},
    time::Duration,
};

use serde_json::{Value, json};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::{TcpListener, UnixListener},
    sync::mpsc::{self, UnboundedSender},
    task::spawn_local,
    time::timeout,
};
use tommy_proto::{ops::session::Steering, peer, text::one_line};

use super::{Keeper, console, streams::Lines};
use crate::base::{
    agent::{AgentEvent, Question, Usage},
    platform,
};

/// Limit (sessions): Bytes in a line on the control channel. It is ignored, with a note in the output.
const LONGEST_LINE: usize = 1 << 20;
/// Limit (sessions): Refused control connections that the output notes. Later ones get no note.
const REFUSALS_NOTED: u64 = 5;
/// What a dead harness wrote is read in microseconds. This only bounds a survivor that keeps its connection.
const DRAIN_DEADLINE: Duration = Duration::from_millis(500);

pub(super) type Peer = UnboundedSender<String>;

pub(super) struct Listeners {
    tcp: TcpListener,
    unix: UnixListener,
}

/// Listens, if `is_wanted`, and tells `harness` where.
pub(super) fn open(keeper: &Keeper, is_wanted: bool, harness: &mut Command) -> io::Result<Option<Listeners>> {
    if !is_wanted {
        return Ok(None);
    }
    let tcp = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    tcp.set_nonblocking(true)?;
    let socket = keeper.paths.control_socket(&keeper.id);
    let _ = std::fs::remove_file(&socket);
    harness.env("TOMMY_CTRL_PORT", tcp.local_addr()?.port().to_string()).env("TOMMY_CTRL_SOCKET", &socket);
    Ok(Some(Listeners { tcp: TcpListener::from_std(tcp)?, unix: UnixListener::bind(socket)? }))
}

pub(super) async fn accept(keeper: &Rc<Keeper>, listeners: Option<&Listeners>) -> Infallible {
    let Some(Listeners { tcp, unix }) = listeners else { return std::future::pending().await };
    loop {
        tokio::select! {
            Ok((stream, client)) = tcp.accept() => {
                let tree = || platform::descendants(std::process::id() as i32);
                admit(keeper, tcp.local_addr().is_ok_and(|server| platform::tcp_peer_among(client, server, tree)), stream);
            }
            Ok((stream, _)) = unix.accept() => admit(keeper, is_in_session(&stream), stream),
            else => tokio::time::sleep(Duration::from_millis(100)).await,
        }
    }
}

/// Takes in what the harness wrote just before it ended.
pub(super) async fn drain(keeper: &Rc<Keeper>, listeners: Option<Listeners>) {
    let Some(Ok(unix)) = listeners.map(|listeners| listeners.unix.into_std()) else { return };
    while let Ok((stream, _)) = unix.accept() {
        if let Ok(stream) = stream.set_nonblocking(true).and_then(|()| tokio::net::UnixStream::from_std(stream)) {
            admit(keeper, is_in_session(&stream), stream);
        }
    }
    let is_drained = || keeper.conversation.borrow().channels.as_ref().is_none_or(|open| open.control_peers.is_empty());
    let _ = timeout(DRAIN_DEADLINE, keeper.until(is_drained)).await;
}

fn is_in_session(stream: &tokio::net::UnixStream) -> bool {
    let keeper = std::process::id() as i32;
    // A script that connects, writes and exits may be gone by now. It was this user's, and it can receive nothing.
    let is_ours =
        |line: Vec<platform::ProcessId>| line.is_empty() || line.iter().any(|ancestor| ancestor.pid == keeper);
    peer::same_user(stream).is_ok_and(|pid| is_ours(platform::ancestors(pid)))
}

fn admit(keeper: &Rc<Keeper>, is_ours: bool, stream: impl AsyncRead + AsyncWrite + 'static) {
    if !is_ours {
        // Any user can reach the port, and must not be able to fill the session's output.
        static REFUSALS: AtomicU64 = AtomicU64::new(0);
        if REFUSALS.fetch_add(1, Ordering::Relaxed) < REFUSALS_NOTED {
            keeper.record_line("[tommy] refused a control connection that no process of this session holds");
        }
        return;
    }
    let (peer, mut outgoing) = mpsc::unbounded_channel::<String>();
    let (mut reader, mut writer) = tokio::io::split(stream);
    let mut conversation = keeper.conversation.borrow_mut();
    conversation.channels.iter_mut().for_each(|open| open.control_peers.push(peer.clone()));
    let waiting = std::mem::take(&mut conversation.waiting);
    drop(conversation);
    keeper.deliver_again(waiting);
    keeper.wake();
    spawn_local(async move {
        while let Some(line) = outgoing.recv().await
            && writer.write_all(line.as_bytes()).await.is_ok()
        {}
    });
    let keeper = Rc::clone(keeper);
    spawn_local(async move {
        let (mut lines, mut chunk) = (Lines::new(LONGEST_LINE), vec![0; 8 << 10]);
        while let Ok(length @ 1..) = reader.read(&mut chunk).await {
            lines.push(&chunk[..length], |line| receive(&keeper, line));
        }
        lines.finish(|line| receive(&keeper, line));
        if let Some(open) = &mut keeper.conversation.borrow_mut().channels {
            open.control_peers.retain(|other| !other.same_channel(&peer));
        }
        keeper.wake();
    });
}

fn receive(keeper: &Keeper, line: Option<&str>) {
    keeper.note_activity();
    if line.is_some_and(|line| line.trim().is_empty()) {
        return;
    }
    let Some((shown, event)) = line.and_then(read) else {
        return keeper.record_line("[tommy] ignored a control line that is not a JSON object of up to 1 MiB");
    };
    keeper.record_line(&shown);
    console::remark(keeper, &keeper.redactor.redact(&shown));
    if let Some(event) = event {
        keeper.hear(event, true);
    }
}

/// A message as one line of the session's output, and what it means for the session.
pub(super) fn read(line: &str) -> Option<(String, Option<AgentEvent>)> {
    let message = serde_json::from_str(line).ok().filter(Value::is_object)?;
    let kind = one_line(message["type"].as_str().unwrap_or("unknown"), LONGEST_LINE);
    Some((format!("[ctrl:{kind}] {}", python_notation(&message)), event(&message)))
}

fn event(message: &Value) -> Option<AgentEvent> {
    let text = |field: &str| message[field].as_str().map(str::to_owned);
    let count = |field: &str| message[field].as_u64().unwrap_or(0);
    Some(match message["type"].as_str()? {
        "checkpoint" => AgentEvent::Text { text: text("summary")? },
        "done" => AgentEvent::Result { text: text("summary")? },
        "question" => {
            let options = message["options"].as_array().into_iter().flatten().filter_map(Value::as_str);
            let options = options.map(str::to_owned).collect();
            AgentEvent::Question(Question { id: String::new(), text: text("text")?, options, is_permission: false })
        }
        "usage" => AgentEvent::Usage(Usage {
            model: text("model"),
            input_tokens: count("input_tokens"),
            output_tokens: count("output_tokens"),
            cost_usd: message["cost_usd"].as_f64().filter(|cost| *cost >= 0.0),
            ..Usage::default()
        }),
        _ => return None,
    })
}

/// The wire form of a steering message, if it has one.
pub(super) fn message(steering: &Steering) -> Option<Value> {
    Some(match steering {
        Steering::WrapUp { budget_seconds, .. } => {
            json!({ "type": "wrap_up", "reason": "user_request", "budget_seconds": budget_seconds })
        }
        Steering::Pivot { message } => json!({ "type": "pivot", "new_goal": message }),
        Steering::Answer { message } => json!({ "type": "answer", "text": message }),
        Steering::Abort => json!({ "type": "abort" }),
        Steering::Inform { .. } => return None,
    })
}

/// Whether anyone was there to take it.
pub(super) fn send(keeper: &Keeper, steering: &Steering) -> bool {
    let conversation = keeper.conversation.borrow();
    let (Some(open), Some(message)) = (&conversation.channels, message(steering)) else { return false };
    open.control_peers.iter().filter(|peer| peer.send(format!("{message}\n")).is_ok()).count() > 0
}

pub(super) fn send_abort(keeper: &Keeper) -> bool {
    send(keeper, &Steering::Abort)
}

/// tommy-orchestrator shows messages as Python prints a dict, and its callers read that.
fn python_notation(value: &Value) -> String {
    let quoted = |text: &str| {
        let quote = if text.contains('\'') && !text.contains('"') { '"' } else { '\'' };
        let mut escaped = String::from(quote);
        for c in text.chars() {
            match c {
                '\\' | '\n' | '\r' | '\t' => escaped.extend(c.escape_default()),
                _ if c == quote => escaped.extend(['\\', c]),
                _ if c.is_control() => escaped += &format!("\\x{:02x}", u32::from(c)),
                _ => escaped.push(c),
            }
        }
        escaped.push(quote);
        escaped
    };
    match value {
        Value::Null => "None".into(),
        Value::Bool(truth) => if *truth { "True" } else { "False" }.into(),
        Value::Number(number) => number.to_string(),
        Value::String(text) => quoted(text),
        Value::Array(items) => format!("[{}]", items.iter().map(python_notation).collect::<Vec<_>>().join(", ")),
        Value::Object(fields) => {
            let fields = fields.iter().map(|(name, value)| format!("{}: {}", quoted(name), python_notation(value)));
            format!("{{{}}}", fields.collect::<Vec<_>>().join(", "))
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn a_message_can_neither_drive_the_terminal_nor_forge_a_line() {
        let (shown, _) = read(r#"{"type": "a\n[tommy]", "b": "\u001b[2J\u009b it's \"\\"}"#).unwrap();
        assert_eq!(shown, r#"[ctrl:a [tommy]] {'type': 'a\n[tommy]', 'b': '\x1b[2J\x9b it\'s "\\'}"#);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_question_arrives_exactly_as_it_was_sent(text in "(?s).{0,20}", options in prop::collection::vec("(?s).{0,5}", 0..4)) {
            let line = json!({ "type": "question", "text": text, "options": options }).to_string();
            let question = Question { id: String::new(), text, options, is_permission: false };
            prop_assert_eq!(read(&line).unwrap().1, Some(AgentEvent::Question(question)));
            crate::run::keeper::invariants::control(line.as_bytes());
        }
    }
}
