//! Requests to memnos, under a deadline, retries, a limit on requests in flight, and a circuit breaker.

use std::{
    collections::HashMap,
    convert::Infallible,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::{Notify, OnceCell};
use tommy_proto::{OsText, Result};
use tower::{ServiceBuilder, ServiceExt, limit::GlobalConcurrencyLimitLayer, retry::Policy, util::BoxService};

use super::{
    access::{Access, Address},
    breaker::Breaker,
    failure::{Asked, Cause, Failure, interpret},
    keyring::{self, Credential},
};
use crate::{
    base::service::{Core, lock},
    state::config::Scope,
};

/// The largest request that memnos accepts.
/// Limit (teams): Bytes in a request, by memnos's own limit. It is refused.
pub const MAX_BODY: usize = 262_144;
/// Enough for a reranked recall on a busy server.
/// Limit (teams): Time for a request, with its retries. Recall says that memnos was left out.
pub const DEFAULT_DEADLINE: Duration = Duration::from_secs(8);
/// memnos starts to reset connections in larger bursts.
/// Limit (teams): Requests in flight to one server. The rest wait.
const IN_FLIGHT: usize = 4;
/// More than a full page of the longest memories.
/// Limit (teams): Bytes in a reply from memnos. The request fails.
const MAX_REPLY: usize = 128 << 20;

#[derive(Clone)]
pub struct Client {
    server: Arc<Server>,
    access: Arc<Access>,
    conf: Option<OsText>,
    deadline: Duration,
    retries: u32,
    heeds_breaker: bool,
}

/// What all clients of one server share.
pub(super) struct Server {
    limit: GlobalConcurrencyLimitLayer,
    breaker: Mutex<Breaker>,
    answered: Notify,
    transports: Mutex<HashMap<Address, Arc<OnceCell<reqwest::Client>>>>,
}

#[derive(Clone)]
struct Request {
    route: String,
    namespace: Option<String>,
    /// None for a GET.
    body: Option<Vec<u8>>,
}

impl Client {
    /// None if memnos is not configured, or the caller passed `--no-memnos-check`.
    pub fn of(scope: &Scope) -> Result<Option<Self>> {
        if scope.caller.no_memnos_check { Ok(None) } else { Self::if_configured(scope) }
    }

    pub fn if_configured(scope: &Scope) -> Result<Option<Self>> {
        Ok(Access::of(scope)?.map(|access| Self::new(&scope.core, access, scope.caller.conf.clone())))
    }

    /// For work that outlives its caller, and perhaps the daemon.
    pub async fn from_credential(core: &Core, credential: &Credential) -> Result<Self, Failure> {
        Ok(Self::new(core, keyring::find(core, credential).await?, credential.conf.clone()))
    }

    fn new(core: &Core, access: Access, conf: Option<OsText>) -> Self {
        let new_server = || Server {
            limit: GlobalConcurrencyLimitLayer::new(IN_FLIGHT),
            breaker: Mutex::default(),
            answered: Notify::new(),
            transports: Mutex::default(),
        };
        let mut servers = lock(&core.in_memory.memnos.servers);
        let server = Arc::clone(servers.entry(access.address.url.clone()).or_insert_with(|| new_server().into()));
        Self { server, access: Arc::new(access), conf, deadline: DEFAULT_DEADLINE, retries: 3, heeds_breaker: true }
    }

    /// The deadline covers queueing and every retry.
    pub fn within(&self, deadline: Duration) -> Self {
        Self { deadline, ..self.clone() }
    }

    /// A client that ignores the circuit breaker, for requests that have no fallback.
    pub fn insisting(&self) -> Self {
        Self { heeds_breaker: false, ..self.clone() }
    }

    /// A client that sends each request only once, for a caller that does its own retrying.
    pub fn once(&self) -> Self {
        Self { retries: 0, ..self.clone() }
    }

    pub fn url(&self) -> &str {
        &self.access.address.url
    }

    pub(super) fn address(&self) -> &Address {
        &self.access.address
    }

    /// What can be stored in place of the token, so that `from_credential` can make this client again.
    pub fn credential(&self) -> Credential {
        Credential::of(&self.access, self.conf.clone())
    }

    /// Returns when the server next answers any request with success.
    pub async fn answered(&self) {
        self.server.answered.notified().await;
    }

    /// A request may be sent more than once. Null fields are left out, since memnos misreads them.
    pub async fn post(&self, route: &str, mut body: Value) -> Result<Value, Failure> {
        if let Some(fields) = body.as_object_mut() {
            fields.retain(|_, value| !value.is_null());
        }
        let namespace = body["namespace"].as_str().map(str::to_owned);
        let bytes = body.to_string().into_bytes();
        if bytes.len() > MAX_BODY {
            let message = format!("a request of {} bytes is more than the {MAX_BODY} that memnos takes", bytes.len());
            return Err(Failure::new(Cause::Rejected, message));
        }
        self.call(Request { route: route.to_owned(), namespace, body: Some(bytes) }).await
    }

    /// `post`, for a reply of a known shape.
    pub async fn ask<T: DeserializeOwned>(&self, route: &str, body: Value) -> Result<T, Failure> {
        serde_json::from_value(self.post(route, body).await?).map_err(|error| Failure::of_shape(self.url(), &error))
    }

    pub async fn get(&self, route: &str) -> Result<Value, Failure> {
        self.call(Request { route: route.to_owned(), namespace: None, body: None }).await
    }

    async fn call(&self, request: Request) -> Result<Value, Failure> {
        if self.heeds_breaker {
            lock(&self.server.breaker).admit(Instant::now())?;
        }
        let outcome = self.stack().oneshot(request).await.unwrap_or_else(|TimedOut| {
            let message = format!("memnos at {} did not answer within {:?}", self.url(), self.deadline);
            Err(Failure::new(Cause::Timeout, message))
        });
        lock(&self.server.breaker).record(outcome.as_ref().err(), Instant::now());
        outcome.inspect(|_| self.server.answered.notify_waiters())
    }

    /// A failure is part of the response, so that the stack's only error is its deadline.
    fn stack(&self) -> BoxService<Request, Outcome, TimedOut> {
        let client = self.clone();
        let send = move |request| {
            let client = client.clone();
            async move { Ok::<_, Infallible>(client.exchange(request).await) }
        };
        let layers = ServiceBuilder::new()
            .map_err(|_: tower::BoxError| TimedOut)
            .timeout(self.deadline)
            .retry(Backoff { retries_left: self.retries, pause: Duration::from_millis(40) })
            .layer(self.server.limit.clone());
        BoxService::new(layers.service_fn(send))
    }

    async fn exchange(&self, Request { route, namespace, body }: Request) -> Outcome {
        let http = self.transport().await?;
        let url = self.url();
        let token = &self.access.token;
        let request = match body {
            Some(body) => http.post(format!("{url}{route}")).header("content-type", "application/json").body(body),
            None => http.get(format!("{url}{route}")),
        };
        let lost = |error| Failure::of_transport(url, &error);
        let mut response = request.bearer_auth(token).send().await.map_err(lost)?;
        let mut reply = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(lost)? {
            reply.extend_from_slice(&chunk);
            if reply.len() > MAX_REPLY {
                return Err(Failure::new(Cause::NotMemnos, format!("{url} answered {route} without end")));
            }
        }
        let asked = Asked { url, route: &route, namespace: namespace.as_deref(), token };
        interpret(&asked, response.status().as_u16(), &reply)
    }

    async fn transport(&self) -> Result<reqwest::Client, Failure> {
        let cell = Arc::clone(lock(&self.server.transports).entry(self.address().clone()).or_default());
        let built = cell.get_or_try_init(|| async { build_transport(self.address()) }).await;
        let unusable = |why| Failure::new(Cause::Unreachable, format!("cannot connect to {}: {why}", self.url()));
        built.cloned().map_err(unusable)
    }
}

type Outcome = Result<Value, Failure>;

struct TimedOut;

fn build_transport(address: &Address) -> Result<reqwest::Client, String> {
    let builder = crate::base::http::client(&address.url, address.proxy.as_deref(), address.no_proxy.as_deref())?;
    // memnos answers faster on a new connection than on a kept one.
    let mut builder = builder.pool_max_idle_per_host(0);
    if let Some(file) = &address.ca_file
        && address.url.starts_with("https:")
    {
        let unreadable = |error: &dyn std::error::Error| format!("cannot read {}: {error}", file.display());
        let pem = std::fs::read(file).map_err(|error| unreadable(&error))?;
        builder =
            builder.tls_certs_merge(reqwest::Certificate::from_pem_bundle(&pem).map_err(|error| unreadable(&error))?);
    }
    builder.build().map_err(|error| std::error::Error::source(&error).unwrap_or(&error).to_string())
}

#[derive(Clone)]
struct Backoff {
    retries_left: u32,
    pause: Duration,
}

impl<E> Policy<Request, Outcome, E> for Backoff {
    type Future = tokio::time::Sleep;

    fn retry(&mut self, _: &mut Request, result: &mut Result<Outcome, E>) -> Option<Self::Future> {
        let cause = result.as_ref().ok()?.as_ref().err()?.cause;
        if self.retries_left == 0 || !matches!(cause, Cause::ReplyLost | Cause::Overloaded | Cause::ServerError) {
            return None;
        }
        self.retries_left -= 1;
        self.pause *= 2;
        Some(tokio::time::sleep(self.pause.mul_f64(0.5 + fastrand::f64() / 2.0)))
    }

    fn clone_request(&mut self, request: &Request) -> Option<Request> {
        Some(request.clone())
    }
}
