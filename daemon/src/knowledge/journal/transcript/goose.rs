//! goose's `sessions.db`.

use serde_json::Value;

use super::{
    Reader,
    database::{Query, Schema},
    reader::{less_cached, list, price, prose, usage},
};
use crate::base::agent::Usage;

pub(super) const SCHEMA: Schema = Schema {
    listing: "SELECT id, ifnull(name, '') AS title, working_dir AS folder FROM sessions
              WHERE unixepoch(created_at) >= ?1 / 1000 AND session_type NOT IN ('sub_agent', 'hidden')",
    queries: &[
        Query {
            sql: "SELECT id, json_object('id', message_id, 'role', role, 'at', created_timestamp,
                      'content', json(content_json), 'metadata', json(metadata_json))
                  FROM messages WHERE session_id = ?1 AND id > ?2 ORDER BY id LIMIT ?3",
            parse: message,
        },
        Query {
            sql: "SELECT id, json_object('id', id, 'at', created_timestamp, 'model', model, 'cost', cost,
                      'in', input_tokens, 'read', cache_read_tokens, 'write', cache_write_tokens, 'out', output_tokens)
                  FROM usage_ledger WHERE id > ?2
                      AND session_id IN (SELECT id FROM sessions WHERE id = ?1 OR parent_session_id = ?1)
                  ORDER BY id LIMIT ?3",
            parse: call,
        },
    ],
};

fn message(row: &Value, reader: &mut Reader) {
    reader.time(&row["at"]);
    if row["metadata"]["userVisible"] != false {
        reader.said_by(&row["role"], &row["id"], &prose(&row["content"]));
    }
    for block in list(&row["content"]) {
        let call = &block["toolCall"]["value"];
        let result = &block["toolResult"];
        reader.tool(&block["id"], &call["name"], &call["arguments"]);
        if result["status"] == "error" || result["value"]["isError"] == true {
            reader.failed(&block["id"]);
        }
    }
}

fn call(row: &Value, reader: &mut Reader) {
    reader.time(&row["at"]);
    let counts = less_cached(usage(&row["model"], row, ["in", "read", "write", "out"]));
    reader.call(&row["id"], Usage { cost_usd: price(&row["cost"]), ..counts });
}
