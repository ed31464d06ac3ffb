use std::{
    collections::HashMap,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use serde_json::json;

use super::Memnos;
use crate::{
    support::{Sandbox, assert_has, eventually},
    team::server::{Reply, Server},
};

const NOTES: usize = 1000;
/// Notes are recalled by the word that each group of this many shares.
const GROUP: usize = 10;
const TURNS: usize = 660;
const TURN_BYTES: usize = 7600;
const WORDS: &str = "amber bridge candle dolphin engine forest garden harbour island jacket kettle ladder meadow needle \
                     orchard pencil quarry river saddle tunnel umbrella valley window yacht zipper anchor basket copper";
const TRANSCRIBING: &str = r#"
    printf '{"session_id":"long","transcript_path":"%s"}' "$SANDBOX/long.jsonl" | "$TOMMY" hook SessionStart
    read go < $GATE
    cat "$SANDBOX/prepared.jsonl" >> "$SANDBOX/long.jsonl""#;

#[test]
#[ignore = "needs memnos"]
fn a_thousand_notes_and_a_five_megabyte_transcript_survive_outages_lost_replies_and_kills() {
    let memnos = Memnos::get();
    let (namespace, journal, relay) = (memnos.namespace(), memnos.namespace(), Server::closed());
    let user = memnos.user(&namespace).conf(&format!("MEMNOS_URL={}\nTOMMY_NS={journal}", relay.url));
    let user = user.harness("long", TRANSCRIBING);
    let mut random = fastrand::Rng::with_seed(4);
    let notes: Vec<String> =
        (0..NOTES).map(|at| format!("group{} note{at} {}", at / GROUP, prose(&mut random, 60, 1))).collect();
    let turns: Vec<String> =
        (0..TURNS).map(|at| format!("turn{at} {} end{at}", prose(&mut random, TURN_BYTES, 30))).collect();
    assert!(turns.concat().len() > 5_000_000);
    write_transcript(&user, &turns);
    let session = user.run_detached("long", "talk at length");

    let (is_calm, kills) = (Arc::new(AtomicBool::new(false)), AtomicUsize::new(0));
    make_unreliable(&relay, Arc::clone(&is_calm));
    std::thread::scope(|scope| {
        let _calm_even_on_failure = Calm(&is_calm);
        scope.spawn(|| kill_at_random(&user, &is_calm, &kills));
        for (at, note) in notes.iter().enumerate() {
            // A note counts only once it is acknowledged.
            eventually("an acknowledgement", || (user.tommy(&["remember", note]).code == 0).then_some(()));
            match at {
                100 => relay.open(),
                200 => user.open_gate(),
                _ => {}
            }
        }
        for sent in (1..=NOTES + TURNS).step_by(20) {
            eventually("delivery to go on", || (relay.requests("/remember").len() >= sent).then_some(()));
        }
    });
    assert_eq!(user.wait(&session)["state"], "done");
    while let Some(waiting) = user.outbox()["waiting"].as_u64().filter(|waiting| *waiting > 0) {
        eventually("delivery to go on", || (user.outbox()["waiting"].as_u64() < Some(waiting)).then_some(()));
    }
    user.await_outbox(0, 0);
    assert!(kills.load(SeqCst) > 0);

    let arrived = memnos.turns(&namespace);
    assert!(arrived.len() > NOTES, "no write was repeated, so no reply can have been lost");
    assert!(in_order(&arrived, "group") == notes, "the notes are not all there, in order");
    assert!(in_order(&memnos.turns(&journal), "turn") == turns, "the turns are not all there, in order");
    let last_for_journal = relay.requests("").into_iter().rfind(|request| request.body["namespace"] == journal);
    assert_eq!(last_for_journal.unwrap().route, "/consolidate");

    let teammate = memnos.user(&namespace);
    for (number, group) in notes.chunks(GROUP).enumerate() {
        // The writer merges two copies of each. The teammate has only memnos's, with its repeats.
        for reader in [&user, &teammate] {
            let mut times = HashMap::<String, usize>::new();
            reader.recalled(&format!("group{number}")).into_iter().for_each(|hit| *times.entry(hit).or_default() += 1);
            assert!(group.iter().all(|note| times.get(note) == Some(&1)), "group {number}: {times:#?}");
        }
    }
    for at in (0..TURNS).step_by(60) {
        let found = user.recalled(&format!("turn{at}"));
        assert_eq!(found.iter().filter(|hit| **hit == turns[at]).count(), 1, "turn {at}");
        assert_has(&found[0], &format!("turn{at}"));
    }
}

struct Calm<'a>(&'a AtomicBool);

impl Drop for Calm<'_> {
    fn drop(&mut self) {
        self.0.store(true, SeqCst);
    }
}

/// Loses replies, loses requests, and now and then is out of service for several requests in a row.
fn make_unreliable(relay: &Server, is_calm: Arc<AtomicBool>) {
    let (memnos, state) = (Memnos::get(), Mutex::new((fastrand::Rng::with_seed(5), 0)));
    relay.script(move |request| {
        let (roll, is_out) = {
            let (random, outage) = &mut *state.lock().unwrap();
            let roll = random.u32(..1000);
            *outage = if roll < 5 { 5u32 } else { u32::saturating_sub(*outage, 1) };
            (roll, *outage > 0)
        };
        match roll {
            _ if is_calm.load(SeqCst) => memnos.relayed(request),
            _ if is_out => Reply::error(503, "database unreachable"),
            ..30 => Reply::Dropped,
            30..80 => {
                memnos.relayed(request);
                Reply::Dropped
            }
            _ => memnos.relayed(request),
        }
    });
}

fn kill_at_random(user: &Sandbox, is_calm: &AtomicBool, kills: &AtomicUsize) {
    let mut random = fastrand::Rng::with_seed(6);
    while !is_calm.load(SeqCst) {
        std::thread::sleep(Duration::from_millis(random.u64(500..5000)));
        user.kill_daemon();
        kills.fetch_add(1, SeqCst);
        user.daemon_pid();
    }
}

fn write_transcript(user: &Sandbox, turns: &[String]) {
    let line = |(at, text): (usize, &String)| {
        let role = ["user", "assistant"][at % 2];
        let message = json!({ "id": format!("m{at}"), "role": role, "content": [{ "type": "text", "text": text }] });
        format!("{}\n", json!({ "type": role, "uuid": format!("u{at}"), "sessionId": "long", "message": message }))
    };
    user.write(user.root.join("prepared.jsonl"), turns.iter().enumerate().map(line).collect::<String>());
    user.write(user.root.join("long.jsonl"), "");
}

/// The untagged texts that start with `prefix`, with consecutive repeats folded.
fn in_order(arrived: &[String], prefix: &str) -> Vec<String> {
    let untagged = arrived.iter().filter(|turn| turn.starts_with(prefix)).filter_map(|turn| turn.rsplit_once('\n'));
    let mut texts: Vec<String> = untagged.map(|(text, _)| text.to_owned()).collect();
    texts.dedup();
    texts
}

/// memnos's embedding model takes a very long word as one token, and so takes text made of them many times faster.
fn prose(random: &mut fastrand::Rng, bytes: usize, word_repeats: usize) -> String {
    let (words, mut text) = (WORDS.split(' ').collect::<Vec<_>>(), String::from("the"));
    while text.len() < bytes {
        text.extend([" ", &words[random.usize(..words.len())].repeat(word_repeats)]);
    }
    text
}
