//! Hermes's `state.db`.

use serde_json::Value;

use super::{
    Reader,
    database::{Query, Schema},
    reader::{list, price, string, usage},
};
use crate::base::agent::Usage;

pub(super) const SCHEMA: Schema = Schema {
    listing: "SELECT id, ifnull(title, '') AS title, ifnull(cwd, '') AS folder FROM sessions
              WHERE started_at * 1000 >= ?1 AND parent_session_id IS NULL",
    queries: &[
        Query {
            // After compressing its context, Hermes goes on in a new session.
            sql: "WITH RECURSIVE chain (id) AS (SELECT ?1 UNION SELECT next.id FROM chain
                      JOIN sessions ended ON ended.id = chain.id AND ended.end_reason = 'compression'
                      JOIN sessions next ON next.parent_session_id = chain.id AND next.started_at >= ended.ended_at)
                  SELECT id, json_object('role', role, 'at', timestamp, 'text', content, 'calls', tool_calls)
                  FROM messages WHERE session_id IN chain AND role != 'tool' AND id > ?2 ORDER BY id LIMIT ?3",
            parse: message,
        },
        Query {
            sql: "WITH RECURSIVE family (id) AS (
                      SELECT ?1 UNION SELECT child.id FROM sessions child JOIN family ON parent_session_id = family.id)
                  SELECT 0, json_object('model', model, 'began', (SELECT started_at FROM sessions WHERE id = ?1),
                      'in', sum(input_tokens), 'read', sum(cache_read_tokens), 'write', sum(cache_write_tokens),
                      'out', sum(output_tokens), 'cost', sum(actual_cost_usd))
                  FROM session_model_usage WHERE session_id IN family GROUP BY model",
            parse: total,
        },
    ],
};

fn message(row: &Value, reader: &mut Reader) {
    reader.time(&row["at"]);
    reader.said_by(&row["role"], &Value::Null, string(&row["text"]));
    for call in list(&string(&row["calls"]).parse().unwrap_or_default()) {
        let arguments = string(&call["function"]["arguments"]).parse().unwrap_or_default();
        reader.tool(&call["id"], &call["function"]["name"], &arguments);
    }
}

fn total(row: &Value, reader: &mut Reader) {
    let counts = usage(&row["model"], row, ["in", "read", "write", "out"]);
    reader.current_total(string(&row["model"]), Usage { cost_usd: price(&row["cost"]), ..counts }, &row["began"]);
}
