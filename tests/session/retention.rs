use std::{fs, time::SystemTime};

use crate::{
    routing::alter,
    support::{Sandbox, eventually, files_under},
};

#[test]
fn old_output_goes_with_the_files_of_launches_that_were_cut_short_and_the_record_stays() {
    let user = Sandbox::new().harness("agent", "echo said");
    let [old, recent] = ["old", "recent"].map(|task| user.run_detached("agent", task));
    assert!([&old, &recent].iter().all(|id| user.wait(id)["state"] == "done"));
    alter(
        &user,
        "UPDATE sessions SET record = json_set(record, '$.ended_at', '2020-01-01T00:00:00Z') WHERE record ->> 'task' = 'old'",
    );
    let task = user.write(user.paths().sessions().join("0badc0de/run/task.md"), "never launched");
    fs::File::open(task.parent().unwrap()).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();

    user.kill_daemon();
    user.run_detached("agent", "new");
    let is_gone = |id: &str| !user.paths().sessions().join(id).exists();
    eventually("the sweep", || (is_gone(&old) && is_gone("0badc0de")).then_some(()));
    assert_eq!((&*user.logs(&recent), &user.wait(&old)["state"]), ("said\n", &"done".into()));
}

#[test]
fn the_daemons_log_has_one_ceiling_for_the_day_however_often_it_is_restarted() {
    let user = Sandbox::new();
    user.kill_daemon();
    let log = files_under(&user.paths().logs()).remove(0);
    fs::File::options().write(true).open(&log).unwrap().set_len(8 << 20).unwrap();
    user.daemon_pid();
    assert_eq!(fs::metadata(&log).map(|file| file.len()).ok(), Some(8 << 20));
}
