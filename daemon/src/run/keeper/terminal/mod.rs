//! An interactive harness's terminal or pipes, and the one client that is attached to them.

mod audience;
mod connection;
mod draft;
#[cfg(any(test, feature = "fuzzing"))]
pub(crate) mod invariants;
mod links;
mod modes;
mod preview;
mod pty;
mod screen;
mod simple_lines;
pub(super) mod ssh_agent;
mod typing;

use std::{
    cell::{Cell, OnceCell, RefCell},
    io,
    process::Command,
    time::Duration,
};

use connection::Connection;
use draft::Draft;
use nix::sys::signal::Signal;
use pty::Pty;
use screen::Screen;
use ssh_agent::AgentLink;
use tokio::{
    sync::mpsc::{self, UnboundedReceiver, UnboundedSender},
    task::{JoinSet, spawn_local},
    time::{Instant, timeout},
};
use tommy_proto::{
    Caller, Result,
    frame::{Frame, Kind},
    ops::{
        keeper::{Control, DeviceTaken, ExtendedAttach, Parted},
        session::Size,
    },
};

use super::{
    events::EventLog,
    process::{Child, Children, stream::Stream},
    protocol::Work,
    record::output::{Channel, Recorder},
    state::{RunState, until, wake},
};
use crate::base::wire::Wire;

/// A terminal that takes nothing for this long is skipped, so that the agent works on, and is redrawn later.
/// Limit (sessions): Time that a terminal may take no output. The agent works on, and the screen is redrawn later.
const STALL: Duration = Duration::from_secs(2);
/// How much piped input may be on its way to a harness that is not reading.
const INPUT_WINDOW: usize = 256 << 10;

pub(crate) struct Console {
    state: &'static RunState,
    events: &'static EventLog,
    output: &'static Recorder,
    children: &'static Children,
    /// `None` if the harness runs on pipes.
    terminal: Option<(Pty, RefCell<Screen>)>,
    detach_key: Option<u8>,
    pub ssh_agent: AgentLink,
    client: RefCell<Option<Client>>,
    window: audience::Window,
    open_attachments: Cell<u32>,
    input: RefCell<Option<UnboundedSender<Vec<u8>>>>,
    input_queue: Cell<Option<UnboundedReceiver<Vec<u8>>>>,
    harness: Cell<Option<Child>>,
    has_output: Cell<bool>,
    /// When the client vanished without detaching, unless one has attached since.
    pub hung_up_at: Cell<Option<Instant>>,
    pub draft: RefCell<Draft>,
    /// Words that are taken out of the harness's output.
    pub hidden: OnceCell<Vec<String>>,
}

#[derive(Clone)]
struct Client {
    sender: mpsc::Sender<Frame>,
    call: u64,
    /// It has missed output, and needs the screen drawn again.
    is_behind: bool,
}

impl Client {
    /// A connection attaches only once.
    fn is(&self, other: &Self) -> bool {
        self.sender.same_channel(&other.sender)
    }

    fn frame(&self, kind: Kind, body: impl Into<Vec<u8>>) -> Frame {
        Frame { kind, id: self.call, body: body.into() }
    }

    async fn send(&self, kind: Kind, body: impl Into<Vec<u8>>) {
        let frame = self.frame(kind, body);
        if !frame.body.is_empty() {
            let _ = self.sender.send(frame).await;
        }
    }

    async fn send_json(&self, kind: Kind, message: impl serde::Serialize) {
        self.send(kind, serde_json::to_vec(&message).unwrap_or_default()).await;
    }
}

impl Console {
    pub(super) fn new(
        work: &Work,
        ssh_agent: AgentLink,
        state: &'static RunState,
        events: &'static EventLog,
        output: &'static Recorder,
        children: &'static Children,
    ) -> io::Result<Self> {
        let terminal = match &work.terminal {
            Some(users) => Some((Pty::open(users)?, Screen::new(users.size).into())),
            None => None,
        };
        let (input, input_queue) = mpsc::unbounded_channel();
        Ok(Self {
            state,
            events,
            output,
            children,
            terminal,
            detach_key: work.detach_key,
            ssh_agent,
            input: Some(input).into(),
            input_queue: Some(input_queue).into(),
            client: Default::default(),
            window: Default::default(),
            open_attachments: Default::default(),
            harness: Default::default(),
            has_output: Default::default(),
            hung_up_at: Default::default(),
            draft: Default::default(),
            hidden: Default::default(),
        })
    }

    pub(super) fn is_attached(&self) -> bool {
        self.client.borrow().is_some()
    }

    pub(super) fn unrecorded_text(&self) -> String {
        if self.harness.get().is_some() { self.render(Screen::unrecorded_text) } else { String::new() }
    }

    pub(super) fn window_title(&self) -> String {
        self.render(Screen::window_title)
    }

    pub(super) fn shown_text(&self) -> String {
        self.render(Screen::shown_text)
    }

    /// Starts the harness on the terminal or on pipes, and adds the tasks that read its output to `readers`.
    pub(super) fn spawn(&'static self, mut command: Command, readers: &mut JoinSet<()>) -> io::Result<Child> {
        let queue = self.input_queue.take().ok_or(io::ErrorKind::AlreadyExists)?;
        let child;
        if let Some((pty, screen)) = &self.terminal {
            pty.run_in_foreground(&mut command)?;
            self.ssh_agent.give_to(&mut command);
            child = self.children.spawn(command)?;
            spawn_local(pty.master.write_from(queue, drop));
            readers.spawn_local(self.read_terminal(pty, screen, child));
        } else {
            let (stdin, their_stdin) = Stream::to_child()?;
            let (stdout, their_stdout) = Stream::from_child()?;
            let (stderr, their_stderr) = Stream::from_child()?;
            command.stdin(their_stdin).stdout(their_stdout).stderr(their_stderr);
            child = self.children.spawn(command)?;
            let grant_credit = move |bytes| {
                if let Some(client) = self.client() {
                    spawn_local(async move { client.send_json(Kind::Event, Control::Credit(bytes)).await });
                }
            };
            spawn_local(async move { stdin.write_from(queue, grant_credit).await });
            readers.spawn_local(self.read_pipe(stdout, Channel::Output));
            readers.spawn_local(self.read_pipe(stderr, Channel::Errors));
        }
        self.harness.set(Some(child));
        Ok(child)
    }

    /// Piped output is data, so a slow reader slows the harness and loses nothing.
    async fn read_pipe(&self, stream: Stream, channel: Channel) {
        let kind = if channel == Channel::Output { Kind::Bytes } else { Kind::ErrorBytes };
        while let Some(bytes) = stream.read(|| self.state.is_harness_gone.get()).await {
            self.state.note_activity();
            self.output.record(channel, &bytes);
            let Some(client) = self.client() else { continue };
            tokio::select! {
                biased;
                () = client.send(kind, bytes) => {}
                () = until(|| self.state.is_interrupted()) => {}
            }
        }
    }

    async fn read_terminal(&'static self, pty: &Pty, screen: &RefCell<Screen>, child: Child) {
        let mut is_suspended = false;
        loop {
            tokio::select! {
                biased;
                bytes = pty.master.read(|| self.state.is_harness_gone.get()) => match bytes {
                    Some(bytes) => self.show(screen, bytes).await,
                    None => break,
                },
                () = until(|| self.children.is_suspended(child) != is_suspended) => {
                    is_suspended = !is_suspended;
                    if is_suspended && let Some(client) = self.client() {
                        // The harness put its modes back just before it stopped, and the terminal has to see that first.
                        self.show(screen, pty.master.read_now().unwrap_or_default()).await;
                        let _ = timeout(STALL, client.send_json(Kind::Event, Control::Suspended)).await;
                    }
                }
            }
        }
        self.output.record(Channel::Output, self.unrecorded_text().as_bytes());
        self.harness.set(None);
    }

    async fn show(&'static self, screen: &RefCell<Screen>, mut bytes: Vec<u8>) {
        for hidden in self.hidden.get().into_iter().flatten() {
            while let Some(start) = memchr::memmem::find(&bytes, hidden.as_bytes()) {
                bytes.drain(start..start + hidden.len());
            }
        }
        let client = self.client().filter(|client| !client.is_behind);
        let permit = match &client {
            Some(client) => timeout(STALL, client.sender.reserve()).await.ok().and_then(Result::ok),
            None => None,
        };
        // Nothing is awaited from here on, so a client that attaches gets each byte once: live, or in its first screen.
        let processed = screen.borrow_mut().process(&bytes);
        self.has_output.set(true);
        self.state.note_activity();
        match (self.client.borrow_mut().as_mut(), client.as_ref().zip(permit)) {
            (Some(current), Some((client, permit))) if current.is(client) => {
                permit.send(client.frame(Kind::Bytes, bytes));
            }
            (Some(current), _) if !current.is_behind => {
                current.is_behind = true;
                spawn_local(self.redraw(current.clone()));
            }
            (Some(_), _) => {}
            // Some harnesses give up unless a terminal answers their questions.
            (None, _) => self.send_input(processed.replies.into_bytes()),
        }
        self.output.record(Channel::Output, processed.lines.as_bytes());
    }

    /// Draws the screen for a client that is behind, once it can take it.
    async fn redraw(&self, client: Client) {
        let Ok(permit) = client.sender.reserve().await else { return };
        if let Some(current) = &mut *self.client.borrow_mut()
            && current.is(&client)
            && current.is_behind
        {
            permit.send(client.frame(Kind::Bytes, self.render(Screen::redraw_codes)));
            current.is_behind = false;
        }
    }

    /// Shows a line of Tommy's own, but only on pipes: on a terminal it would land in the middle of a drawn screen.
    pub(super) fn show_line(&self, line: &str) {
        if self.terminal.is_none()
            && let Some(client) = self.client()
        {
            let _ = client.sender.try_send(client.frame(Kind::ErrorBytes, tommy_proto::text::printable(line) + "\n"));
        }
    }

    /// Serves a client until it leaves or is replaced.
    pub(super) async fn attach(&self, wire: &mut Wire, call: u64, caller: &Caller, op: ExtendedAttach) -> Result<()> {
        self.detach(Parted::Displaced);
        self.ssh_agent.switch_to(&caller.process.env);
        let device = self.terminal.as_ref().and(op.added.device.as_ref());
        let mut connection = Connection::new(wire, device, self.detach_key);
        let client = Client { sender: connection.sender.clone(), call, is_behind: false };
        self.window.note_attach(&caller.process.env);
        if let Some(size) = op.size {
            self.resize(size);
        }
        // A new connection's queue is empty, so none of these waits and no output can come between them.
        if connection.is_direct() {
            let _ = client.sender.try_send(Frame::json(Kind::Event, call, &DeviceTaken { is_device_taken: true })?);
        }
        let greeting = Control::Attached { terminal: self.terminal.is_some(), detach_key: self.detach_key };
        for event in [greeting, Control::Credit(INPUT_WINDOW)] {
            let _ = client.sender.try_send(Frame::json(Kind::Event, call, &event)?);
        }
        if self.has_output.get() {
            let _ = client.sender.try_send(client.frame(Kind::Bytes, self.render(Screen::restore_codes)));
        }
        self.client.replace(Some(client.clone()));
        self.hung_up_at.set(None);
        self.open_attachments.update(|count| count + 1);
        self.resume_harness();
        self.publish_status();

        let is_current = || self.client.borrow().as_ref().is_some_and(|current| current.is(&client));
        while let Some(frame) = connection.next(is_current).await {
            if is_current() {
                self.receive(frame);
            }
        }
        if is_current() {
            self.client.take();
            self.hung_up_at.set(Some(Instant::now()));
            // Another client could not go on with this one's piped input.
            self.close_piped_input();
            self.resume_harness();
        }
        self.open_attachments.update(|count| count - 1);
        self.publish_status();
        Ok(())
    }

    fn receive(&self, frame: Frame) {
        if frame.kind == Kind::Bytes {
            self.window.note_input(&frame.body);
            self.state.note_activity();
            if self.terminal.is_some() {
                self.draft.borrow_mut().observe(&frame.body);
            }
            // Tasks run in the order of their waking, and the keys should not wait for the others.
            self.send_input(frame.body);
            return wake();
        }
        match frame.parse() {
            Ok(Control::Resize(size)) => self.resize(size),
            Ok(Control::Continue(size)) => {
                self.resize(size);
                self.resume_harness();
            }
            Ok(Control::Signal(number)) => {
                if let Some((child, signal)) = self.harness.get().zip(Signal::try_from(number).ok()) {
                    child.signal_group(signal);
                }
            }
            Ok(Control::EndOfInput) => self.close_piped_input(),
            Ok(Control::Detach) => self.detach(Parted::Detached),
            Ok(Control::Stop) => self.state.stop("its client was terminated"),
            Ok(Control::Attached { .. } | Control::Suspended | Control::Credit(_)) | Err(_) => {}
        }
        self.publish_status();
    }

    fn detach(&self, why: Parted) {
        let Some(client) = self.client.take() else { return };
        let codes = self.render(Screen::detach_codes);
        spawn_local(async move {
            client.send(Kind::Bytes, codes).await;
            client.send_json(Kind::Reply, why).await;
        });
    }

    /// Tells the client of the session's end, and waits until it has taken all the output.
    pub(super) async fn close(&self, parted: Parted) {
        if let Some(client) = self.client.take() {
            if client.is_behind {
                client.send(Kind::Bytes, self.render(Screen::redraw_codes)).await;
            }
            // A harness that was killed had no chance to put its modes back.
            client.send(Kind::Bytes, self.render(Screen::reset_codes)).await;
            client.send_json(Kind::Reply, parted).await;
        }
        until(|| self.open_attachments.get() == 0).await;
    }

    fn client(&self) -> Option<Client> {
        self.client.borrow().clone()
    }

    /// Empty if there is no screen.
    fn render(&self, render: fn(&Screen) -> String) -> String {
        self.terminal.as_ref().map(|(_, screen)| render(&screen.borrow())).unwrap_or_default()
    }

    fn send_input(&self, bytes: Vec<u8>) {
        if let Some(input) = &*self.input.borrow() {
            let _ = input.send(bytes);
        }
    }

    fn close_piped_input(&self) {
        if self.terminal.is_none() {
            self.input.take();
        }
    }

    fn resize(&self, size: Size) {
        if let Some((pty, screen)) = &self.terminal {
            screen.borrow_mut().resize(size);
            pty.resize(size);
        }
    }

    fn resume_harness(&self) {
        if let Some(child) = self.harness.get() {
            self.children.resume(child);
        }
    }

    fn publish_status(&self) {
        self.events.update_status(|status| status.attached = self.is_attached());
    }
}
