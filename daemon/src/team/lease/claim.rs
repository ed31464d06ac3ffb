//! Taking a lease: first against this daemon's own, then in memnos.

use tommy_proto::{Code, Error, Result, SessionId, ops::session::Mode};

use super::{
    heartbeat, holder,
    model::{self, Decision, Lease, Member, Request, Standing, Who},
    remote::{self, Verdict},
    table, ticket,
};
use crate::{
    base::{
        platform::ProcessId,
        service::{Context, Core},
        store,
    },
    state::{config::Scope, project},
    team::{
        memnos::{self, Client, Failure},
        secret,
    },
};

pub struct Claim<'a> {
    pub session: &'a SessionId,
    pub parent: Option<&'a SessionId>,
    pub ticket: Option<&'a str>,
    pub task: Option<&'a str>,
    /// `--local-lease`.
    pub local: bool,
    pub mode: Mode,
}

/// Takes or joins the lease that a launch needs, if it needs one, and gives its ticket.
pub async fn claim(cx: &Context, scope: &Scope, claim: Claim<'_>) -> Result<Option<String>> {
    let (ticket, is_inferred) = match claim.ticket.filter(|given| !(given.is_empty() && cx.caller.is_mcp())) {
        Some(given) => (parse_ticket(scope, given).await?, false),
        None => {
            if let Some(parent) = claim.parent
                && let Some(ticket) = inherit(&scope.core, parent, claim.session).await?
            {
                return Ok(Some(ticket));
            }
            let Some(ticket) = infer(scope, claim.task).await else { return Ok(None) };
            (ticket, true)
        }
    };
    let request = Request {
        ticket,
        member: Member::new(Who::session(claim.session), true, store::now()),
        shares_with: claim.parent.map(Who::session).into_iter().chain(editor(cx)).collect(),
        is_local_enough: claim.local,
        is_inferred,
        must_be_quick: claim.mode == Mode::Interactive && (is_inferred || claim.local),
    };
    let explained = |error: Error| match error.code {
        Code::TicketHeld if is_inferred => {
            let hint =
                "the key was found in the task or the branch name; for other work on it, give --ticket another name";
            let next = format!("{}\n        {hint}", error.next.as_deref().unwrap_or_default());
            error.next(next)
        }
        _ => error,
    };
    Ok(Some(take(cx, scope, request).await.map_err(explained)?.ticket))
}

/// Refuses a secret, because a ticket's name is stored and shown to the whole team.
pub(super) async fn parse_ticket(scope: &Scope, given: &str) -> Result<String> {
    if secret::redactor(scope).await.redact(given) != given {
        return Err(Error::new(Code::Usage, "the ticket looks like a secret").next("write it like APP-142"));
    }
    ticket::parse(given)
}

/// The caller, if it is an MCP server.
pub(super) fn editor(cx: &Context) -> Option<Who> {
    if cx.caller.is_mcp() { Some(Who::Editor { process: ProcessId::of(cx.peer_pid?)? }) } else { None }
}

pub(super) async fn take(cx: &Context, scope: &Scope, request: Request) -> Result<Lease> {
    scope.check_launchable(true)?;
    let core = &scope.core;
    let client = Client::of(scope)?;
    let wanted = new_lease(scope, client.as_ref(), &request);
    heartbeat::resume(core).await?;
    heartbeat::remove_ended_members(core, |lease| lease.ticket == request.ticket).await?;
    let mut changes = core.changes();
    let lease = loop {
        match (table::edit(core, |leases| model::decide(leases, &wanted, &request)).await?, &client) {
            (Decision::Created(lease), Some(client)) => break confirm(cx, scope, client, *lease, &request).await?,
            (Decision::Created(lease) | Decision::Joined(lease), _) => break *lease,
            (Decision::Refused(lease), _) => return Err(lease.refusal()),
            (Decision::Wait, _) => cx.unless_cancelled(changes.changed()).await??,
        }
    };
    if lease.server.is_none() && Client::if_configured(scope).is_ok_and(|client| client.is_some()) {
        cx.warn(format!("{} is held on this machine only, so teammates are not kept off it", lease.ticket));
    }
    heartbeat::wake(core, &lease.id);
    Ok(lease)
}

fn new_lease(scope: &Scope, client: Option<&Client>, request: &Request) -> Lease {
    let person = holder::person(scope);
    let now = store::now();
    Lease {
        id: holder::unique_id(&person, request.member.who.as_session()),
        namespace: memnos::team_namespace(scope).to_owned(),
        ticket: request.ticket.clone(),
        person,
        members: vec![request.member.clone()],
        server: client.map(Client::credential),
        standing: if client.is_some() { Standing::Claiming } else { Standing::Held },
        is_local_enough: request.is_local_enough,
        ttl_millis: scope.config.team.lease_ttl.as_secs() as i64 * 1000,
        acquired_at: now,
        renewed_at: now,
    }
}

/// Asks memnos for a lease that is `Claiming`, and leaves it in some other standing.
async fn confirm(cx: &Context, scope: &Scope, client: &Client, lease: Lease, request: &Request) -> Result<Lease> {
    let core = &scope.core;
    let ticket = &lease.ticket;
    let asked_at = store::now();
    let acquiring = Box::pin(acquire_in_memnos(core, client, &lease));
    let deadline = if request.must_be_quick { memnos::INTERACTIVE_DEADLINE } else { memnos::DEFAULT_DEADLINE };
    let verdict = memnos::within(scope, deadline, acquiring).await;
    let verdict = verdict.unwrap_or_else(|| Err(Failure::timed_out(client.url())));
    let standing = match &verdict {
        Ok(Verdict::Granted) => Standing::Held,
        Ok(Verdict::HeldBy(other)) => Standing::Lost { to: other.clone() },
        Err(failure) => Standing::Unconfirmed { reason: failure.message.clone() },
    };
    let refusal = match &verdict {
        Ok(Verdict::HeldBy(other)) => Some(other.refusal(ticket)),
        Err(failure) if !request.is_inferred && !request.is_local_enough => Some(unconfirmed_error(ticket, failure)),
        _ => None,
    };
    let settle = |leases: &mut Vec<Lease>| {
        let own = leases.iter_mut().find(|each| each.id == lease.id && each.standing == Standing::Claiming)?;
        own.standing = standing;
        own.renewed_at = asked_at;
        let settled = own.clone();
        if refusal.is_some() {
            // A request whose reply was lost may have been granted, so this goes on to give the lease back.
            model::remove_members(leases, store::now(), |each, member| {
                each.id == lease.id && member.who == request.member.who
            });
        }
        if verdict.as_ref().is_err_and(|failure| failure.cause.had_no_effect()) {
            leases.retain(|each| each.id != lease.id || !each.members.is_empty());
        }
        Some(settled)
    };
    let settled = table::edit(core, settle).await.inspect_err(|_| heartbeat::abandon_claim(core, &lease.id))?;
    heartbeat::wake(core, &lease.id);
    if let (Err(failure), None) = (&verdict, &refusal) {
        cx.warn(format!("the lease on {ticket} is unconfirmed, so a teammate may hold it: {failure}"));
    }
    let ended = || Error::new(Code::Cancelled, format!("the claim on {ticket} was given up"));
    refusal.map_or(settled.ok_or_else(ended), Err)
}

async fn acquire_in_memnos(core: &Core, client: &Client, lease: &Lease) -> Result<Verdict, Failure> {
    let client = client.insisting();
    let terms = lease.terms();
    let verdict = remote::acquire(&client, &terms).await?;
    // The other lease may be our own from before an outage, whose release memnos has not heard of yet.
    if let Verdict::HeldBy(other) = &verdict
        && let Ok(Some(old)) = table::get(core, other.holder_id.as_deref().unwrap_or_default()).await
        && old.members.is_empty()
    {
        remote::release(&client, &old.terms()).await?;
        return remote::acquire(&client, &terms).await;
    }
    Ok(verdict)
}

fn unconfirmed_error(ticket: &str, failure: &Failure) -> Error {
    let error = Error::from(failure.clone());
    let mend = error.next.as_ref().map(|next| format!("{next}; or ")).unwrap_or_default();
    Error::new(Code::Unavailable, format!("cannot take the lease on {ticket}: {failure}"))
        .next(format!("{mend}pass --local-lease to hold the ticket on this machine alone"))
}

/// Adds a subtask to its parent's leases, and gives the first of their tickets.
async fn inherit(core: &Core, parent: &SessionId, session: &SessionId) -> Result<Option<String>> {
    let parent = Who::session(parent);
    if !table::all(core).await?.iter().any(|lease| lease.has(&parent)) {
        return Ok(None);
    }
    let member = Member::new(Who::session(session), true, store::now());
    table::edit(core, |leases| {
        let mut shared: Vec<&mut Lease> = leases.iter_mut().filter(|lease| lease.has(&parent)).collect();
        for lease in &shared {
            if let Standing::Lost { to } = &lease.standing {
                return Err(to.refusal(&lease.ticket));
            }
        }
        shared.iter_mut().for_each(|lease| lease.join(member.clone()));
        Ok(shared.first().map(|lease| lease.ticket.clone()))
    })
    .await?
}

/// Finds a ticket in the task or the branch name. Its prefix is tommy.yaml's project key, or the Jira key of the
/// `PROJECTS` entry that the workspace is in.
async fn infer(scope: &Scope, task: Option<&str>) -> Option<String> {
    let own = project::locate(&scope.dir).ok();
    let holds_workspace = |root: &std::path::Path| {
        let repository = project::locate(root).ok().and_then(|listed| listed.common_dir);
        root.canonicalize().is_ok_and(|root| scope.dir.starts_with(root))
            || (repository.is_some() && own.as_ref().is_some_and(|own| own.common_dir == repository))
    };
    let listed = scope.config.projects.iter().filter(|entry| holds_workspace(&entry.path)).map(|entry| &entry.jira);
    let prefixes: Vec<&String> = scope.config.project_key.iter().chain(listed).collect();
    if prefixes.is_empty() {
        return None;
    }
    let branch = own.and_then(|own| own.real_branch(&scope.caller.process.env));
    let mut texts = task.into_iter().chain(branch.as_deref());
    texts.find_map(|text| prefixes.iter().find_map(|prefix| ticket::infer(prefix, text)))
}
