//! Reads a harness's own SQLite store, without ever writing to it or keeping it open.

use std::{path::Path, time::Duration};

use serde_json::Value;
use sqlx::{ConnectOptions, Connection, SqliteConnection, sqlite::SqliteConnectOptions};
use tommy_proto::{Code, Error, Result};

use super::Reader;
use crate::base::store::impl_from_row;

const PAGE_ROWS: usize = 100;

pub(super) struct Schema {
    /// The id, title and folder of each top-level conversation that began at or after `?1`, in milliseconds.
    pub listing: &'static str,
    pub queries: &'static [Query],
}

pub(super) struct Query {
    /// Rows of a position and a JSON record, in order: for conversation `?1`, after position `?2`, at most `?3`.
    /// `?4`, where it is used, says that the run is over. A query that is read whole each time gives position 0.
    pub sql: &'static str,
    pub parse: fn(&Value, &mut Reader),
}

#[derive(Debug)]
pub(crate) struct Listed {
    pub id: String,
    pub title: String,
    pub folder: String,
}

impl_from_row!(Listed { id, title, folder });

pub(super) async fn list(path: &Path, schema: &Schema, since: i64) -> Result<Vec<Listed>> {
    let mut db = open(path).await?;
    let listed = sqlx::query_as(schema.listing).bind(since).fetch_all(&mut db).await;
    db.close().await?;
    listed.map_err(|error| unreadable(path, &error))
}

pub(super) async fn read(path: &Path, schema: &Schema, id: &str, reader: &mut Reader) -> Result<()> {
    let mut db = open(path).await?;
    reader.cursor.rows.resize(schema.queries.len(), 0);
    for (index, query) in schema.queries.iter().enumerate() {
        let after = reader.cursor.rows[index];
        let page = sqlx::query_as(query.sql).bind(id).bind(after).bind(PAGE_ROWS as i64).bind(reader.is_over);
        let rows: Vec<(i64, String)> = match page.fetch_all(&mut db).await {
            Ok(rows) => rows,
            // The first query reads the words, which are worth having even from a release that keeps usage elsewhere.
            Err(error) if index > 0 => {
                tracing::warn!("{}", unreadable(path, &error));
                continue;
            }
            Err(error) => return Err(unreadable(path, &error)),
        };
        for (position, record) in &rows {
            match record.parse() {
                Ok(record) => (query.parse)(&record, reader),
                Err(_) => reader.skipped += 1,
            }
            reader.cursor.rows[index] = *position;
        }
        reader.has_more |= rows.len() == PAGE_ROWS && reader.cursor.rows[index] > after;
    }
    Ok(db.close().await?)
}

async fn open(path: &Path) -> Result<SqliteConnection> {
    let options = SqliteConnectOptions::new().filename(path).read_only(true).busy_timeout(Duration::from_secs(2));
    options.connect().await.map_err(|error| unreadable(path, &error))
}

fn unreadable(path: &Path, error: &sqlx::Error) -> Error {
    Error::new(Code::Io, format!("cannot read {}: {error}", path.display()))
}
