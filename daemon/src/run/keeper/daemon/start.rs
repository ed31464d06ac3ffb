//! The daemon's side of starting a keeper.

use std::process::Stdio;

use tokio::{
    io::AsyncWriteExt,
    process::{Child, Command},
};
use tommy_proto::{Code, Error, Extended, IoContext, Paths, Result, SessionId};

use super::protocol::{Spec, WorkAdditions};
use crate::base::platform::{self, ProcessId};

/// A keeper that loads while the daemon prepares its work. Dropped without a `Spec`, it exits.
pub struct Starting(Child);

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
        keeper.spawn().map(Self).doing("start a keeper with", &program)
    }

    /// Sends the keeper its `Spec`, and returns once it is listening.
    pub async fn brief(self, spec: &Spec) -> Result<ProcessId> {
        self.brief_extended(spec, &WorkAdditions::default()).await
    }

    pub(crate) async fn brief_extended(mut self, spec: &Spec, added: &WorkAdditions) -> Result<ProcessId> {
        if let Some(mut stdin) = self.0.stdin.take() {
            // If it has failed already, its report says why.
            let _ = stdin.write_all(&serde_json::to_vec(&Extended { released: spec, added })?).await;
        }
        let report = self.0.wait_with_output().await?.stdout;
        serde_json::from_slice(&report)
            .unwrap_or_else(|_| Err(Error::new(Code::Internal, "the keeper ended before it was ready")))
    }
}
