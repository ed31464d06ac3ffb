use std::{
    io::{BufRead, BufReader, Write},
    process::{Child, Command, Stdio},
    sync::mpsc::{self, Receiver},
};

use serde_json::{Value, json};

use super::{PATIENCE, Sandbox};

/// An editor's connection to `tommy-mcp`.
pub struct Mcp {
    server: Child,
    messages: Receiver<Value>,
    last_id: u64,
    /// What the user answers when the server asks: `accept` or `decline`.
    pub elicitation_answer: &'static str,
    /// The server's requests and notifications so far.
    pub received: Vec<Value>,
}

impl Sandbox {
    pub fn mcp_command(&self, args: &[&str]) -> Command {
        let mut command = self.outside(env!("CARGO_BIN_EXE_tommy-mcp"));
        command.args(args);
        command
    }

    /// A host that Tommy does not know, and that cannot ask its user anything.
    pub fn mcp(&self) -> Mcp {
        Mcp::connect(&mut self.mcp_command(&[]), "test-editor", json!({}))
    }
}

impl Mcp {
    /// Starts the server without greeting it.
    pub fn spawn(command: &mut Command) -> Self {
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (lines, (sender, messages)) = (BufReader::new(server.stdout.take().unwrap()).lines(), mpsc::channel());
        std::thread::spawn(move || {
            lines.map_while(Result::ok).try_for_each(|line| sender.send(serde_json::from_str(&line).unwrap()))
        });
        Self { server, messages, last_id: 0, elicitation_answer: "decline", received: Vec::new() }
    }

    pub fn connect(command: &mut Command, host: &str, capabilities: Value) -> Self {
        let mut mcp = Self::spawn(command);
        let info = json!({ "name": host, "version": "1" });
        mcp.request(
            "initialize",
            json!({ "protocolVersion": "2025-06-18", "capabilities": capabilities, "clientInfo": info }),
        );
        mcp.send(json!({ "method": "notifications/initialized" }));
        mcp
    }

    pub fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        writeln!(self.server.stdin.as_mut().unwrap(), "{message}").unwrap();
    }

    /// Sends a request without waiting for its answer, and gives its id.
    pub fn begin(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        self.send(json!({ "id": self.last_id, "method": method, "params": params }));
        self.last_id
    }

    #[track_caller]
    pub fn next_message(&mut self) -> Value {
        self.messages.recv_timeout(PATIENCE).expect("a message from tommy-mcp")
    }

    #[track_caller]
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.begin(method, params);
        self.result_of(id)
    }

    /// Waits for the answer to a request, and keeps what comes before it.
    #[track_caller]
    pub fn result_of(&mut self, id: u64) -> Value {
        loop {
            let mut message = self.next_message();
            if message["method"] == "elicitation/create" {
                self.send(
                    json!({ "id": message["id"], "result": { "action": self.elicitation_answer, "content": {} } }),
                );
            } else if message["id"] == id {
                assert!(message["error"].is_null(), "{message}");
                return message["result"].take();
            }
            self.received.push(message);
        }
    }

    /// The whole result, with `isError` and `content`.
    #[track_caller]
    pub fn call_raw(&mut self, tool: &str, arguments: Value) -> Value {
        self.request("tools/call", json!({ "name": tool, "arguments": arguments }))
    }

    /// Expects `isError: false`, and gives the structured result.
    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        payload(self.call_raw(tool, arguments), false)
    }

    /// Expects `isError: true`, and gives the structured result, or else its text.
    #[track_caller]
    pub fn refused(&mut self, tool: &str, arguments: Value) -> Value {
        payload(self.call_raw(tool, arguments), true)
    }

    /// The answer of a string tool.
    #[track_caller]
    pub fn text(&mut self, tool: &str, arguments: Value) -> String {
        self.call(tool, arguments)["result"].as_str().expect("a string result").to_owned()
    }

    pub fn tools(&mut self) -> Vec<Value> {
        self.request("tools/list", json!({}))["tools"].as_array().unwrap().clone()
    }
}

#[track_caller]
fn payload(mut result: Value, is_error: bool) -> Value {
    assert_eq!(result["isError"].as_bool().unwrap_or(false), is_error, "{result}");
    match (result["structuredContent"].take(), result["content"][0]["text"].as_str()) {
        (Value::Null, Some(text)) => serde_json::from_str(text).unwrap_or_else(|_| text.into()),
        (structured, _) => structured,
    }
}

impl Drop for Mcp {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}
