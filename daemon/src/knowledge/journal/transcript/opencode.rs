//! OpenCode's `opencode.db`.

use serde_json::Value;

use super::{
    Reader,
    database::{Query, Schema},
    reader::{count, price, string, usage},
};
use crate::base::agent::Usage;

pub(super) const SCHEMA: Schema = Schema {
    listing: "SELECT id, title, directory AS folder FROM session WHERE time_created >= ?1 AND parent_id IS NULL",
    queries: &[Query {
        // Parts change until their message is complete, so reading stops before the first that is not.
        sql: "WITH parts AS (
                  SELECT p.rowid AS position, p.id, p.session_id, p.time_created, p.data, m.data AS message
                  FROM part p JOIN message m ON m.id = p.message_id WHERE p.rowid > ?2
                      AND p.session_id IN (SELECT id FROM session WHERE id = ?1 OR parent_id = ?1))
              SELECT position, json_object('id', id, 'at', time_created, 'main', session_id = ?1,
                  'role', message ->> 'role', 'model', message ->> 'modelID', 'summary', message -> 'summary' = 'true',
                  'part', json_remove(data, '$.state.output', '$.state.metadata', '$.state.attachments', '$.url'))
              FROM parts WHERE ?4 OR position < (
                  SELECT ifnull(min(position), 1e18) FROM parts
                  WHERE message ->> 'role' = 'assistant' AND message ->> '$.time.completed' IS NULL)
              ORDER BY position LIMIT ?3",
        parse: part,
    }],
};

fn part(row: &Value, reader: &mut Reader) {
    reader.time(&row["at"]);
    let part = &row["part"];
    match string(&part["type"]) {
        "text" if row["main"] == 1 && row["summary"] != 1 && part["synthetic"] != true => {
            reader.said_by(&row["role"], &row["id"], string(&part["text"]));
        }
        "tool" if part["state"]["status"] == "completed" => {
            reader.tool(&row["id"], &part["tool"], &part["state"]["input"]);
        }
        "step-finish" => {
            let tokens = &part["tokens"];
            let used = Usage {
                cache_read_tokens: count(&tokens["cache"]["read"]),
                cache_write_tokens: count(&tokens["cache"]["write"]),
                output_tokens: count(&tokens["output"]) + count(&tokens["reasoning"]),
                cost_usd: price(&part["cost"]),
                ..usage(&row["model"], tokens, ["input", "", "", ""])
            };
            reader.call(&row["id"], used);
        }
        _ => {}
    }
}
