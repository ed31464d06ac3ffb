//! Teams on the real memnos. All tests share one server, and each has namespaces of its own.

mod durability;
mod handoffs;
mod leases;
mod sharing;
mod tokens;

use std::{collections::HashMap, path::Path, sync::OnceLock};

use serde_json::{Value, json};

use crate::{
    support::Sandbox,
    team::{
        server::{Reply, Request, Server, send},
        text,
    },
};

pub struct Memnos {
    pub url: String,
    /// An admin's.
    pub token: String,
    pub readonly_token: String,
    settings: HashMap<String, String>,
}

impl Memnos {
    /// The server that `tests/real/run` started.
    pub fn get() -> &'static Self {
        static SERVER: OnceLock<Memnos> = OnceLock::new();
        let dir = || std::env::var_os("TOMMY_TEST_MEMNOS").expect("run this through tests/real/run");
        SERVER.get_or_init(|| Self::at(Path::new(&dir())))
    }

    /// The server that `memnos-up start` started in `dir`.
    pub fn at(dir: &Path) -> Self {
        let env = std::fs::read_to_string(dir.join("env")).unwrap();
        let pairs = env.lines().filter_map(|line| line.strip_prefix("export ")?.split_once('='));
        let settings: HashMap<_, _> = pairs.map(|(name, value)| (name.to_owned(), value.replace('\\', ""))).collect();
        let [url, token, readonly_token] =
            ["URL", "TOKEN", "READONLY_TOKEN"].map(|name| settings[&format!("MEMNOS_{name}")].clone());
        Self { url, token, readonly_token, settings }
    }

    /// One that nobody has used.
    pub fn namespace(&self) -> String {
        format!("test:{:012x}", fastrand::u64(..1 << 48))
    }

    /// A new user with an admin's token, whose DEFAULT_NS is `namespace`.
    pub fn user(&self, namespace: &str) -> Sandbox {
        let (url, token, journal) = (&self.url, &self.token, self.namespace());
        Sandbox::new()
            .conf(&format!("MEMNOS_URL={url}\nMEMNOS_TOKEN={token}\nDEFAULT_NS={namespace}\nTOMMY_NS={journal}"))
    }

    /// Two users, dana and eli.
    fn teammates(&self, namespace: &str) -> [Sandbox; 2] {
        ["dana", "eli"].map(|name| self.user(namespace).conf(&format!("TOMMY_USER={name}")))
    }

    /// As an admin, and expecting success.
    #[track_caller]
    pub fn post(&self, route: &str, body: Value) -> Value {
        self.request("POST", route, body)
    }

    /// The text of every turn in the namespace, oldest first.
    pub fn turns(&self, namespace: &str) -> Vec<String> {
        let mut turns = Vec::new();
        loop {
            let route = format!("/admin/api/memory/feed?namespace={namespace}&limit=200&offset={}", turns.len());
            let page = self.request("GET", &route, Value::Null);
            match &page["memories"].as_array().unwrap()[..] {
                [] => return turns.into_iter().rev().collect(),
                rows => turns.extend(rows.iter().map(|row| text(&row["content"]))),
            }
        }
    }

    fn who_holds(&self, namespace: &str, ticket: &str) -> Value {
        self.post("/lease/who_holds", json!({ "namespace": namespace, "key": format!("ticket:{ticket}") }))
    }

    /// A way to the server that a test can break by scripting it.
    fn relay(&'static self) -> Server {
        let relay = Server::start();
        relay.script(|request| self.relayed(request));
        relay
    }

    fn relayed(&self, request: &Request) -> Reply {
        let (status, body) = send(&self.url, request);
        Reply::Http(status, body)
    }

    #[track_caller]
    fn request(&self, method: &str, route: &str, body: Value) -> Value {
        let request = Request { method: method.into(), route: route.into(), token: self.token.clone(), body };
        let (status, reply) = send(&self.url, &request);
        assert_eq!(status, 200, "{route}: {reply}");
        serde_json::from_str(&reply).unwrap()
    }
}
