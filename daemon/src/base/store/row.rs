//! Reads a query's row into a struct.

/// Fills each field from the column of the same name: `impl_from_row!(Note { id, text });`.
///
/// sqlx's derive would do the same, but it builds sqlx, tokio and SQLite a second time, for the compiler.
macro_rules! impl_from_row {
    ($name:ident { $($field:ident),+ $(,)? }) => {
        impl sqlx::FromRow<'_, sqlx::sqlite::SqliteRow> for $name {
            fn from_row(row: &sqlx::sqlite::SqliteRow) -> sqlx::Result<Self> {
                Ok(Self { $($field: sqlx::Row::try_get(row, stringify!($field))?),+ })
            }
        }
    };
}
pub(crate) use impl_from_row;
