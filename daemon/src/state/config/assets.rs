//! The files that `tommy --install` writes.

use std::path::Path;

use tommy_proto::{
    Result,
    ops::config::{Install, Installed},
};

use super::{
    Config,
    install::{Asset, Kind},
};
use crate::base::service::Context;

pub fn coordinator_prompt(prompts_dir: &Path) -> Asset {
    let text = include_str!("../../../../prompts/coordinator.md");
    Asset { path: prompts_dir.join("core.md"), text, kind: Kind::Markdown }
}

pub fn worker_prompt(prompts_dir: &Path) -> Asset {
    let text = include_str!("../../../../prompts/worker.md");
    Asset { path: prompts_dir.join("worker.md"), text, kind: Kind::Markdown }
}

pub async fn handle_install(cx: Context, op: Install) -> Result<Installed> {
    let install = move || {
        let conf = Asset { path: cx.core.paths.conf(), text: include_str!("tommy.conf"), kind: Kind::Private };
        // It comes first because it says where the prompts go, and so that `--force` can replace a broken one.
        let mut files = vec![conf.install(op.force)?];
        let config = Config::of_user(&cx.core.paths, &cx.caller)?;
        for asset in [coordinator_prompt(&config.prompts_dir), worker_prompt(&config.prompts_dir)] {
            files.push(asset.install(op.force)?);
        }
        Ok(Installed { files })
    };
    tokio::task::spawn_blocking(install).await?
}
