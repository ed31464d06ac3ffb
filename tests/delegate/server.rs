//! A model server on a port of its own, which answers in the order that a test gives.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpListener,
    sync::mpsc::{Receiver, Sender, channel},
};

use serde_json::{Value, json};

use crate::support::PATIENCE;

pub struct Server {
    pub url: String,
    replies: Sender<(u16, Value)>,
    requests: Receiver<String>,
}

impl Server {
    /// A request waits until there is a reply for it.
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let ((replies, queued), (heard, requests)) = (channel::<(u16, Value)>(), channel());
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (mut reader, mut request) = (BufReader::new(&stream), String::new());
                while reader.read_line(&mut request).is_ok_and(|length| length > 2) {}
                let length = request.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
                let _ = reader.take(length.unwrap_or(0)).read_to_string(&mut request);
                let _ = heard.send(request);
                let Ok((status, body)) = queued.recv() else { return };
                let _ = write!(&stream, "HTTP/1.1 {status} -\r\nconnection: close\r\n\r\n{body}");
            }
        });
        Self { url, replies, requests }
    }

    pub fn reply(&self, status: u16, body: Value) {
        self.replies.send((status, body)).unwrap();
    }

    pub fn say(&self, text: &str) {
        let usage = json!({ "prompt_tokens": 140, "completion_tokens": 20 });
        self.reply(200, json!({ "choices": [{ "message": { "content": text } }], "usage": usage }));
    }

    /// The next request, with its headers.
    pub fn heard(&self) -> String {
        self.requests.recv_timeout(PATIENCE).expect("a request")
    }

    pub fn heard_nothing(&self) -> bool {
        self.requests.try_recv().is_err()
    }
}
