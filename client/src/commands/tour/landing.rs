//! The tour's last chapter: three sessions at once, from their turns to their landings.

use std::{thread::sleep, time::Duration};

use tommy_proto::{
    Code, Error, Result,
    ops::{
        check::CheckState,
        details::{Detailed, Details},
        session::Session,
    },
};

use super::Tour;

const FILES: [(&str, &str); 4] = [
    ("shop/lib.sh", "greet() { echo \"Hello, $1\"; }\n\ntotal() { echo $(($1 + $2)); }\n"),
    ("shop/tests/basics.sh", ". ./lib.sh\n[ \"$(greet Ada)\" = 'Hello, Ada' ] && [ \"$(total 2 3)\" = 5 ]\n"),
    ("shop/check.sh", "for test in tests/*.sh; do sh \"$test\" || { echo \"FAILED $test\"; exit 1; }; done\n"),
    ("shop/tommy.yaml", "tommy:\n  version: 1\n  verify: sh check.sh\n"),
];
const POLL: Duration = Duration::from_millis(100);
/// Far longer than the checks take on a busy machine.
const MOST_POLLS: u32 = 1200;

impl Tour<'_> {
    pub(super) fn show_landings(&mut self) -> Result<()> {
        self.write_files(&FILES)?;
        self.commit()?;
        self.show(&["trust"], 0)?;
        let renamer = self.start_session("Rename greet to welcome")?;
        let caller = self.start_session("Test greet with no name")?;
        let boaster = self.start_session("Tidy total")?;

        self.await_sessions(|rows| {
            let has_failed = |row: &Details| row.check.as_ref().is_some_and(|check| check.state == CheckState::Failed);
            rows.iter().any(has_failed) && rows.iter().filter(|row| !row.conflicts.is_empty()).count() == 2
        })?;
        self.say("\nOne agent says that all tests pass, and they do not. The other two pass alone, and fail together.");
        self.show(&["logs", &boaster], 0)?;
        self.show(&["watch", "--once"], 0)?;

        self.say("\nThe bad turn is taken back, and the good one before it stays.");
        self.show(&["diff", &boaster, "--turn", "2"], 0)?;
        self.show(&["undo", &boaster], 0)?;

        self.say("\nEach landing is checked on the newest main. The one that fails there goes back to its agent.");
        self.stop_sessions()?;
        self.show(&["land", &boaster], 0)?;
        self.show(&["land", &renamer], 0)?;
        self.show(&["land", &caller, "--fix"], 1)?;
        self.await_sessions(<[Details]>::is_empty)?;
        self.show(&["land", &caller], 0).map(drop)
    }

    pub(super) fn stop_sessions(&self) -> Result<()> {
        self.sessions()?.iter().try_for_each(|session| self.tommy(&["stop", session.id.as_str()]).map(drop))
    }

    fn start_session(&mut self, about: &str) -> Result<String> {
        let output = self.show(&["--isolate", "--detach", "--about", about], 0)?;
        Ok(output.lines().last().unwrap_or_default().to_owned())
    }

    fn await_sessions(&self, are_ready: impl Fn(&[Details]) -> bool) -> Result<()> {
        for _ in 0..MOST_POLLS {
            self.end_if_interrupted()?;
            let rows: Vec<Details> = self.sessions()?.into_iter().map(|session| session.added).collect();
            if are_ready(&rows) {
                return Ok(());
            }
            sleep(POLL);
        }
        Err(Error::new(Code::Internal, "the tour's sessions did not get as far as they should")
            .next("`tommy doctor` looks for the cause"))
    }

    fn sessions(&self) -> Result<Vec<Detailed<Session>>> {
        Ok(serde_json::from_str(&self.tommy(&["ps", "--json"])?.output)?)
    }
}
