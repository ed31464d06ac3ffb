//! Finds the session that a person means by a few characters of its id or its title.

use tommy_proto::{Code, Error, Result, SessionId, ops::session::Session, text::one_line};

use super::records;
use crate::base::service::{Core, lock};

/// An id is never cut shorter than this.
const SHORTEST_ID: usize = 4;
const CANDIDATES_NAMED: usize = 5;

/// A session that a name may mean.
pub(crate) struct Candidate {
    pub id: String,
    pub title: Option<String>,
    pub is_live: bool,
}

/// The session with this id, or else the only one whose id or title starts so.
pub async fn find(core: &Core, name: &str) -> Result<Session> {
    let end = if name.len() < SHORTEST_ID { name.to_owned() } else { format!("{name}~") };
    if let Ok([only]) = <[Session; 1]>::try_from(records::with_id_between(core, name, &end).await?) {
        return Ok(only);
    }
    // A resumed session has the title of the one before it, and stands for both.
    let sql = "SELECT id, coalesce(details ->> 'title', record ->> 'task'), ended_at IS NULL \
        FROM sessions WHERE id NOT IN (SELECT ifnull(record ->> 'resumed_from', '') FROM sessions) OR id BETWEEN ? AND ? \
        ORDER BY created_at DESC";
    let rows = sqlx::query_as(sql).bind(name).bind(end).fetch_all(core.store.reader()).await?;
    let candidates: Vec<_> = rows.into_iter().map(|(id, title, is_live)| Candidate { id, title, is_live }).collect();
    let chosen = choose(name, &candidates)?.and_then(|id| id.parse::<SessionId>().ok());
    match chosen {
        Some(id) => records::get(core, &id).await?.ok_or_else(|| no_such_session(core, name)),
        None => Err(no_such_session(core, name)),
    }
}

/// An id comes before a title, a live session before an ended one, and a whole title before the start of one.
pub(crate) fn choose(name: &str, candidates: &[Candidate]) -> Result<Option<String>> {
    let comparable = |title: &str| one_line(title, usize::MAX).to_lowercase();
    let typed = comparable(name);
    let rank = |candidate: &Candidate| {
        if name.len() >= SHORTEST_ID && candidate.id.starts_with(name) {
            return Some([true; 3]);
        }
        let title = comparable(candidate.title.as_deref()?);
        (!typed.is_empty() && title.starts_with(&typed)).then_some([false, candidate.is_live, title == typed])
    };
    let Some(best) = candidates.iter().filter_map(rank).max() else { return Ok(None) };
    let equals: Vec<&Candidate> = candidates.iter().filter(|candidate| rank(candidate) == Some(best)).collect();
    if let [only] = equals[..] {
        return Ok(Some(only.id.clone()));
    }
    let describe = |it: &&Candidate| format!("{} {:?}", it.id, one_line(it.title.as_deref().unwrap_or_default(), 40));
    let named: Vec<String> = equals.iter().take(CANDIDATES_NAMED).map(describe).collect();
    Err(Error::new(Code::NotFound, format!("more than one session starts with {:?}", one_line(name, 60)))
        .next(format!("give more of the title, or an id: {}", named.join(", "))))
}

/// Lets `find` say why it has no session for a name that the user has just been shown.
pub(crate) fn note_unmanaged(core: &Core, shown: Vec<Candidate>) {
    *lock(&core.in_memory.session.unmanaged) = shown;
}

fn no_such_session(core: &Core, name: &str) -> Error {
    match choose(name, &lock(&core.in_memory.session.unmanaged)).unwrap_or_default() {
        Some(id) => Error::new(Code::NotFound, format!("Tommy did not start session {id}, and can only show it"))
            .next(format!("once it has ended, `tommy resume {id}` continues it under Tommy")),
        None => Error::new(Code::NotFound, format!("there is no session {:?}", one_line(name, 60)))
            .next("`tommy ps --all` lists the sessions"),
    }
}
