//! The commands that a user can type in any session, with nothing set up.

pub struct SlashCommand {
    pub name: &'static str,
    pub description: &'static str,
    /// What follows the name.
    pub argument: &'static str,
    /// What the model is told. `$ARGUMENTS` stands for what the user typed.
    pub prompt: &'static str,
}

pub const ALL: [SlashCommand; 2] = [
    SlashCommand {
        name: "remember",
        description: "Save a note in this project's memory",
        argument: "text",
        prompt: include_str!("../../prompts/commands/remember.md"),
    },
    SlashCommand {
        name: "recall",
        description: "Search this project's notes and past sessions",
        argument: "topic",
        prompt: include_str!("../../prompts/commands/recall.md"),
    },
];
