//! Deletes the files that a run was started with, but for those that its harness will start with again.
//!
//! After `/background`, Claude Code exits and goes on as a job, which it starts with the same files each time.

use std::{
    ffi::OsStr,
    fs,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use tommy_proto::{Env, Paths, SessionId};

use crate::knowledge::journal::{Format, Source};

/// Holds the path of the job's state file.
const MARKER: &str = "needed-by";
/// These hold the user's words, and no job is started with them.
const NEVER_KEPT: [&str; 4] = ["prompt.md", "instructions.md", "task.md", "recipe.json"];

pub(crate) fn delete(paths: &Paths, id: &SessionId, env: &Env) {
    let files = paths.run_files(id);
    let Some(job) = job_that_uses(id, env) else {
        let _ = fs::remove_dir_all(files);
        return;
    };
    for name in NEVER_KEPT {
        let _ = fs::remove_file(files.join(name));
    }
    let _ = fs::write(files.join(MARKER), job.as_os_str().as_bytes());
}

pub(crate) fn are_needed(paths: &Paths, id: &SessionId) -> bool {
    let job = fs::read(paths.run_files(id).join(MARKER));
    job.is_ok_and(|job| Path::new(OsStr::from_bytes(&job)).exists())
}

fn job_that_uses(id: &SessionId, env: &Env) -> Option<PathBuf> {
    let jobs = Source::new(Format::Claude, env).path?.with_file_name("jobs");
    let folder = format!("/sessions/{id}/");
    let mut states = fs::read_dir(jobs).ok()?.flatten().map(|job| job.path().join("state.json"));
    states.find(|state| fs::read_to_string(state).is_ok_and(|text| text.contains(&folder)))
}
