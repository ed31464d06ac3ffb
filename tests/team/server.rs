//! An HTTP server on loopback whose answers a test scripts, or relays from a real one.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    os::fd::{AsRawFd, OwnedFd},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
};

use nix::sys::socket::{self, AddressFamily, Backlog, SockFlag, SockType, SockaddrIn};
use serde_json::{Value, json};

use super::{text, token};
use crate::support::Sandbox;

#[derive(Debug, Clone)]
pub struct Request {
    pub method: String,
    pub route: String,
    pub token: String,
    pub body: Value,
}

pub enum Reply {
    Http(u16, String),
    /// Closes the connection without a word.
    Dropped,
    /// Says nothing until the client gives up.
    Never,
}

type Script = Arc<dyn Fn(&Request) -> Reply + Send + Sync>;

pub struct Server {
    pub url: String,
    socket: OwnedFd,
    shared: Arc<Shared>,
}

struct Shared {
    script: Mutex<Script>,
    requests: Mutex<Vec<Request>>,
    is_over: AtomicBool,
}

impl Server {
    /// Answers as an empty memnos would, until it is given another script.
    pub fn start() -> Self {
        let server = Self::closed();
        server.open();
        server
    }

    /// Has its port to itself, and refuses connections until it is opened.
    pub fn closed() -> Self {
        let socket = socket::socket(AddressFamily::Inet, SockType::Stream, SockFlag::empty(), None).unwrap();
        // The clone is closed on exec, so no daemon inherits the port.
        let socket = socket.try_clone().unwrap();
        socket::bind(socket.as_raw_fd(), &SockaddrIn::new(127, 0, 0, 1, 0)).unwrap();
        let port = socket::getsockname::<SockaddrIn>(socket.as_raw_fd()).unwrap().port();
        let script = Mutex::new(Arc::new(as_empty_memnos) as Script);
        let shared = Arc::new(Shared { script, requests: Mutex::default(), is_over: false.into() });
        Self { url: format!("http://127.0.0.1:{port}"), socket, shared }
    }

    pub fn open(&self) {
        socket::listen(&self.socket, Backlog::MAXCONN).unwrap();
        let (listener, shared) = (TcpListener::from(self.socket.try_clone().unwrap()), Arc::clone(&self.shared));
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten().take_while(|_| !shared.is_over.load(Ordering::SeqCst)) {
                let shared = Arc::clone(&shared);
                std::thread::spawn(move || serve(&stream, &shared));
            }
        });
    }

    pub fn script(&self, script: impl Fn(&Request) -> Reply + Send + Sync + 'static) {
        *self.shared.script.lock().unwrap() = Arc::new(script);
    }

    pub fn requests(&self, route: &str) -> Vec<Request> {
        let all = self.shared.requests.lock().unwrap();
        all.iter().filter(|request| route.is_empty() || request.route == route).cloned().collect()
    }

    /// The text of each `/remember`, without its tag.
    pub fn remembered(&self) -> Vec<String> {
        let untagged = |request: Request| text(&request.body["text"]).rsplit_once('\n').unwrap().0.to_owned();
        self.requests("/remember").into_iter().map(untagged).collect()
    }

    pub fn user(&self) -> Sandbox {
        Sandbox::new().conf(&format!("MEMNOS_URL={}\nMEMNOS_TOKEN={}", self.url, token()))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.shared.is_over.store(true, Ordering::SeqCst);
        let _ = TcpStream::connect(self.url.trim_start_matches("http://"));
    }
}

impl Reply {
    pub fn ok(body: &Value) -> Self {
        Self::Http(200, body.to_string())
    }

    pub fn error(status: u16, error: &str) -> Self {
        Self::Http(status, json!({ "error": error }).to_string())
    }
}

pub fn as_empty_memnos(_: &Request) -> Reply {
    Reply::ok(
        &json!({ "ok": true, "ready": true, "turn_id": 1, "memories": [], "leases": [], "granted": true, "renewed": true }),
    )
}

/// Sends the request to another server.
pub fn send(url: &str, Request { method, route, token, body }: &Request) -> (u16, String) {
    let mut stream = TcpStream::connect(url.trim_start_matches("http://")).unwrap();
    let body = if body.is_null() { String::new() } else { body.to_string() };
    let head = format!("{method} {route} HTTP/1.0\r\nAuthorization: Bearer {token}\r\nContent-Length: {}", body.len());
    stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes()).unwrap();
    let reply = std::io::read_to_string(stream).unwrap();
    (reply[9..12].parse().unwrap(), reply.split_once("\r\n\r\n").unwrap().1.to_owned())
}

fn serve(mut stream: &TcpStream, shared: &Shared) -> Option<()> {
    let request = read(stream)?;
    shared.requests.lock().unwrap().push(request.clone());
    let script = Arc::clone(&shared.script.lock().unwrap());
    match script(&request) {
        Reply::Http(status, body) => stream
            .write_all(format!("HTTP/1.0 {status} X\r\nContent-Length: {}\r\n\r\n{body}", body.len()).as_bytes())
            .ok(),
        Reply::Dropped => None,
        Reply::Never => stream.read(&mut [0]).ok().map(drop),
    }
}

fn read(stream: &TcpStream) -> Option<Request> {
    let mut reader = BufReader::new(stream);
    let head: Vec<String> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let header = |name: &str| {
        let mut split = head.iter().filter_map(|line| line.split_at_checked(name.len()));
        split.find(|(start, _)| start.eq_ignore_ascii_case(name)).map(|(_, value)| value)
    };
    let mut body = vec![0; header("content-length: ").map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body).ok()?;
    let mut words = head.first()?.split(' ').map(str::to_owned);
    let token = header("authorization: Bearer ").unwrap_or_default().to_owned();
    Some(Request {
        method: words.next()?,
        route: words.next()?,
        token,
        body: serde_json::from_slice(&body).unwrap_or_default(),
    })
}
