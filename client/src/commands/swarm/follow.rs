//! Live progress: a line for each change, and on a terminal also a bar with what is under way.

use std::{collections::HashMap, process::ExitCode, time::Duration};

use indicatif::{ProgressBar, ProgressStyle};
use signal_hook::{
    consts::{SIGINT, SIGTERM},
    iterator::Signals,
};
use tommy_proto::{
    Result,
    ops::swarm::{CancelSwarm, FollowSwarm, SubtaskState, SubtaskStatus, Swarm, SwarmState, WithNotes},
    text,
};

use super::{call_across_restarts, show};
use crate::{
    cli::{Cli, success_if},
    output,
};

pub(super) fn to_the_end(cli: &Cli, id: &str) -> Result<ExitCode> {
    let style = ProgressStyle::with_template("{spinner} {elapsed} [{bar:20}] {pos}/{len} {wide_msg}")?;
    let mut progress =
        Progress { bar: ProgressBar::no_length().with_style(style.progress_chars("=> ")), shown: HashMap::new() };
    let followed = call_across_restarts(cli, id, || {
        cli.call_with(&WithNotes(FollowSwarm { id: id.to_owned() }), |event| {
            // Any other event is one that a later release has added.
            if let Ok(swarm) = event.parse() {
                progress.show(&swarm);
            }
            Ok(())
        })
    });
    progress.bar.finish_and_clear();
    let swarm = followed?;
    cli.print(&swarm, show::summary)?;
    Ok(success_if(swarm.state == SwarmState::Completed))
}

/// Agents cost money, so an interrupt must not leave them running unseen. A second one only stops the waiting.
pub(super) fn cancel_on_interrupt(cli: &Cli, id: &str) -> Result<()> {
    let mut signals = Signals::new([SIGINT, SIGTERM])?;
    let client = cli.client.clone();
    let id = id.to_owned();
    std::thread::spawn(move || {
        signals.forever().next();
        std::thread::spawn(move || client.call_quietly(&CancelSwarm { id }));
        if let Some(signal) = signals.forever().next() {
            std::process::exit(128 + signal);
        }
    });
    Ok(())
}

struct Progress {
    bar: ProgressBar,
    /// The last line for each subtask.
    shown: HashMap<String, String>,
}

impl Progress {
    fn show(&mut self, swarm: &Swarm) {
        if self.bar.length().is_none() {
            self.say(&format!("swarm {}: {}", swarm.swarm_id, text::one_line(&swarm.goal, 100)));
            if !self.bar.is_hidden() {
                self.bar.enable_steady_tick(Duration::from_millis(250));
            }
        }
        for subtask in &swarm.subtasks {
            if let Some(line) = progress_line(subtask).filter(|line| self.shown.get(&subtask.id) != Some(line)) {
                self.say(&line);
                self.shown.insert(subtask.id.clone(), line);
            }
        }
        let is_busy = |subtask: &&SubtaskStatus| matches!(subtask.state, SubtaskState::Running | SubtaskState::Merging);
        let busy: Vec<&str> = swarm.subtasks.iter().filter(is_busy).map(|subtask| subtask.id.as_str()).collect();
        let waiting = swarm.counters.get(&SubtaskState::Pending).copied().unwrap_or(0);
        self.bar.set_length(swarm.subtasks.len() as u64);
        self.bar.set_position((swarm.subtasks.len() - waiting - busy.len()) as u64);
        let cost = swarm.cost_usd.map(|cost| format!("${cost:.2}  ")).unwrap_or_default();
        self.bar.set_message(format!("{cost}{}", text::one_line(&busy.join(", "), 400)));
    }

    fn say(&self, line: &str) {
        self.bar.suspend(|| output::remark(line));
    }
}

fn progress_line(subtask: &SubtaskStatus) -> Option<String> {
    let SubtaskStatus { id, state, reason, .. } = subtask;
    let session = subtask.sessions.last();
    if let (Some(session), Some(question)) = (session, &subtask.blocked_on) {
        return Some(match state {
            SubtaskState::Running => format!("blocked   {id}: {question} (tommy steer {session} answer TEXT)"),
            _ => format!("blocked   {id}: {question}"),
        });
    }
    Some(match (state, reason) {
        (SubtaskState::Pending | SubtaskState::Running, Some(reason)) => format!("retrying  {id}: {reason}"),
        (SubtaskState::Pending, None) => return None,
        (SubtaskState::Running, None) => {
            format!("running   {id} on {} (tommy logs {})", subtask.harness.as_ref()?, session?)
        }
        (SubtaskState::Merging, _) | (_, None) => format!("{:9} {id}", state.as_str()),
        (_, Some(reason)) => format!("{:9} {id}: {reason}", state.as_str()),
    })
}
