//! One call to an Ollama or OpenAI-compatible server.

use std::time::Duration;

use reqwest::{Client, RequestBuilder, Url};
use serde_json::{Value, json};
use tommy_proto::{Env, Error, Result, ops::routing::Tier, text};

use super::refusal::Refusal;
use crate::{
    base::{agent::Usage, http},
    state::config::sections::spend::{Endpoint, EndpointKind, Reach, is_loopback},
};

const CONNECT_DEADLINE: Duration = Duration::from_secs(5);
const LISTING_DEADLINE: Duration = Duration::from_secs(10);
/// Limit (delegation): Bytes in a model server's reply. It is `ProviderFailed`, and the next backend is tried.
const LARGEST_REPLY: usize = 4 << 20;
/// Ollama reloads a model whenever the context size changes, so sizes are powers of two from this one up.
const SMALLEST_CONTEXT: u64 = 8192;
/// Room for an answer that has no cap.
const USUAL_ANSWER_TOKENS: u64 = 8000;
/// The smallest context that a server has by default.
const SMALLEST_DEFAULT_CONTEXT: u64 = 2048;

pub(super) struct Server<'a> {
    endpoint: &'a Endpoint,
    client: Client,
    key: Option<&'a str>,
    /// Without a slash at its end.
    base: String,
}

pub(super) struct Completion {
    pub text: String,
    pub usage: Usage,
    /// The model ran out of tokens before its answer's end.
    pub is_cut_short: bool,
}

impl<'a> Server<'a> {
    pub(super) fn new(endpoint: &'a Endpoint, env: &'a Env) -> Result<Self> {
        let missing = |name| failed(format!("{name} is not set")).next(format!("export {name}, or remove api_key_env"));
        let key = endpoint.api_key_env.as_deref().map(|name| env.get(name).ok_or_else(|| missing(name))).transpose()?;
        let url = Url::parse(&endpoint.base_url)?;
        let var = |name: &str| env.get(name).or_else(|| env.get(&name.to_lowercase()));
        let proxy = if is_loopback(&url) { None } else { var(&format!("{}_PROXY", url.scheme().to_uppercase())) };
        let builder = http::client(url.as_str(), proxy, var("NO_PROXY")).map_err(failed)?;
        let base = url.as_str().trim_end_matches('/');
        let base = match endpoint.kind {
            EndpointKind::Ollama => base.trim_end_matches("/v1").trim_end_matches("/api").to_owned(),
            EndpointKind::OpenaiCompatible if url.path() == "/" => format!("{base}/v1"),
            EndpointKind::OpenaiCompatible => base.to_owned(),
        };
        Ok(Self { endpoint, client: builder.connect_timeout(CONNECT_DEADLINE).build()?, key, base })
    }

    /// The configured model, or else one that the server has: the larger, the higher the tier.
    pub(super) async fn model(&self, tier: Tier) -> Result<String> {
        if let Some(model) = self.endpoint.tier_models.get(&tier) {
            return Ok(model.clone());
        }
        let (route, list, name) = match self.endpoint.kind {
            EndpointKind::Ollama => ("api/tags", "models", "name"),
            EndpointKind::OpenaiCompatible => ("models", "data", "id"),
        };
        let listing = self.send(self.client.get(format!("{}/{route}", self.base)).timeout(LISTING_DEADLINE)).await?;
        let listed = listing[list].as_array().into_iter().flatten();
        let mut models: Vec<_> = listed.filter_map(|it| Some((it["size"].as_u64(), it[name].as_str()?))).collect();
        // Ollama also lists models that run on its makers' servers.
        models.retain(|(_, name)| !name.contains("embed") && !name.ends_with("cloud"));
        models.sort_by_key(|(size, _)| *size);
        let tier_index = Tier::ALL.iter().position(|it| *it == tier).unwrap_or(0);
        let chosen = models.get(models.len().saturating_sub(1) * tier_index / 2).map(|(_, name)| (*name).to_owned());
        chosen
            .ok_or_else(|| Refusal::RoutingUnavailable.because("it has no model").next("load one, or set tier_models"))
    }

    pub(super) async fn complete(
        &self,
        model: &str,
        prompt: &str,
        effort: Option<&str>,
        cap: Option<u64>,
    ) -> Result<Completion> {
        let mut body = json!({ "model": model, "messages": [{ "role": "user", "content": prompt }], "stream": false });
        let reply = match self.endpoint.kind {
            EndpointKind::Ollama => {
                set_given(&mut body, "think", effort);
                set_given(&mut body["options"], "num_predict", cap);
                self.chat_with_ollama(body, prompt.len() as u64, cap.unwrap_or(USUAL_ANSWER_TOKENS)).await?
            }
            EndpointKind::OpenaiCompatible => {
                set_given(&mut body, "max_tokens", cap);
                set_given(&mut body, "reasoning_effort", effort);
                self.post("chat/completions", &body).await?
            }
        };
        let completion = read(&reply, model, prompt).ok_or_else(|| failed("its reply holds no message"))?;
        // Ollama's OpenAI route and its older releases cut a prompt to fit, which shows only in the count.
        let counted = completion.usage.input_tokens + completion.usage.cache_read_tokens;
        let may_cut = self.endpoint.kind == EndpointKind::Ollama || self.endpoint.scope == Reach::Local;
        if may_cut && !completion.usage.estimated && counted >= SMALLEST_DEFAULT_CONTEXT && counted.is_power_of_two() {
            return Err(too_long(format!("it cut the prompt to its context of {counted} tokens")));
        }
        Ok(completion)
    }

    /// Ollama's default context is small, and it drops what does not fit unless it is told not to.
    async fn chat_with_ollama(&self, mut body: Value, prompt_bytes: u64, answer_tokens: u64) -> Result<Value> {
        body["truncate"] = false.into();
        body["shift"] = false.into();
        let context_for = |tokens: u64| (tokens + answer_tokens.min(1 << 20)).next_power_of_two().max(SMALLEST_CONTEXT);
        // A context takes memory, so the first try is sized for prose and code, and only the second for any text.
        let mut sizes = vec![context_for(prompt_bytes / 3), context_for(prompt_bytes)];
        sizes.dedup();
        for size in sizes {
            body["options"]["num_ctx"] = size.into();
            match self.post("api/chat", &body).await {
                Err(error) if error.message.contains("exceeds the context length") => {}
                reply => return reply,
            }
        }
        Err(too_long(format!("the prompt of {prompt_bytes} bytes does not fit in the model's context")))
    }

    async fn post(&self, route: &str, body: &Value) -> Result<Value> {
        self.send(self.client.post(format!("{}/{route}", self.base)).json(body)).await
    }

    async fn send(&self, mut request: RequestBuilder) -> Result<Value> {
        if let Some(key) = self.key {
            request = request.bearer_auth(key);
        }
        let unreachable = |error: reqwest::Error| {
            let cause = std::iter::successors(Some(&error as &dyn std::error::Error), |it| it.source()).last();
            failed(format!("no answer from {}: {}", self.base, cause.map(ToString::to_string).unwrap_or_default()))
                .next("start the server, or correct its base_url")
        };
        let mut response = request.send().await.map_err(unreachable)?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(unreachable)? {
            body.extend(chunk);
            if body.len() > LARGEST_REPLY {
                return Err(failed(format!("its reply is over {} MiB", LARGEST_REPLY >> 20)));
            }
        }
        let body = String::from_utf8_lossy(&body);
        if !response.status().is_success() {
            let said = self.key.map_or(body.to_string(), |key| body.replace(key, crate::base::redact::MARK));
            return Err(failed(format!("HTTP {}: {}", response.status(), text::one_line(&said, 300))));
        }
        body.parse().map_err(|_| failed("its reply is not JSON"))
    }
}

/// Reads either server's reply. One that does not count tokens gets an estimate.
fn read(reply: &Value, model: &str, prompt: &str) -> Option<Completion> {
    const BYTES_PER_TOKEN: usize = 4;
    let choice = reply["choices"].get(0).unwrap_or(reply);
    let said = choice["message"]["content"].as_str()?;
    let thought = said.trim_start().strip_prefix("<think>").and_then(|rest| rest.split_once("</think>"));
    let counts = &reply["usage"];
    let input = counts["prompt_tokens"].as_u64().or(reply["prompt_eval_count"].as_u64());
    let output = counts["completion_tokens"].as_u64().or(reply["eval_count"].as_u64());
    let cached = counts["prompt_tokens_details"]["cached_tokens"].as_u64().unwrap_or(0);
    let guess = |text: &str| text.len().div_ceil(BYTES_PER_TOKEN) as u64;
    let usage = Usage {
        model: Some(model.to_owned()),
        input_tokens: input.unwrap_or(guess(prompt)).saturating_sub(cached),
        cache_read_tokens: cached,
        output_tokens: output.unwrap_or(guess(said)),
        estimated: input.is_none() || output.is_none(),
        ..Usage::default()
    };
    let text = thought.map_or(said, |(_, answer)| answer.trim_start()).to_owned();
    let is_cut_short = choice["finish_reason"] == "length" || reply["done_reason"] == "length";
    Some(Completion { text, usage, is_cut_short })
}

fn set_given(object: &mut Value, name: &str, value: Option<impl Into<Value>>) {
    if let Some(value) = value {
        object[name] = value.into();
    }
}

fn too_long(problem: String) -> Error {
    failed(problem).next("shorten the prompt, or use a model with a larger context")
}

fn failed(problem: impl Into<String>) -> Error {
    Refusal::ProviderFailed.because(problem)
}
