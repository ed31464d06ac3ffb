//! Stands between Codex's terminal interface and its app-server, where it sees each turn and dialog, and can speak too.

use std::{
    convert::Infallible,
    process::{Command, Stdio},
    time::Duration,
};

use futures_util::{SinkExt, StreamExt};
use nix::sys::signal::Signal;
use tokio::{
    net::{UnixListener, UnixStream},
    sync::mpsc::{self, UnboundedSender},
    task::{JoinSet, spawn_local},
    time::{sleep, timeout},
};
use tokio_tungstenite::tungstenite::{Message, protocol::WebSocketConfig};
use tommy_proto::{Result, ops::details::Activity, peer};

use super::{
    Conversation, Inner, control,
    dialogs::{Origin, Route},
};
use crate::{
    base::agent::{AgentEvent, Answer},
    harness::{
        Interface,
        driver::codex::{
            corrections::Corrections,
            observer::{Observer, Report},
        },
    },
    run::keeper::{
        events::Event,
        process::{Child, Children, lines::Lines, stream::Stream},
        state::until,
    },
};

/// As much as Codex's own client takes.
const LONGEST_MESSAGE: usize = 128 << 20;
/// Time for the server to run its last hooks and save its transcript.
const EXIT_GRACE: Duration = Duration::from_secs(5);

pub(super) enum Order {
    Say(String),
    Answer { request: String, answers: Vec<Answer> },
}

impl Inner {
    /// Returns whether a server was there to take it.
    pub(super) fn order_codex(&self, order: Order) -> bool {
        self.codex.as_ref().is_some_and(|relay| relay.send(order).is_ok())
    }
}

struct Server {
    child: Child,
    stdin: Stream,
    stdout: Stream,
}

impl Server {
    fn start(children: &Children, mut command: Command) -> Result<Self> {
        let (stdin, their_stdin) = Stream::to_child()?;
        let (stdout, their_stdout) = Stream::from_child()?;
        command.stdin(their_stdin).stdout(their_stdout).stderr(Stdio::null());
        Ok(Self { child: children.spawn(command)?, stdin, stdout })
    }
}

/// Each connection gets a server of its own, as it would if the server were built in.
pub(crate) async fn accept(
    conversation: &'static Conversation,
    children: &'static Children,
    listener: &UnixListener,
    command: impl Fn() -> Command,
    relays: &mut JoinSet<()>,
) -> Infallible {
    // The first one loads while the interface does. If that never connects, it ends with its input.
    let mut first = Server::start(children, command()).ok();
    let mut interface = None;
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            sleep(Duration::from_millis(100)).await;
            continue;
        };
        // The interface connects first. A command of the agent's would get a server that is outside its sandbox.
        let pid = peer::same_user(&stream).ok();
        if control::is_in_session(&stream) && *interface.get_or_insert(pid) == pid {
            let server = first.take().map_or_else(|| Server::start(children, command()), Ok);
            relays.spawn_local(async move {
                if let Err(error) = relay(conversation, children, stream, server).await {
                    conversation.output.record_line(&format!("[tommy] cannot run Codex's app-server: {error}"));
                }
            });
        }
        while relays.try_join_next().is_some() {}
    }
}

async fn relay(
    conversation: &Conversation,
    children: &Children,
    stream: UnixStream,
    server: Result<Server>,
) -> Result<()> {
    let Server { child, stdin, stdout } = server?;
    let limits =
        WebSocketConfig::default().max_frame_size(Some(LONGEST_MESSAGE)).max_message_size(Some(LONGEST_MESSAGE));
    let Ok(mut interface) = tokio_tungstenite::accept_async_with_config(stream, Some(limits)).await else {
        return Ok(());
    };
    let (to_server, queue) = mpsc::unbounded_channel();
    spawn_local(async move { stdin.write_from(queue, drop).await });

    let has_exited = || children.exit(child).is_some();
    let (order_sender, mut orders) = mpsc::unbounded_channel();
    let mut observer = Observer::default();
    let has_sandbox_flag = matches!(conversation.work.added.interface, Interface::Codex { has_sandbox_flag: true, .. });
    let mut corrections = Corrections::new(has_sandbox_flag);
    let mut lines = Lines::new(LONGEST_MESSAGE);
    loop {
        let mut reports = Vec::new();
        let mut for_interface = Vec::new();
        tokio::select! {
            message = interface.next() => match message {
                Some(Ok(Message::Text(text))) => drop(to_server.send((corrections.correct_request(&text) + "\n").into_bytes())),
                Some(Ok(_)) => {}
                Some(Err(_)) | None => break,
            },
            bytes = stdout.read(has_exited) => {
                let Some(bytes) = bytes else { break };
                lines.push(&bytes, |line| {
                    let line = line.filter(|line| observer.on_line(line, &mut reports));
                    for_interface.extend(line.map(|line| Message::text(corrections.correct_reply(line))));
                });
            }
            Some(order) = orders.recv() => match order {
                Order::Say(text) => observer.say(text, &mut reports),
                Order::Answer { request, answers } => observer.answer(&request, &answers, &mut reports),
            },
        }
        for report in reports {
            conversation.on_codex_report(report, &order_sender, &to_server);
        }
        for message in for_interface {
            // If the interface has gone, the next read says so.
            let _ = interface.send(message).await;
        }
    }

    conversation.on_codex_gone(&order_sender);
    drop((interface, to_server));
    let drain = async { while stdout.read(has_exited).await.is_some() {} };
    let _ = timeout(EXIT_GRACE, async { tokio::join!(drain, until(has_exited)) }).await;
    if !has_exited() {
        child.signal_group(Signal::SIGTERM);
    }
    children.forget(child);
    Ok(())
}

impl Conversation {
    fn on_codex_report(&self, report: Report, orders: &UnboundedSender<Order>, server: &UnboundedSender<Vec<u8>>) {
        let report_activity = |activity| self.inner.borrow_mut().turn.by_harness = Some(activity);
        match report {
            Report::Opened { id, name, first_prompt } => {
                let earlier = self.inner.borrow_mut().codex.replace(orders.clone());
                if earlier.is_some() {
                    self.forget_conversation();
                }
                self.note_title(name.as_deref());
                // No hook names a resumed conversation before its next prompt. A new one is not saved until then.
                if let Some(prompt) = first_prompt.filter(|prompt| !prompt.is_empty()) {
                    self.note_prompt(&prompt);
                    let what = AgentEvent::Identified { native_id: Some(id), transcript: None };
                    self.events.append(Event::Agent { what });
                }
                self.end_turn();
                report_activity(Activity::Idle);
            }
            Report::Named(name) => self.note_title(name.as_deref()),
            Report::TurnStarted => {
                self.start_turn();
                report_activity(Activity::Working);
            }
            Report::Prompted(prompt) => self.note_prompt(&prompt),
            Report::TurnEnded { answer, failure } => {
                self.note_answer(&answer.unwrap_or_default());
                match failure {
                    Some(failure) => self.fail_turn(&failure.reason, &failure),
                    None => self.end_turn(),
                }
                report_activity(Activity::Idle);
                self.publish_status();
                self.events.append(Event::TurnEnded);
            }
            Report::Asked { request, tool, parts } => {
                let origin = Origin { tool: Some(tool.to_owned()), ..Origin::default() };
                self.open_dialog(parts, Route::Codex(request), origin);
            }
            Report::Resolved { request } => {
                self.close_dialogs(|dialog| matches!(&dialog.route, Route::Codex(id) if *id == request));
            }
            Report::Lost(why) => self.output.record_line(&format!("[tommy] Codex did not take a message: {why}")),
            Report::ToServer(message) => drop(server.send(format!("{message}\n").into_bytes())),
        }
        self.state.note_activity();
        self.publish_status();
    }

    fn on_codex_gone(&self, orders: &UnboundedSender<Order>) {
        let was_current = self.inner.borrow_mut().codex.take_if(|current| current.same_channel(orders)).is_some();
        if was_current {
            self.close_dialogs(|_| true);
            self.end_turn();
            self.inner.borrow_mut().turn.by_harness = None;
            self.publish_status();
        }
    }
}
