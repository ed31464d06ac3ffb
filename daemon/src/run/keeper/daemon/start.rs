//! The daemon's side of starting a keeper.

use std::process::Stdio;

use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::{UnixListener, UnixStream},
    process::{Child, Command},
};
use tommy_proto::{
    Code, Error, Extended, IoContext, Paths, Result, SessionId, ops::session::StartKeeper, peer, socket,
};

use super::protocol::{Spec, WorkAdditions};
use crate::base::{
    platform::{self, ProcessId},
    service::Context,
};

/// A keeper that loads while the daemon prepares its work. Dropped without a `Spec`, it exits.
pub struct Starting(Started);

/// How the keeper is sent its work, and reports back.
enum Started {
    ByDaemon(Child),
    ByCaller(UnixStream),
}

impl Starting {
    pub fn spawn(paths: &Paths, id: &SessionId) -> Result<Self> {
        let program = platform::own_program()?;
        let mut keeper = Command::new(&program);
        keeper
            .arg0("tommyd")
            .args(["keep", id.as_str()])
            .env("HOME", paths.user_home())
            .env("TOMMY_HOME", paths.home());
        keeper.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        keeper.spawn().map(Started::ByDaemon).map(Self).doing("start a keeper with", &program)
    }

    /// Has the caller start it, so that it descends from their terminal.
    pub(crate) async fn through_caller(cx: &Context, id: &SessionId) -> Result<Self> {
        let address = cx.core.paths.keeper_socket(id);
        let listener = socket::listen(&address).and_then(UnixListener::from_std).doing("listen on", &address)?;
        let accepted = async {
            cx.send_event(&StartKeeper { start_keeper: id.clone() }).await?;
            Ok::<_, Error>(cx.unless_cancelled(listener.accept()).await??.0)
        };
        let accepted = accepted.await;
        let _ = std::fs::remove_file(&address);
        let stream = accepted?;
        peer::same_user_even_if_gone(&stream)?;
        Ok(Self(Started::ByCaller(stream)))
    }

    /// Sends the keeper its `Spec`, and returns once it is listening.
    pub async fn brief(self, spec: &Spec) -> Result<ProcessId> {
        self.brief_extended(spec, &WorkAdditions::default()).await
    }

    pub(crate) async fn brief_extended(self, spec: &Spec, added: &WorkAdditions) -> Result<ProcessId> {
        let work = serde_json::to_vec(&Extended { released: spec, added })?;
        let mut report = Vec::new();
        // If it has failed already it takes no work, and its report says why.
        match self.0 {
            Started::ByDaemon(mut child) => {
                if let Some(mut stdin) = child.stdin.take() {
                    let _ = stdin.write_all(&work).await;
                }
                report = child.wait_with_output().await?.stdout;
            }
            Started::ByCaller(mut stream) => {
                let _ = stream.write_all(&work).await;
                let _ = stream.shutdown().await;
                // The keeper's input is the same socket and stays open, so the report ends with its line.
                BufReader::new(stream).read_until(b'\n', &mut report).await?;
            }
        }
        serde_json::from_slice(&report)
            .unwrap_or_else(|_| Err(Error::new(Code::Internal, "the keeper ended before it was ready")))
    }
}
