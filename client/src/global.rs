//! The flags that `tommy` and `tommy-mcp` share.

use std::path::PathBuf;

use tommy_proto::{IoContext, Result};

use crate::connection::Client;

/// The flags that `tommy` and `tommy-mcp` share.
#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct Global {
    /// Read one more tommy.conf, over your own
    #[arg(long, global = true, value_name = "PATH")]
    conf: Option<PathBuf>,
    /// Work in this entry of PROJECTS
    #[arg(short, long, global = true, value_name = "KEY")]
    project: Option<String>,
    /// Turn SKIP_PERMISSIONS off
    #[arg(long, global = true)]
    ask_permissions: bool,
    /// Leave memnos alone, except to resolve secrets
    #[arg(long, global = true)]
    no_memnos_check: bool,
}

impl Global {
    pub fn client(self) -> Result<Client> {
        let mut client = Client::from_env()?;
        let conf = self.conf.map(|path| std::path::absolute(&path).doing("find", &path)).transpose()?;
        client.caller.conf = conf.map(Into::into);
        client.caller.project = self.project;
        client.caller.ask_permissions = self.ask_permissions;
        client.caller.no_memnos_check = self.no_memnos_check;
        Ok(client)
    }
}
