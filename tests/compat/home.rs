use super::{assert_covers, expected_match, name, recordings};
use crate::{
    support::assert_has,
    team::{self, text},
};

#[test]
fn a_released_home_opens_whole_and_takes_new_work() {
    for recording in recordings() {
        recording.unpack_home();
        for call in recording.calls() {
            assert_covers(&recording.repeat(&call), &call["answer"], expected_match(&call), &name(&call));
        }
        let user = &recording.user;
        assert_has(user.tommy_in(&user.root.join("billing"), &["recall", "payment"]).ok(), "three times");
        assert!(user.recalled("whiteboard").is_empty());
        // Only a project that is still trusted runs the check in its tommy.yaml.
        assert_has(&user.logs(&text(&user.json(&["run", "Choose again"])["id"])), "the check passed");
    }
}

#[test]
fn a_released_outbox_is_delivered() {
    for recording in recordings() {
        recording.unpack_home();
        let (user, memnos) = (recording.user, recording.memnos);
        memnos.open();
        let user = user.var("MEMNOS_URL", &memnos.url).var("MEMNOS_TOKEN", team::token());
        user.tommy(&["memnos", "status"]);
        user.await_outbox(0, 0);
        assert_has(&memnos.remembered().concat(), "Written while memnos was away");
    }
}
