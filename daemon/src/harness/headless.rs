//! Tells a headless driver who wrote its task and who chose its model.

use tommy_proto::{Env, OsText};

use super::{
    driver::{Extras, Spec},
    template::has_flag,
};

pub(crate) struct DriverContext<'a> {
    /// The task, if a person typed it. A slash command can allow tools and run commands, so a model may not name one.
    pub typed_task: Option<&'a str>,
    /// The model is a tier's built-in one, which the user neither named nor pinned.
    pub model_is_built_in: bool,
    /// Nothing of the user's asked for the tier.
    pub tier_is_guess: bool,
    /// An account of the session that is resumed.
    pub recap: Option<&'a str>,
    /// What the user passes on to the harness.
    pub args: &'a [OsText],
    pub env: &'a Env,
}

impl DriverContext<'_> {
    pub(crate) fn apply_to(&self, extras: &mut Extras, driver: &Spec) {
        // Codex's `--model` has become a setting by now, and its driver learns of it from Codex.
        let names_a_model = matches!(driver, Spec::Claude(_)) && has_flag(self.args, "--model");
        extras.command = self.typed_task.map(str::trim).filter(|task| task.starts_with('/')).map(str::to_owned);
        extras.model_is_built_in = self.model_is_built_in;
        extras.model_is_guess = self.model_is_built_in && self.tier_is_guess && !names_a_model;
        extras.model_variable = self.env.get("ANTHROPIC_MODEL").filter(|it| !it.is_empty()).map(str::to_owned);
        extras.recap = self.recap.map(str::to_owned);
    }
}
