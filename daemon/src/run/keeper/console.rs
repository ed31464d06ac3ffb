//! An interactive harness's terminal or pipes, and the one client that is attached to them.

use std::{
    cell::{Cell, RefCell},
    io,
    process::Command,
    rc::Rc,
    time::Duration,
};

use nix::sys::signal::Signal;
use tokio::{
    sync::mpsc::{self, UnboundedReceiver, UnboundedSender},
    task::{JoinSet, spawn_local},
    time::{Instant, timeout},
};
use tommy_proto::{
    Caller, Code, Error, Result,
    frame::{Frame, Kind},
    ops::{
        keeper::{Attach, Control, Parted},
        session::{Mode, Size, Terminal},
    },
};

use super::{
    Interruption, Keeper, attempt::IsOver, children::Child, pty::Pty, recorder::Channel, screen::Screen, ssh_agent,
    streams::Stream, stuck,
};
use crate::base::wire::Wire;

/// A terminal that takes nothing for this long is skipped, so that the agent works on, and is redrawn later.
/// Limit (sessions): Time that a terminal may take no output. The agent works on, and the screen is redrawn later.
const STALL: Duration = Duration::from_secs(2);
/// How much piped input may be on its way to a harness that is not reading.
const INPUT_WINDOW: usize = 256 << 10;

pub(super) struct Console {
    terminal: Option<(Pty, RefCell<Screen>)>,
    viewer: RefCell<Option<Viewer>>,
    /// Counts attachments, and so names the present one.
    attachments: Cell<u64>,
    open_attachments: Cell<u32>,
    input: RefCell<Option<UnboundedSender<Vec<u8>>>>,
    input_queue: RefCell<Option<UnboundedReceiver<Vec<u8>>>>,
    harness: Cell<Option<Child>>,
    has_output: Cell<bool>,
    hung_up_at: Cell<Option<Instant>>,
}

#[derive(Clone)]
struct Viewer {
    sender: mpsc::Sender<Frame>,
    call: u64,
    attachment: u64,
    /// It has missed output, and needs the screen drawn again.
    is_behind: bool,
}

impl Viewer {
    fn frame(&self, kind: Kind, body: impl Into<Vec<u8>>) -> Frame {
        Frame { kind, id: self.call, body: body.into() }
    }

    async fn send(&self, kind: Kind, body: impl Into<Vec<u8>>) {
        let frame = self.frame(kind, body);
        if !frame.body.is_empty() {
            let _ = self.sender.send(frame).await;
        }
    }

    async fn tell(&self, kind: Kind, message: impl serde::Serialize) {
        self.send(kind, serde_json::to_vec(&message).unwrap_or_default()).await;
    }
}

impl Console {
    pub(super) fn new(terminal: Option<&Terminal>) -> io::Result<Self> {
        let terminal = terminal.map(|like| Ok::<_, io::Error>((Pty::open(like)?, Screen::new(like.size).into())));
        let (input, input_queue) = mpsc::unbounded_channel();
        Ok(Self {
            terminal: terminal.transpose()?,
            input: Some(input).into(),
            input_queue: Some(input_queue).into(),
            viewer: Default::default(),
            attachments: Default::default(),
            open_attachments: Default::default(),
            harness: Default::default(),
            has_output: Default::default(),
            hung_up_at: Default::default(),
        })
    }

    pub(super) fn is_attached(&self) -> bool {
        self.viewer.borrow().is_some()
    }

    /// When the client vanished without detaching, unless one has attached since.
    pub(super) fn hung_up_at(&self) -> Option<Instant> {
        self.hung_up_at.get()
    }

    pub(super) fn unrecorded_text(&self) -> String {
        self.harness.get().map(|_| self.screen_codes(Screen::unrecorded_text)).unwrap_or_default()
    }

    pub(super) fn shown_text(&self) -> String {
        self.screen_codes(Screen::shown_text)
    }

    fn viewer(&self) -> Option<Viewer> {
        self.viewer.borrow().clone()
    }

    fn screen_codes(&self, render: fn(&Screen) -> String) -> String {
        self.terminal.as_ref().map(|(_, screen)| render(&screen.borrow())).unwrap_or_default()
    }

    fn type_in(&self, bytes: Vec<u8>) {
        self.input.borrow().iter().for_each(|input| drop(input.send(bytes.clone())));
    }

    fn resize(&self, size: Size) {
        if let Some((pty, screen)) = &self.terminal {
            screen.borrow_mut().resize(size);
            pty.resize(size);
        }
    }
}

/// Starts the harness on the terminal or on pipes, and adds the tasks that read its output to `readers`.
pub(super) fn spawn(
    keeper: &Rc<Keeper>,
    mut command: Command,
    is_over: &IsOver,
    readers: &mut JoinSet<()>,
) -> io::Result<Child> {
    let queue = keeper.console.input_queue.take().ok_or(io::ErrorKind::AlreadyExists)?;
    let feeder = Rc::clone(keeper);
    let child = if let Some((pty, _)) = &keeper.console.terminal {
        pty.run_in_foreground(&mut command)?;
        ssh_agent::give_link(keeper, &mut command);
        let child = keeper.spawn(command)?;
        spawn_local(async move {
            let Some((pty, _)) = &feeder.console.terminal else { return };
            pty.master.feed(queue, drop).await;
        });
        readers.spawn_local(read_terminal(Rc::clone(keeper), child, Rc::clone(is_over)));
        spawn_local(stuck::notice(Rc::clone(keeper)));
        child
    } else {
        let (stdin, their_stdin) = Stream::to_child()?;
        let ((stdout, their_stdout), (stderr, their_stderr)) = (Stream::from_child()?, Stream::from_child()?);
        command.stdin(their_stdin).stdout(their_stdout).stderr(their_stderr);
        let child = keeper.spawn(command)?;
        let grant = move |bytes| {
            let viewer = feeder.console.viewer();
            viewer.map(|viewer| spawn_local(async move { viewer.tell(Kind::Event, Control::Credit(bytes)).await }));
        };
        spawn_local(async move { stdin.feed(queue, grant).await });
        readers.spawn_local(read_pipe(Rc::clone(keeper), stdout, Channel::Output, Rc::clone(is_over)));
        readers.spawn_local(read_pipe(Rc::clone(keeper), stderr, Channel::Errors, Rc::clone(is_over)));
        child
    };
    keeper.console.harness.set(Some(child));
    Ok(child)
}

/// Piped output is data, so a slow reader slows the harness and loses nothing.
async fn read_pipe(keeper: Rc<Keeper>, stream: Stream, channel: Channel, is_over: IsOver) {
    let kind = if channel == Channel::Output { Kind::Bytes } else { Kind::ErrorBytes };
    while let Some(bytes) = stream.read(&keeper, || is_over.get()).await {
        keeper.note_activity();
        keeper.record(channel, &bytes);
        let Some(viewer) = keeper.console.viewer() else { continue };
        tokio::select! {
            biased;
            () = viewer.send(kind, bytes) => {}
            () = keeper.until(|| keeper.is_interrupted()) => {}
        }
    }
}

async fn read_terminal(keeper: Rc<Keeper>, child: Child, is_over: IsOver) {
    let console = &keeper.console;
    let Some((pty, screen)) = &console.terminal else { return };
    let mut told_suspended = false;
    loop {
        let is_newly_suspended = || keeper.children.is_suspended(child) != told_suspended;
        tokio::select! {
            biased;
            bytes = pty.master.read(&keeper, || is_over.get()) => match bytes {
                Some(bytes) => show(&keeper, screen, bytes).await,
                None => break,
            },
            () = keeper.until(is_newly_suspended) => {
                told_suspended = !told_suspended;
                if let Some(viewer) = console.viewer().filter(|_| told_suspended) {
                    // The harness put its modes back just before it stopped, and the terminal has to see that first.
                    show(&keeper, screen, pty.master.read_now().unwrap_or_default()).await;
                    let _ = timeout(STALL, viewer.tell(Kind::Event, Control::Suspended)).await;
                }
            }
        }
    }
    keeper.record(Channel::Output, console.unrecorded_text().as_bytes());
    console.harness.set(None);
}

async fn show(keeper: &Rc<Keeper>, screen: &RefCell<Screen>, bytes: Vec<u8>) {
    let console = &keeper.console;
    let viewer = console.viewer().filter(|viewer| !viewer.is_behind);
    let room = match &viewer {
        Some(viewer) => timeout(STALL, viewer.sender.reserve()).await.ok().and_then(Result::ok),
        None => None,
    };
    // Nothing is awaited from here on, so a client that attaches gets each byte once: live, or in its first screen.
    let processed = screen.borrow_mut().process(&bytes);
    console.has_output.set(true);
    keeper.note_activity();
    keeper.record(Channel::Output, processed.lines.as_bytes());
    let mut present = console.viewer.borrow_mut();
    match (present.as_mut(), viewer.as_ref().zip(room)) {
        (Some(present), Some((viewer, room))) if present.attachment == viewer.attachment => {
            room.send(viewer.frame(Kind::Bytes, bytes));
        }
        (Some(present), _) if !present.is_behind => {
            present.is_behind = true;
            spawn_local(redraw(Rc::clone(keeper), present.clone()));
        }
        (Some(_), _) => {}
        // Some harnesses give up unless a terminal answers their questions.
        (None, _) => console.type_in(processed.replies.into_bytes()),
    }
}

/// Draws the screen for a viewer that is behind, once it can take it.
async fn redraw(keeper: Rc<Keeper>, viewer: Viewer) {
    let Ok(room) = viewer.sender.reserve().await else { return };
    let mut present = keeper.console.viewer.borrow_mut();
    if let Some(present) =
        present.as_mut().filter(|present| present.attachment == viewer.attachment && present.is_behind)
    {
        let codes = keeper.console.screen_codes(|screen| screen.leaving() + screen.entering().as_str());
        room.send(viewer.frame(Kind::Bytes, codes));
        present.is_behind = false;
    }
}

/// Shows a line of Tommy's own, unless it would land in the middle of a drawn screen.
pub(super) fn remark(keeper: &Keeper, line: &str) {
    if let Some(viewer) = keeper.console.viewer().filter(|_| keeper.console.terminal.is_none()) {
        let _ = viewer.sender.try_send(viewer.frame(Kind::ErrorBytes, tommy_proto::text::printable(line) + "\n"));
    }
}

/// Serves a client until it leaves or is replaced.
pub(super) async fn attach(keeper: &Rc<Keeper>, wire: &mut Wire, call: u64, client: &Caller, op: Attach) -> Result<()> {
    let console = &keeper.console;
    if keeper.work.mode == Mode::Headless || keeper.has_ended.get() {
        return Err(Error::new(Code::Conflict, format!("session {} has no terminal now", keeper.id))
            .next(format!("`tommy logs {}` shows its output", keeper.id)));
    }
    dismiss(console, Parted::Displaced);
    ssh_agent::follow(keeper, &client.process.env);
    console.attachments.set(console.attachments.get() + 1);
    let viewer = Viewer { sender: wire.sender.clone(), call, attachment: console.attachments.get(), is_behind: false };
    op.size.inspect(|size| console.resize(*size));
    // A new connection's queue is empty, so none of these waits and no output can come between them.
    let greeting = Control::Attached { terminal: console.terminal.is_some(), detach_key: keeper.work.detach_key };
    for event in [greeting, Control::Credit(INPUT_WINDOW)] {
        let _ = viewer.sender.try_send(Frame::json(Kind::Event, call, &event)?);
    }
    if console.has_output.get() {
        let _ = viewer.sender.try_send(viewer.frame(Kind::Bytes, console.screen_codes(Screen::entering)));
    }
    console.viewer.replace(Some(viewer.clone()));
    console.hung_up_at.set(None);
    console.open_attachments.set(console.open_attachments.get() + 1);
    resume_harness(keeper);
    keeper.publish_status();

    let is_present = || console.viewer.borrow().as_ref().is_some_and(|present| present.attachment == viewer.attachment);
    while let Ok(Some(frame)) = wire.reader.next().await {
        if is_present() {
            take_input(keeper, frame);
        }
    }
    if is_present() {
        console.viewer.take();
        console.hung_up_at.set(Some(Instant::now()));
        // Piped input cannot be taken up by another client.
        console.input.borrow_mut().take_if(|_| console.terminal.is_none());
        resume_harness(keeper);
    }
    console.open_attachments.set(console.open_attachments.get() - 1);
    keeper.publish_status();
    Ok(())
}

fn take_input(keeper: &Keeper, frame: Frame) {
    let console = &keeper.console;
    if frame.kind == Kind::Bytes {
        keeper.note_activity();
        return console.type_in(frame.body);
    }
    match frame.parse() {
        Ok(Control::Resize(size)) => console.resize(size),
        Ok(Control::Continue(size)) => {
            console.resize(size);
            resume_harness(keeper);
        }
        Ok(Control::Signal(number)) => {
            console
                .harness
                .get()
                .zip(Signal::try_from(number).ok())
                .inspect(|(child, signal)| child.signal_group(*signal));
        }
        Ok(Control::EndOfInput) => drop(console.input.borrow_mut().take_if(|_| console.terminal.is_none())),
        Ok(Control::Detach) => dismiss(console, Parted::Detached),
        Ok(Control::Stop) => keeper.interrupt(Interruption::Stopped("its client was terminated".into())),
        Ok(Control::Attached { .. } | Control::Suspended | Control::Credit(_)) | Err(_) => {}
    }
    keeper.publish_status();
}

fn resume_harness(keeper: &Keeper) {
    keeper.console.harness.get().inspect(|child| keeper.children.resume(*child));
}

fn dismiss(console: &Console, why: Parted) {
    let Some(viewer) = console.viewer.take() else { return };
    let codes = console.screen_codes(Screen::leaving_midway);
    spawn_local(async move {
        viewer.send(Kind::Bytes, codes).await;
        viewer.tell(Kind::Reply, why).await;
    });
}

/// Tells the client of the end, and waits until it has taken all the output.
pub(super) async fn part(keeper: &Keeper, parted: Parted) {
    let console = &keeper.console;
    if let Some(viewer) = console.viewer.take() {
        if viewer.is_behind {
            viewer
                .send(Kind::Bytes, console.screen_codes(|screen| screen.leaving() + screen.entering().as_str()))
                .await;
        }
        // A harness that was killed had no chance to put its modes back.
        viewer.send(Kind::Bytes, console.screen_codes(Screen::leaving)).await;
        viewer.tell(Kind::Reply, parted).await;
    }
    keeper.until(|| console.open_attachments.get() == 0).await;
}
