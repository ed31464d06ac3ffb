//! Profiles and headless protocols, with shell scripts in place of the harnesses.

mod alias;
mod profiles;
mod protocols;
mod quoting;

use crate::support::Sandbox;

impl Sandbox {
    fn drop_in(self, file: &str, content: impl AsRef<[u8]>) -> Self {
        self.write(self.paths().harness_drop_ins().join(file), content);
        self
    }
}
