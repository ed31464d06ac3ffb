//! The control channel: JSON lines over loopback TCP or a Unix socket. See docs/reference/control-channel.md.
//!
//! It has no handshake, so a peer is let in only if the kernel shows it to be part of this session.

use std::{
    convert::Infallible,
    io,
    net::Ipv4Addr,
    path::Path,
    process::Command,
    sync::atomic::{AtomicU64, Ordering},
    time::Duration,
};

use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::{TcpListener, UnixListener},
    sync::mpsc,
    task::spawn_local,
    time::timeout,
};
use tommy_proto::{peer, socket};

use super::{
    Conversation,
    control_messages::{self, LONGEST_LINE},
};
use crate::{
    base::platform,
    run::keeper::{
        process::lines::Lines,
        state::{until, wake},
        terminal::Console,
    },
};

/// Limit (sessions): Refused control connections that the output notes. Later ones get no note.
const REFUSALS_NOTED: u64 = 5;
/// What a dead harness wrote is read in microseconds. This limit is for a process that outlives it.
const DRAIN_DEADLINE: Duration = Duration::from_millis(500);

pub(crate) struct Listeners {
    tcp: TcpListener,
    unix: UnixListener,
}

/// Listens on a free port and on `path`, and tells `harness` where.
pub(crate) fn listen(path: &Path, harness: &mut Command) -> io::Result<Listeners> {
    let tcp = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    tcp.set_nonblocking(true)?;
    harness.env("TOMMY_CTRL_PORT", tcp.local_addr()?.port().to_string()).env("TOMMY_CTRL_SOCKET", path);
    Ok(Listeners { tcp: TcpListener::from_std(tcp)?, unix: UnixListener::from_std(socket::listen(path)?)? })
}

pub(crate) async fn accept(
    conversation: &'static Conversation,
    console: &'static Console,
    listeners: Option<&Listeners>,
) -> Infallible {
    let Some(Listeners { tcp, unix }) = listeners else { return std::future::pending().await };
    loop {
        tokio::select! {
            Ok((stream, client)) = tcp.accept() => {
                let tree = || platform::descendants(std::process::id() as i32);
                let is_ours = tcp.local_addr().is_ok_and(|server| platform::tcp_peer_among(client, server, tree));
                admit(conversation, console, is_ours, stream);
            }
            Ok((stream, _)) = unix.accept() => admit(conversation, console, is_in_session(&stream), stream),
            else => tokio::time::sleep(Duration::from_millis(100)).await,
        }
    }
}

/// Takes in what the harness wrote just before it ended.
pub(crate) async fn drain(
    conversation: &'static Conversation,
    console: &'static Console,
    listeners: Option<Listeners>,
) {
    let Some(Ok(unix)) = listeners.map(|listeners| listeners.unix.into_std()) else { return };
    while let Ok((stream, _)) = unix.accept() {
        if let Ok(stream) = stream.set_nonblocking(true).and_then(|()| tokio::net::UnixStream::from_std(stream)) {
            admit(conversation, console, is_in_session(&stream), stream);
        }
    }
    let is_drained = || !conversation.channels_are(|open| !open.control_peers.is_empty());
    let _ = timeout(DRAIN_DEADLINE, until(is_drained)).await;
}

pub(super) fn is_in_session(stream: &tokio::net::UnixStream) -> bool {
    let keeper = std::process::id() as i32;
    // A script that connects, writes and exits may be gone by now. It was this user's, and it can receive nothing.
    let is_ours =
        |ancestors: Vec<platform::ProcessId>| ancestors.is_empty() || ancestors.iter().any(|it| it.pid == keeper);
    peer::same_user(stream).is_ok_and(|pid| is_ours(platform::ancestors(pid)))
}

fn admit(
    conversation: &'static Conversation,
    console: &'static Console,
    is_ours: bool,
    stream: impl AsyncRead + AsyncWrite + 'static,
) {
    if !is_ours {
        // Any user can reach the port, and must not be able to fill the session's output.
        static REFUSALS: AtomicU64 = AtomicU64::new(0);
        if REFUSALS.fetch_add(1, Ordering::Relaxed) < REFUSALS_NOTED {
            conversation
                .output
                .record_line("[tommy] refused a control connection that no process of this session holds");
        }
        return;
    }
    let (peer, mut outgoing) = mpsc::unbounded_channel::<String>();
    let (mut reader, mut writer) = tokio::io::split(stream);
    if let Some(open) = &mut conversation.inner.borrow_mut().channels {
        open.control_peers.push(peer.clone());
    }
    conversation.deliver_queued();
    wake();
    spawn_local(async move {
        while let Some(line) = outgoing.recv().await
            && writer.write_all(line.as_bytes()).await.is_ok()
        {}
    });
    spawn_local(async move {
        let mut lines = Lines::new(LONGEST_LINE);
        let mut chunk = vec![0; 8 << 10];
        while let Ok(length @ 1..) = reader.read(&mut chunk).await {
            lines.push(&chunk[..length], |line| receive(conversation, console, line));
        }
        lines.finish(|line| receive(conversation, console, line));
        if let Some(open) = &mut conversation.inner.borrow_mut().channels {
            open.control_peers.retain(|other| !other.same_channel(&peer));
        }
        wake();
    });
}

fn receive(conversation: &Conversation, console: &Console, line: Option<&str>) {
    conversation.state.note_activity();
    if line.is_some_and(|line| line.trim().is_empty()) {
        return;
    }
    let Some((shown, event)) = line.and_then(control_messages::read) else {
        return conversation
            .output
            .record_line("[tommy] ignored a control line that is not a JSON object of up to 1 MiB");
    };
    conversation.output.record_line(&shown);
    console.show_line(&conversation.output.redactor.redact(&shown));
    if let Some(event) = event {
        conversation.on_event(event, true);
    }
}
