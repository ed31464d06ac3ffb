//! Writes survive each other and a crash.

use std::sync::mpsc;

use super::{exported, texts};
use crate::support::Sandbox;

#[test]
fn twenty_writers_and_a_killed_daemon_lose_no_acknowledged_note() {
    let user = Sandbox::new();
    user.daemon_pid();
    let (sender, acknowledgements) = mpsc::channel();
    let mut acknowledged = Vec::new();
    std::thread::scope(|threads| {
        for writer in 0..20 {
            let (user, sender) = (&user, sender.clone());
            threads.spawn(move || {
                for note in (0..5).map(|number| format!("note {number} of writer {writer}")) {
                    if user.tommy(&["remember", &note]).code == 0 {
                        sender.send(note).unwrap();
                    }
                }
            });
        }
        drop(sender);
        for note in acknowledgements {
            acknowledged.push(note);
            if acknowledged.len() == 20 {
                user.kill_daemon();
            }
        }
    });
    user.kill_daemon();
    let stored = texts(&exported(&user));
    assert!(acknowledged.len() >= 60, "only {} were acknowledged", acknowledged.len());
    for note in acknowledged {
        assert_eq!(stored.iter().filter(|text| **text == note).count(), 1, "{note}");
    }
}
