//! The framed protocol on an asynchronous socket, for the daemon and for keepers.

use std::{path::Path, time::Duration};

use futures_util::StreamExt;
use tokio::{
    io::AsyncWriteExt,
    net::{
        UnixStream,
        unix::{OwnedReadHalf, OwnedWriteHalf},
    },
    sync::mpsc,
    time::timeout,
};
use tokio_util::codec::{FramedRead, LengthDelimitedCodec, LengthDelimitedCodecError};
use tommy_proto::{
    Caller, Code, Error, Op, Result,
    frame::{self, Frame, Hello, MAX_FRAME},
    peer,
};

/// A live peer greets within microseconds; this only frees the descriptor of one that never will.
const GREETING_DEADLINE: Duration = Duration::from_secs(10);
/// Frames that may wait for a slow reader before their sender has to.
const SEND_QUEUE: usize = 16;
/// Higher than any system's process ids.
const NO_PROCESS: i32 = i32::MAX;

pub struct Wire {
    pub reader: Reader,
    /// Dropping every clone flushes what is queued and closes the writing side.
    pub sender: mpsc::Sender<Frame>,
    pub peer_pid: i32,
}

impl Wire {
    /// Checks the peer's user and exchanges greetings. A peer that greets wrongly is told why.
    pub async fn open(stream: UnixStream) -> Result<Self> {
        let peer_pid = peer::same_user_even_if_gone(&stream)?.unwrap_or(NO_PROCESS);
        let (read_half, mut write_half) = stream.into_split();
        // A hook that has stopped waiting has still sent its call, which is worth reading.
        let _ = write_half.write_all(&Hello::ours().encode()).await;
        let codec = LengthDelimitedCodec::builder().max_frame_length(MAX_FRAME).new_codec();
        let mut reader = Reader(FramedRead::new(read_half, codec));
        let greeting = async { Hello::decode(&reader.next_raw().await?.ok_or_else(closed)?)?.agree() };
        if let Err(error) = timeout(GREETING_DEADLINE, greeting).await.unwrap_or_else(|_| Err(closed())) {
            let _ = write_half.write_all(&Frame::failure(0, &error).encode()?).await;
            return Err(error);
        }
        let (sender, queue) = mpsc::channel(SEND_QUEUE);
        tokio::spawn(write_frames(write_half, queue));
        Ok(Self { reader, sender, peer_pid })
    }

    pub async fn connect(socket: &Path) -> Result<Self> {
        Self::open(UnixStream::connect(socket).await.map_err(|_| closed())?).await
    }

    /// Starts a call whose frames the caller reads itself.
    pub async fn begin<O: Op>(&self, op: &O) -> Result<()> {
        self.sender.send(Frame::call(1, &Caller::default(), op)?).await.map_err(|_| closed())
    }

    pub async fn call<O: Op>(&mut self, op: &O) -> Result<O::Reply> {
        self.begin(op).await?;
        loop {
            if let Some(result) = self.reader.next().await?.ok_or_else(closed)?.ending() {
                return result;
            }
        }
    }
}

pub struct Reader(FramedRead<OwnedReadHalf, LengthDelimitedCodec>);

impl Reader {
    /// The next frame, or `None` once the peer has gone. Safe to cancel.
    pub async fn next(&mut self) -> Result<Option<Frame>> {
        self.next_raw().await?.map(|wire| Frame::decode(&wire)).transpose()
    }

    async fn next_raw(&mut self) -> Result<Option<tokio_util::bytes::BytesMut>> {
        match self.0.next().await {
            Some(Ok(wire)) => Ok(Some(wire)),
            Some(Err(error)) if error.get_ref().is_some_and(|cause| cause.is::<LengthDelimitedCodecError>()) => {
                Err(frame::malformed("it is over the limit of 16 MiB"))
            }
            Some(Err(_)) | None => Ok(None),
        }
    }
}

async fn write_frames(mut socket: OwnedWriteHalf, mut queue: mpsc::Receiver<Frame>) {
    while let Some(frame) = queue.recv().await {
        let wire = frame.encode().or_else(|too_large| Frame::failure(frame.id, &too_large).encode());
        if socket.write_all(&wire.unwrap_or_default()).await.is_err() {
            return;
        }
    }
}

fn closed() -> Error {
    Error::new(Code::Unavailable, "the other end of the socket does not answer")
}
