//! Finds the conflict markers that an agent left in its files.

use std::{
    fs::File,
    io::{BufRead, BufReader},
};

use tommy_proto::Result;

use super::Inputs;
use crate::base::git;

const USUAL_SIZE: usize = 7;

/// The files of `tree` that have markers, and had none at the start. It reads the disk, where no file is encrypted.
///
/// A file that has to show markers can say so as it would to git, with another `conflict-marker-size`.
pub(super) async fn find(inputs: &Inputs<'_>, tree: &str) -> Result<Vec<String>> {
    let Inputs { repo, worktree, request, .. } = *inputs;
    let mut changed = repo.changed_files(request.start, tree).await?;
    let dir = worktree.dir.clone();
    let look = move || {
        changed.retain(|path| dir.join(path).symlink_metadata().is_ok_and(|found| found.is_file()));
        let sizes_in = |path: &String| Some(marker_sizes(BufReader::new(File::open(dir.join(path)).ok()?)));
        let marked = changed.iter().filter_map(|path| Some((path.clone(), sizes_in(path)?)));
        marked.filter(|(_, sizes)| !sizes.is_empty()).collect::<Vec<_>>()
    };
    let mut conflicted = Vec::new();
    for (path, sizes) in tokio::task::spawn_blocking(look).await? {
        let setting = git::text(&mut worktree.git(repo, ["check-attr", "conflict-marker-size", "--", &path])).await?;
        let size = setting.rsplit(' ').next().and_then(|size| size.parse().ok()).unwrap_or(USUAL_SIZE);
        let mut show = worktree.git(repo, ["cat-file", "--filters", &format!("{}:{path}", request.start)]);
        // It fails for a new file.
        let before = git::output(&mut show).await.unwrap_or_default();
        if sizes.contains(&size) && !marker_sizes(&before[..]).contains(&size) {
            conflicted.push(path);
        }
    }
    Ok(conflicted)
}

/// The size of each `<<<<<<<` that a `>>>>>>>` follows. A line of `=` alone is no sign, as it also underlines titles.
fn marker_sizes(content: impl BufRead) -> Vec<usize> {
    let mut opened = Vec::new();
    let mut closed = Vec::new();
    for line in content.split(b'\n').map_while(|line| line.ok()).take_while(|line| !line.contains(&0)) {
        let Some(sign @ (b'<' | b'>')) = line.first() else { continue };
        let size = line.iter().take_while(|byte| *byte == sign).count();
        if line.get(size).is_none_or(u8::is_ascii_whitespace) {
            match sign {
                b'<' if !opened.contains(&size) => opened.push(size),
                b'>' if opened.contains(&size) && !closed.contains(&size) => closed.push(size),
                _ => {}
            }
        }
    }
    closed
}
