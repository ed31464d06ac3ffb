//! A look into the daemon's database, for what no command shows.

use std::time::Duration;

use sqlx::{ConnectOptions, Connection, sqlite::SqliteConnectOptions};

use super::Sandbox;

/// The first column of each row.
pub fn query<T>(user: &Sandbox, sql: &'static str) -> sqlx::Result<Vec<T>>
where
    T: for<'r> sqlx::Decode<'r, sqlx::Sqlite> + sqlx::Type<sqlx::Sqlite> + Send + Unpin,
{
    let options = SqliteConnectOptions::new().filename(user.paths().database());
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let mut database = options.busy_timeout(Duration::from_millis(200)).connect().await?;
        let rows = sqlx::query_scalar(sql).fetch_all(&mut database).await;
        database.close().await.and(rows)
    })
}
