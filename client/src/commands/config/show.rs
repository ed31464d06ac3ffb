use std::process::ExitCode;

use serde_json::json;
use tommy_proto::{
    Result,
    ops::config::{Show, Shown},
    text::one_line,
};

use super::{Place, plain};
use crate::cli::{Cli, table};

/// Wider values push their own source to the right, and no other line's.
const VALUE_WIDTH: usize = 28;

/// Show every setting, its value and where that comes from
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  tommy config show\n  tommy config show --root ~/code/shop --format json")]
pub struct Args {
    #[command(flatten)]
    place: Place,
    #[arg(long, default_value = "text")]
    format: Format,
}

#[derive(Clone, PartialEq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

pub(super) fn run(cli: &Cli, args: Args) -> Result<ExitCode> {
    let shown = cli.call(&Show { root: args.place.root()?, tommy_yaml: args.place.tommy_yaml()? })?;
    Cli { client: cli.client.clone(), json: cli.json || args.format == Format::Json }.print(&shown, describe)
}

fn describe(shown: &Shown) -> String {
    let file = match (&shown.tommy_yaml_path, shown.trusted) {
        (Some(path), true) => format!("{path} (trusted)"),
        (Some(path), false) => format!("{path} (not trusted)"),
        (None, _) => "none found".into(),
    };
    let blocks = [&shown.fields, &shown.settings].map(|fields| {
        let width = fields.keys().map(String::len).max().unwrap_or(0);
        let rows = fields.iter().map(|(name, field)| {
            let value = one_line(&plain(&field.value), 400);
            let source = plain(&json!(field.source));
            format!("{name:width$}  {value:VALUE_WIDTH$}  [{source}]\n")
        });
        rows.collect::<String>()
    });
    let ignored = table(shown.ignored.iter().map(|change| [change.key.clone(), plain(&change.to)]));
    let heading = if ignored.is_empty() { "" } else { "Ignored until `tommy trust`:\n" };
    format!("tommy.yaml: {file}\n\n{}\n{heading}{ignored}", blocks.join("\n"))
}
