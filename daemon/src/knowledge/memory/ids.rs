//! Finds a memory by an id as a person or a model gives it: perhaps cut short, or in lower case.

use sqlx::SqliteConnection;
use tommy_proto::{Code, Error, Result, text};

/// Shorter ones would soon stop being unique, since ids begin with the time.
const SHORT_ID_CHARS: usize = 10;

/// An id as it is copied from an entry.
pub(super) fn bare(id: &str) -> &str {
    id.trim().strip_prefix("mem:").unwrap_or(id.trim())
}

/// The collection and whole id of the one memory that `given` names. An earlier collection wins a tie.
///
/// A whole id counts even if it was forgotten, so that forgetting `note-1` twice never takes `note-10`.
pub(super) async fn resolve(
    db: &mut SqliteConnection,
    collections: &[i64],
    given: &str,
) -> Result<Option<(i64, String)>> {
    let given = bare(given);
    if given.is_empty() {
        return Ok(None);
    }
    for start in [given.to_owned(), given.to_uppercase()] {
        let query = sqlx::query_as(
            "SELECT s.value, m.id FROM json_each(?1) AS s CROSS JOIN memories AS m ON m.shelf = s.value AND m.id = ?2
             UNION ALL
             SELECT s.value, f.id FROM json_each(?1) AS s CROSS JOIN forgotten_ids AS f ON f.shelf = s.value AND f.id = ?2
             UNION ALL
             SELECT s.value, m.id FROM json_each(?1) AS s CROSS JOIN memories AS m
                 ON m.shelf = s.value AND m.id > ?2 AND m.id < ?2 || char(0x10ffff)
             LIMIT 4",
        );
        let found: Vec<(i64, String)> =
            query.bind(sqlx::types::Json(collections)).bind(&start).fetch_all(&mut *db).await?;
        match &found[..] {
            [] => {}
            [first, others @ ..] if first.1 == start || others.is_empty() => return Ok(Some(first.clone())),
            _ => return Err(ambiguous("memory", given, found.iter().map(|(_, id)| id.as_str()))),
        }
    }
    Ok(None)
}

pub(super) fn not_found(given: &str) -> Error {
    Error::new(Code::NotFound, format!("this project has no memory {:?}", text::one_line(bare(given), 80)))
        .next("`tommy memory` and `tommy recall QUERY` show ids")
}

pub(super) fn ambiguous<'a>(what: &str, given: &str, matches: impl Iterator<Item = &'a str>) -> Error {
    let matches: Vec<String> = matches.map(|id| text::one_line(id, 80)).collect();
    Error::new(Code::Usage, format!("more than one {what} starts with {:?}", text::one_line(given, 80)))
        .next(format!("give more of the id, as in {}", matches.join(" or ")))
}

/// The start of `id` that sets it apart from the ids before and after it in order.
pub(super) fn shortened(id: &str, neighbours: [Option<&str>; 2]) -> String {
    let shared = |other: &str| id.chars().zip(other.chars()).take_while(|(a, b)| a == b).count();
    let needed = neighbours.into_iter().flatten().map(shared).max().unwrap_or(0) + 1;
    id.chars().take(needed.max(SHORT_ID_CHARS)).collect()
}
