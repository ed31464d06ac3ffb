//! Live progress: a line for each change, and on a terminal also a bar with what is under way.

use std::{collections::HashMap, process::ExitCode, time::Duration};

use indicatif::{ProgressBar, ProgressStyle};
use signal_hook::{
    consts::{SIGINT, SIGTERM},
    iterator::Signals,
};
use tommy_proto::{
    Result,
    ops::swarm::{CancelSwarm, FollowSwarm, SubtaskState, SubtaskStatus, Swarm, SwarmState},
    text,
};

use super::{patiently, show};
use crate::{cli::Cli, output};

pub(super) fn to_the_end(cli: &Cli, id: &str) -> Result<ExitCode> {
    let style = ProgressStyle::with_template("{spinner} {elapsed} [{bar:20}] {pos}/{len} {wide_msg}")?;
    let mut progress =
        Progress { bar: ProgressBar::no_length().with_style(style.progress_chars("=> ")), shown: HashMap::new() };
    let followed = patiently(cli, id, || {
        cli.call_with(&FollowSwarm { id: id.to_owned() }, |event| {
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
    Ok(if swarm.state == SwarmState::Completed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Agents cost money, so an interrupt must not leave them running unseen. A second one only stops the waiting.
pub(super) fn cancel_on_interrupt(cli: &Cli, id: &str) -> Result<()> {
    let mut signals = Signals::new([SIGINT, SIGTERM])?;
    let (client, id) = (cli.client.clone(), id.to_owned());
    std::thread::spawn(move || {
        signals.forever().next();
        std::thread::spawn(move || client.connect()?.call(&client.caller, &CancelSwarm { id }));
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
            if let Some(line) = news(subtask).filter(|line| self.shown.get(&subtask.id) != Some(line)) {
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

fn news(subtask: &SubtaskStatus) -> Option<String> {
    let SubtaskStatus { id, reason, .. } = subtask;
    match (subtask.state, subtask.sessions.last(), &subtask.harness) {
        (state, Some(session), _) if subtask.blocked_on.is_some() => {
            let way_on = (state == SubtaskState::Running).then(|| format!(" (tommy steer {session} answer TEXT)"));
            Some(format!("blocked   {id}: {}{}", subtask.blocked_on.as_ref()?, way_on.unwrap_or_default()))
        }
        (SubtaskState::Pending | SubtaskState::Running, ..) if reason.is_some() => {
            Some(format!("retrying  {id}: {}", reason.as_ref()?))
        }
        (SubtaskState::Running, Some(session), Some(harness)) => {
            Some(format!("running   {id} on {harness} (tommy logs {session})"))
        }
        (SubtaskState::Pending | SubtaskState::Running, ..) => None,
        (state, ..) => {
            let reason = reason.as_ref().filter(|_| state != SubtaskState::Merging);
            Some(format!("{:9} {id}{}", state.as_str(), reason.map(|reason| format!(": {reason}")).unwrap_or_default()))
        }
    }
}
