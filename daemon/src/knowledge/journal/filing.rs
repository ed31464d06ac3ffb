//! Files a batch of a transcript: each turn under the project that it was said in, and nothing that was rewound.

use std::{collections::BTreeSet, path::Path, sync::Arc};

use tommy_proto::Result;

use super::{record, recorder::Recorder, transcript::Item};
use crate::{
    base::{disk, service::Core, store::Transaction},
    knowledge::memory::{self, Collection, Turn},
    state::project,
    team::memnos,
};

/// A batch with all the work done that needs no transaction.
pub(super) struct Filing {
    /// The conversation's own project comes first.
    parts: Vec<Part>,
}

/// What happened in one project.
struct Part {
    recorder: Arc<Recorder>,
    items: Vec<Item>,
    said: Vec<Turn>,
    rewound: Vec<Turn>,
}

#[derive(Default)]
pub(super) struct Filed {
    /// How many turns were new.
    pub added: usize,
    /// The ids of the turns that were deleted.
    pub removed: Vec<String>,
    /// The projects and sessions that lost turns.
    shortened: BTreeSet<(String, String)>,
    /// The recorders of other projects that gained turns.
    visited: Vec<Arc<Recorder>>,
}

impl Filing {
    /// `folder` is where the conversation was before these items.
    pub(super) async fn of(core: &Core, home: &Arc<Recorder>, folder: &str, items: &[Item]) -> Result<Self> {
        let mut filing = Self { parts: vec![Part::new(home.clone())] };
        let mut current = filing.part_for(core, folder).await;
        for item in items {
            match item {
                Item::Moved { folder } => current = filing.part_for(core, folder).await,
                // A rewind may go back to before a move.
                Item::Unsaid { .. } => filing.parts.iter_mut().for_each(|part| part.items.push(item.clone())),
                _ => filing.parts[current].items.push(item.clone()),
            }
        }
        // Removing secrets is slow.
        let make_turns = move || {
            filing.parts.iter_mut().for_each(Part::make_turns);
            filing
        };
        Ok(tokio::task::spawn_blocking(make_turns).await?)
    }

    /// Drops what was said in other projects.
    pub(super) fn keep_to_own_project(&mut self) {
        self.parts.truncate(1);
    }

    pub(super) fn turns(&self) -> impl Iterator<Item = &Turn> {
        self.parts.iter().flat_map(|part| &part.said)
    }

    pub(super) async fn store(self, tx: &mut Transaction) -> Result<Filed> {
        let mut filed = Filed::default();
        for (index, Part { recorder, items, said, rewound }) in self.parts.into_iter().enumerate() {
            // Removing comes first, so that a turn which is rewound within the batch is never stored or sent.
            for (id, session) in memory::remove_turns(tx, &recorder.collection, &rewound).await? {
                filed.removed.push(id);
                filed.shortened.insert((recorder.project_id.clone(), session));
            }
            let added = recorder.add(tx, said).await?;
            recorder.note_edits(tx, &items).await?;
            filed.added += added;
            if index > 0 && added > 0 {
                filed.visited.push(recorder);
            }
        }
        Ok(filed)
    }

    /// Only another repository counts as another project, since an agent often steps into a scratch folder.
    async fn part_for(&mut self, core: &Core, folder: &str) -> usize {
        let home = self.parts[0].recorder.clone();
        let folder = Path::new(folder);
        let is_elsewhere = folder.is_absolute() && !folder.starts_with(&home.workspace);
        let is_repository = || project::locate(folder).is_ok_and(|found| found.common_dir.is_some());
        if !is_elsewhere || !disk::exists(folder).unwrap_or(false) || !is_repository() {
            return 0;
        }
        let Ok(project) = project::resolve_cached(core, folder).await else { return 0 };
        self.parts.iter().position(|part| part.recorder.project_id == project.id).unwrap_or_else(|| {
            self.parts.push(Part::new(Arc::new(Recorder {
                collection: Collection::of_project(core, &project.id),
                session: format!("{}@{}", home.session, project.id),
                project_id: project.id,
                workspace: project.root,
                ..Recorder::clone(&home)
            })));
            self.parts.len() - 1
        })
    }
}

impl Part {
    fn new(recorder: Arc<Recorder>) -> Self {
        Self { recorder, items: Vec::new(), said: Vec::new(), rewound: Vec::new() }
    }

    fn make_turns(&mut self) {
        for item in &self.items {
            match item {
                Item::Said { speaker, id, text, at } => {
                    self.said.extend(self.recorder.transcribed(*speaker, id, text, *at))
                }
                Item::Unsaid { speaker, id, text, at } => {
                    self.rewound.extend(self.recorder.transcribed(*speaker, id, text, *at))
                }
                _ => {}
            }
        }
    }
}

impl Filed {
    /// Call it once the transaction has committed. A rewound turn may belong to a session that ended long ago.
    pub(super) async fn update_records(&self, core: &Core) -> Result<()> {
        for id in &self.removed {
            memnos::forget(core, id).await?;
        }
        for (project_id, session) in &self.shortened {
            record::rewrite(core, project_id, session).await?;
        }
        for recorder in &self.visited {
            record::close(core, recorder, record::Closing::default(), Vec::new()).await?;
        }
        Ok(())
    }
}
