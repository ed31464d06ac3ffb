//! A model endpoint that follows a script.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    sync::{Arc, Condvar, Mutex},
    thread,
    time::UNIX_EPOCH,
};

use serde_json::{Value, json};

use super::wire;
use crate::support::PATIENCE;

/// A harness that offers the model no tools is given a base URL with this in it.
pub(super) const WITHOUT_TOOLS: &str = "/without-tools";

/// Speaks Anthropic's, both of OpenAI's, and Gemini's protocol. Each reply reports 100 fresh input tokens,
/// 40 cached ones and 20 of output.
pub struct Model {
    address: SocketAddr,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    steps: Vec<Step>,
    requests: Vec<String>,
    side_requests: usize,
    side_reply: Option<Step>,
    held: usize,
    released: usize,
    is_closed: bool,
    /// The used percentage of a subscription's five-hour window, and the second at which it resets.
    window: Option<(u8, i64)>,
}

/// One reply. A request uses up the first step that fits it, and is told "ok" if none does.
#[derive(Debug, Clone, Default)]
pub struct Step {
    pub(super) text: Option<String>,
    pub(super) call: Option<(String, Value)>,
    status: Option<u16>,
    when: Option<String>,
    repeats: bool,
    is_held: bool,
    uses_up_for: Option<i64>,
}

impl Step {
    pub fn say(text: &str) -> Self {
        Self { text: Some(text.to_owned()), ..Self::default() }
    }

    /// `Harness` has the usual calls under each harness's own names.
    pub fn call(tool: &str, input: Value) -> Self {
        Self { call: Some((tool.to_owned(), input)), ..Self::default() }
    }

    /// Fails this and every later request that fits. A 429 is a usage limit that ends in an hour.
    pub fn fail(status: u16) -> Self {
        Self { status: Some(status), repeats: true, ..Self::default() }
    }

    /// Uses up the subscription's window. This request and all others fail until it resets, in so many seconds.
    pub fn use_up_quota(seconds: i64) -> Self {
        Self { status: Some(429), uses_up_for: Some(seconds), ..Self::default() }
    }

    /// Puts a sentence before the text.
    pub fn after_saying(self, text: &str) -> Self {
        Self { text: self.text.map(|rest| format!("{text}\n\n{rest}")), ..self }
    }

    /// Fits only a request that contains this.
    pub fn when(self, text: &str) -> Self {
        Self { when: Some(text.to_owned()), ..self }
    }

    /// Is never used up.
    pub fn always(self) -> Self {
        Self { repeats: true, ..self }
    }

    /// Is not sent until `Model::release`.
    pub fn held(self) -> Self {
        Self { is_held: true, ..self }
    }
}

impl Model {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let model = Self { address: listener.local_addr().unwrap(), shared: Arc::default() };
        let shared = Arc::clone(&model.shared);
        thread::spawn(move || {
            for stream in listener.incoming().flatten().take_while(|_| !shared.state.lock().unwrap().is_closed) {
                let shared = Arc::clone(&shared);
                // An interrupted harness hangs up, which is no fault of the test's.
                thread::spawn(move || shared.serve(&stream).ok());
            }
        });
        model
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Adds to the script.
    pub fn script(&self, steps: impl IntoIterator<Item = Step>) {
        self.shared.change(|state| state.steps.extend(steps));
    }

    /// From now on, each reply says that this percentage of a five-hour window is used, and that it resets in an hour.
    pub fn report_quota(&self, percent: u8) {
        self.shared.change(|state| state.window = Some((percent, now() + 3600)));
    }

    /// The JSON of each request of the conversation so far. Side requests, as for a title, are left out.
    pub fn requests(&self) -> Vec<String> {
        self.shared.state.lock().unwrap().requests.clone()
    }

    /// Gives this to a harness that asks for a title for its conversation.
    pub fn suggest_title(&self, title: &str) {
        self.shared.change(|state| state.side_reply = Some(Step::say(&json!({ "title": title }).to_string())));
    }

    /// How many requests `requests` leaves out.
    pub fn side_requests(&self) -> usize {
        self.shared.state.lock().unwrap().side_requests
    }

    /// Waits for a request whose JSON contains this, and gives the first.
    #[track_caller]
    pub fn await_request(&self, text: &str) -> String {
        let found = self.shared.wait(|state| state.requests.iter().find(|request| request.contains(text)).cloned());
        found.unwrap_or_else(|| panic!("none of {} requests to the model had {text:?}", self.requests().len()))
    }

    /// Waits until a harness is waiting for a held step.
    #[track_caller]
    pub fn await_held(&self) {
        self.shared.wait(|state| (state.held > state.released).then_some(())).expect("a request for the held step");
    }

    /// Sends the oldest held step.
    pub fn release(&self) {
        self.shared.change(|state| state.released += 1);
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        self.shared.change(|state| state.is_closed = true);
        let _ = TcpStream::connect(self.address);
    }
}

impl Shared {
    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.state.lock().unwrap());
        self.changed.notify_all();
        result
    }

    fn wait<T>(&self, probe: impl Fn(&State) -> Option<T>) -> Option<T> {
        let state = self.state.lock().unwrap();
        probe(&self.changed.wait_timeout_while(state, PATIENCE, |state| probe(state).is_none()).unwrap().0)
    }

    fn serve(&self, stream: &TcpStream) -> io::Result<()> {
        let (path, raw) = read_request(stream)?;
        let (Ok(request), Some(protocol)) = (serde_json::from_str::<Value>(&raw), wire::protocol_at(&path)) else {
            return respond(stream, 404, "", "application/json", r#"{"error":{"message":"no such route"}}"#);
        };
        // Codex sends the tools of its newer models as an input item.
        let has_tools =
            request["tools"].as_array().is_some_and(|tools| !tools.is_empty()) || raw.contains(r#""additional_tools""#);
        // Codex's background server offers its tools even when it asks for a title.
        let is_for_title = request["text"]["format"]["schema"]["required"] == json!(["title"]);
        let is_conversation = (has_tools || path.contains(WITHOUT_TOOLS)) && !is_for_title;
        self.change(|state| state.side_requests += usize::from(!is_conversation));
        let is_used_up = self.change(|state| state.window.is_some_and(|(used, reset)| used == 100 && reset > now()));
        let step = match is_used_up {
            true => Step::fail(429),
            false if is_conversation => self.next_step(raw).unwrap_or_else(|| Step::say("ok")),
            false => self.change(|state| state.side_reply.clone()).unwrap_or_else(|| Step::say("ok")),
        };
        let headers = &self.change(|state| {
            state.window = step.uses_up_for.map(|seconds| (100, now() + seconds)).or(state.window);
            limit_headers(state.window, step.status)
        });
        if let Some(status) = step.status {
            return respond(stream, status, headers, "application/json", &error_body(status).to_string());
        }
        let reply = protocol(&step, request["model"].as_str().unwrap_or("scripted"));
        match request["stream"] == true || path.contains(":stream") {
            true => respond(stream, 200, headers, "text/event-stream", &reply.events),
            false => respond(stream, 200, headers, "application/json", &reply.whole.to_string()),
        }
    }

    fn next_step(&self, request: String) -> Option<Step> {
        let (step, place) = self.change(|state| {
            let found =
                state.steps.iter().position(|step| step.when.as_ref().is_none_or(|text| request.contains(text)));
            state.requests.push(request);
            let step =
                if state.steps[found?].repeats { state.steps[found?].clone() } else { state.steps.remove(found?) };
            state.held += usize::from(step.is_held);
            Some((step, state.held))
        })?;
        if step.is_held {
            let state = self.state.lock().unwrap();
            drop(self.changed.wait_while(state, |state| state.released < place && !state.is_closed));
        }
        Some(step)
    }
}

fn now() -> i64 {
    UNIX_EPOCH.elapsed().unwrap().as_secs() as i64
}

/// In both Anthropic's and OpenAI's names.
fn limit_headers(window: Option<(u8, i64)>, status: Option<u16>) -> String {
    let is_refused = status == Some(429);
    let Some((used, reset)) = window else { return if is_refused { "retry-after: 3600\r\n" } else { "" }.into() };
    let (used, reset) = if reset > now() || is_refused { (used, reset) } else { (1, reset + 18_000) };
    let anthropic = [
        format!("status: {}", if is_refused { "rejected" } else { "allowed" }),
        format!("reset: {reset}"),
        "representative-claim: five_hour".to_owned(),
        format!("5h-utilization: {}", f64::from(used) / 100.0),
        format!("5h-reset: {reset}"),
    ];
    let openai = [format!("used-percent: {used}"), "window-minutes: 300".to_owned(), format!("reset-at: {reset}")];
    anthropic.map(|header| format!("anthropic-ratelimit-unified-{header}\r\n")).concat()
        + &openai.map(|header| format!("x-codex-primary-{header}\r\n")).concat()
}

fn error_body(status: u16) -> Value {
    let mut error = match status {
        401 => json!({ "type": "authentication_error", "code": status }),
        429 => json!({ "type": "usage_limit_reached" }),
        _ => json!({ "type": "api_error", "code": status }),
    };
    error["message"] = format!("scripted {status}").into();
    json!({ "type": "error", "error": error })
}

/// The path and the body.
fn read_request(stream: &TcpStream) -> io::Result<(String, String)> {
    let mut reader = BufReader::new(stream);
    let lines = reader.by_ref().lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length:")?.trim().parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body)?;
    let path = head.first().and_then(|line| line.split([' ', '?']).nth(1)).unwrap_or_default();
    Ok((path.to_owned(), String::from_utf8_lossy(&body).into_owned()))
}

fn respond(mut stream: &TcpStream, status: u16, headers: &str, kind: &str, body: &str) -> io::Result<()> {
    let length = body.len();
    let id = fastrand::u64(..);
    let head = format!(
        "request-id: req_{id}\r\ncontent-type: {kind}\r\ncontent-length: {length}\r\nconnection: close\r\n{headers}"
    );
    stream.write_all(format!("HTTP/1.1 {status} Scripted\r\n{head}\r\n{body}").as_bytes())
}
