//! The paths and names that earlier releases exported, so that programs written against them still build.
//!
//! Nothing in the daemon uses these, and nothing new belongs here. `harness`, `setup` and `server` keep their own paths.
//! `tests/compat/check-exports` compares all of it with the last release.

use std::{
    any::{Any, TypeId},
    collections::HashMap,
    sync::{Arc, Mutex},
};

pub(crate) type States = Mutex<HashMap<TypeId, Arc<dyn Any + Send + Sync>>>;

impl service::Core {
    /// The daemon's one `T`, made on first use. The daemon's own state is in `in_memory`.
    pub fn state<T: Default + Send + Sync + 'static>(&self) -> Arc<T> {
        let mut states = service::lock(&self.in_memory.released);
        let state = states.entry(TypeId::of::<T>()).or_insert_with(|| Arc::new(T::default()));
        Arc::clone(state).downcast().expect("a state is stored under its own type's id")
    }
}

pub mod agent {
    pub use crate::base::agent::{
        Action, AgentEvent, Answer, Driver, Failure, FailureKind, Question, Usage, as_message,
    };
}

pub mod config {
    pub use crate::state::config::{
        ConfValue, Config, Reader, Scope, decode, expand_home, inside, problem_at, read_optional, read_text,
        replace_file, routes,
    };
    pub mod assets {
        pub use crate::state::config::assets::{coordinator_prompt, handle_install, worker_prompt};
    }
    pub mod install {
        pub use crate::state::config::install::{Asset, Kind};
    }
    pub mod sections {
        pub mod routing {
            pub use crate::state::config::sections::routing::{Row, Settings, read};
        }
        pub mod session {
            pub use crate::state::config::sections::session::{Settings, read};
        }
        pub mod spend {
            pub use crate::state::config::sections::spend::{
                Endpoint, EndpointKind, Rank, Reach, Settings, is_loopback, read,
            };
        }
        pub mod swarm {
            pub use crate::state::config::sections::swarm::{GateMode, Settings, Signal, read};
        }
        pub mod team {
            pub use crate::state::config::sections::team::{Settings, read};
        }
    }
}

pub mod corpus {
    pub use crate::knowledge::corpus::{
        Gate, Rule, Verdict, gate_for_launch, ingest_for_launch, judge, on_launch, routes, rules_for, rules_starting,
        snapshot_end, snapshot_start,
    };
}

pub mod delegate {
    pub use crate::run::delegate::routes;
}

pub mod git {
    pub use crate::base::git::{command, output, text, with_umask_of};
}

pub mod handoff {
    pub use crate::knowledge::handoff::routes;
}

pub mod journal {
    pub use crate::knowledge::journal::{
        Format, Run, Source, catch_up, consolidate, digest, edited_files, native_id, on_event, open, routes,
    };
}

pub mod keeper {
    pub use crate::run::keeper::{Starting, run};
    pub mod events {
        pub use crate::run::keeper::events::{Ending, Event, Status, read};
    }
    pub mod protocol {
        pub use crate::run::keeper::protocol::{Attempt, Follow, Limits, Order, SecretValues, Spec, Work};
    }
}

pub mod kv {
    pub use crate::knowledge::kv::routes;
}

pub mod launch {
    pub use crate::run::launch::{
        DailySweep, Extras, await_pending_exits as settle, inherit_from_session, routes, start,
        start_swarm_keeper as hold, stop_swarm_keeper as release,
    };
}

pub mod learning {
    pub use crate::decide::learning::{Work, guidance, record_work as observe, routes};
}

pub mod lease {
    pub use crate::team::lease::{
        Claim, LOCK_PREFIX, claim, held, is_confirmed, on_hook, person, release_session, routes, unique_id,
    };
    pub mod remote {
        pub use crate::team::lease::remote::{Holding, Terms, Verdict, acquire, list, release, renew, who_holds};
    }
}

pub mod memnos {
    pub use crate::team::memnos::{
        Access, Cause, Client, Credential, DEFAULT_DEADLINE as PATIENT_DEADLINE, Destination, Failure, HANDOFF_MARK,
        INTERACTIVE_DEADLINE, MAX_BODY, Query, Recalled, Remote, check_namespace, forget, harness_env, is_remote_id,
        mark_told, on_end, on_hook, on_launch, recall, register_session as enlist, routes, team_namespace,
        warn_if_parked, within_allowance as hurried,
    };
    pub mod outbox {
        pub use crate::team::memnos::outbox::{Record, enqueue, warn_if_parked};
    }
}

pub mod memory {
    pub use crate::knowledge::memory::{
        Collection as Shelf, Hit, Query, Turn, add_turns, briefing, context, excerpt, framed_lines, is_correction,
        on_hook, rate_session, rejected_among, routes, search, session_turns, set_summary, strip_recalled,
    };
    pub mod terms {
        pub use crate::knowledge::memory::terms::{Form, Term, for_index, for_query, quoted, stored, stored_speaker};
    }
    pub mod words {
        pub use crate::base::words::{is_general, is_stop, stem};
    }
}

pub mod plan {
    pub use crate::decide::plan::{Graph, Limits, MAX_SUBTASKS, limits, make, routes};
    pub mod brief {
        pub use crate::decide::plan::brief::{Brief, UpstreamResult, last_part as ending, name};
    }
    pub mod graph {
        pub use crate::decide::plan::graph::{Graph, Slot, ids_by_wave, order_overlaps};
    }
    pub mod grow {
        pub use crate::decide::plan::grow::{
            FilteredFindings as Sorted, Finding, filter_findings as sort_findings, findings, reworks, subtasks_for,
        };
    }
    pub mod pack {
        pub use crate::decide::plan::pack::{
            down_to, join_inseparable as fuse_inseparable, join_with_all_between as fuse_with_all_between,
        };
    }
    pub mod paths {
        pub use crate::decide::plan::paths::{
            PathSet, area, is_at_or_under, is_glob, slug, split, with_parent_folders as and_its_folders, within,
        };
    }
    pub mod schedule {
        pub use crate::decide::plan::schedule::{Progress, blocked as doomed, startable};
    }
    pub mod topology {
        pub use crate::decide::plan::topology::{choose, free_id, shape};
    }
}

pub mod platform {
    pub use crate::base::platform::{
        ProcessId, RemovalWatch, adopt_orphans, ancestors, descendants, detach, end_all, first_passed_descriptor,
        ignore_terminal_signals, own_program, prepare_daemon, reset_signals, session_of_keeper as kept_session,
        started_by_keeper as kept_by, tcp_peer_among, watch_descriptor,
    };
}

pub mod project {
    pub use crate::state::project::{Location, Project, first_root, locate, normalise_origin, resolve, resolve_cached};
}

pub mod prompt {
    pub use crate::decide::prompt::{Parts, assemble, routes};
}

pub mod redact {
    pub use crate::base::redact::{MARK, Redactor, Stream, text};
}

pub mod routing {
    pub use crate::decide::routing::{
        Host, LaunchRequest as Wish, Route, Router, after_failure, for_launch, guard_is_on, guard_plan, guards_host,
        is_sensitive, lift_guard, may_fail_over, on_hook, outcome_coverage, record_check, record_outcome,
        record_session_check, routes, tier_for, track, tuning, was_sensitive,
    };
}

pub mod secret {
    pub use crate::team::secret::{redactor, resolve};
}

pub mod service {
    pub use crate::base::service::{Context, Core, Routes, Shared, lock, spawn_logged};
}

pub mod session {
    pub use crate::state::session::{
        Goodbye, Link, SteerKeeper, enclosing, find, get, get_unfinished, in_project, insert, keepers, list, new_id,
        refuse_inside_session, routes, save, say_goodbye, steer, stop, supervision, unfinished, wait,
    };
    pub mod output {
        pub use crate::state::session::output::{AwaitOutput, Pending, PendingOutput, Writer, tail};
    }
}

pub mod spend {
    pub use crate::state::spend::{
        Attempt, Price, Prices, Reading, Witness, begin, drop_inherited, record, routes, session_cost,
        set_failed as settle, tokens, typical_tokens, work_totals,
    };
}

pub mod store {
    pub use crate::base::store::{
        FULL_DISK_PAUSE, Store, Transaction, from_variant_name as from_word, is_disk_full, now,
        retry_while_disk_full as patiently, timestamp, variant_name as word,
    };
}

pub mod swarm {
    pub use crate::run::swarm::routes;
}

pub mod wire {
    pub use crate::base::wire::{Reader, Wire};
}
