//! Tiers, harnesses and models; escalation and failover; learning; answers for hosts; the guard.

mod choice;
mod evaluation;
mod guard;
mod hosts;
mod launches;
mod learning;
mod quota;
mod review;

use serde_json::{Value, json};

use crate::support::{Mcp, Sandbox};

/// A user whose harness is `agent`.
fn user() -> Sandbox {
    with_agent(Sandbox::new(), "agent", "", "").conf("HARNESS=agent")
}

/// Adds a harness with a model for each tier. It notes each start in `$SANDBOX/starts`, and then runs `script`.
fn with_agent(user: Sandbox, name: &str, keys: &str, script: &str) -> Sandbox {
    user.program(name, &format!("echo \"{name} $TOMMY_TIER $2\" >> \"$SANDBOX/starts\"\n{script}"));
    let profile = format!(
        "[{name}]\nheadless.args = ['{{prompt_file}}', '{{model}}']\ninteractive.args = ['{{prompt_file}}', '{{model}}']\n\
         models = {{ low = 'small', medium = 'middle', high = 'large' }}\n{keys}\n"
    );
    user.write(user.paths().harness_drop_ins().join(format!("{name}.toml")), profile);
    user
}

fn with_yaml(user: Sandbox, yaml: &str) -> Sandbox {
    user.write(user.paths().config_yaml(), yaml);
    user
}

#[track_caller]
fn tier(user: &Sandbox, task: &str) -> Value {
    user.json(&["route", task])["tier"].take()
}

fn host(user: &Sandbox, name: &str) -> Mcp {
    Mcp::connect(&mut user.mcp_command(&[]), name, json!({}))
}

#[track_caller]
fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string"))
}

/// Changes the database behind the daemon's back, to stand in for the passing of time.
pub fn alter(user: &Sandbox, sql: &'static str) {
    use sqlx::ConnectOptions;
    let options = sqlx::sqlite::SqliteConnectOptions::new().filename(user.paths().database());
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let mut database = options.busy_timeout(crate::support::PATIENCE).connect().await.unwrap();
        assert_ne!(sqlx::query(sql).execute(&mut database).await.unwrap().rows_affected(), 0);
        sqlx::Connection::close(database).await.unwrap();
    });
}
