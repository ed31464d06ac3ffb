//! Opens or resumes a session, and queues the requests that set its model, mode and instructions.

use serde_json::{Value, json};

use super::{Acp, Purpose, VERSION};
use crate::{
    base::agent::{Action, AgentEvent},
    harness::driver::{Actions, LenientJson},
};

impl Acp {
    pub(super) fn open_session(&mut self, agent: &Value, actions: &mut Vec<Action>) {
        if let Some(version) = agent["protocolVersion"].as_u64().filter(|&version| version != VERSION) {
            let reason = format!("the harness speaks version {version} of ACP, and Tommy only version {VERSION}");
            return self.outcome.give_up_because(reason, actions);
        }
        let servers: Vec<_> = self.spec.mcp_server.iter().collect();
        let mut params = json!({ "cwd": self.spec.dir.to_string_lossy(), "mcpServers": servers });
        let capabilities = &agent["agentCapabilities"];
        let method = match self.spec.resume {
            None => "session/new",
            Some(_) if capabilities["loadSession"] == true => "session/load",
            Some(_) if capabilities["sessionCapabilities"]["resume"].is_object() => "session/resume",
            Some(_) => {
                actions.notice("the harness cannot resume a session, so a new one goes on from the journal");
                self.spec.resume = None;
                let parts: Vec<_> = self.spec.instructions.take().into_iter().chain(self.extras.recap.take()).collect();
                self.spec.instructions = Some(parts.join("\n\n")).filter(|text| !text.is_empty());
                "session/new"
            }
        };
        match &self.spec.resume {
            Some(session) => params["sessionId"] = session.as_str().into(),
            None => self.meter.counted_cost = Some(0.0),
        }
        self.rpc.request(Purpose::OpenSession, method, params, actions);
    }

    pub(super) fn on_session(&mut self, opened: &Value, actions: &mut Vec<Action>) {
        self.session = opened["sessionId"].string().or(self.spec.resume.clone()).unwrap_or_default();
        actions.emit(AgentEvent::Identified { native_id: Some(self.session.clone()), transcript: None });
        let session = &self.session;
        let option_for = |category| opened["configOptions"].items().iter().find(|it| it["category"] == category);
        let set_option = |option: &Value, value: &str| {
            ("session/set_config_option", json!({ "sessionId": session, "configId": option["id"], "value": value }))
        };
        let selector = option_for("model");
        let current = selector.map_or(&opened["models"]["currentModelId"], |option| &option["currentValue"]);
        self.meter.model = self.spec.model.clone().or(current.string());
        if let Some(model) = self.spec.model.as_ref().filter(|model| current != *model) {
            let (method, params) = match selector {
                Some(option) => set_option(option, model),
                None => ("session/set_model", json!({ "sessionId": session, "modelId": model })),
            };
            self.setup.push_back((Purpose::Choose("the model"), method, params));
        }
        if let Some(mode) = self.spec.mode.as_ref().filter(|mode| opened["modes"]["currentModeId"] != **mode) {
            let (method, params) = match option_for("mode") {
                Some(option) if opened["modes"].is_null() => set_option(option, mode),
                _ => ("session/set_mode", json!({ "sessionId": session, "modeId": mode })),
            };
            self.setup.push_back((Purpose::Choose("the permission mode"), method, params));
        }
        if self.spec.options.goose_extensions
            && let Some(text) = self.spec.instructions.take()
        {
            let params = json!({ "sessionId": session, "mode": "append", "key": "tommy", "text": text });
            self.setup.push_back((Purpose::Instruct(text), "_goose/unstable/session/system-prompt/set", params));
        }
        self.advance(actions);
    }
}
