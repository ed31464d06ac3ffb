//! Utility delegation and write safety. Each test names its own server, and none looks at the usual ports.

mod backends;
mod server;
mod writes;

use server::Server;

use crate::support::{Mcp, Sandbox};

impl Sandbox {
    /// Turns delegation on. `providers` is further YAML under that key, indented by two spaces.
    pub fn delegating(self, providers: &str) -> Self {
        self.write(
            self.paths().config_yaml(),
            format!("providers:\n  delegation_utilities_enabled: true\n{providers}\n"),
        );
        self
    }

    fn with_endpoint(server: &Server, more: &str) -> Self {
        let endpoint =
            format!("{{name: box, kind: openai-compatible, base_url: '{}', tier_models: {{low: small}}}}", server.url);
        Self::new().delegating(&format!("  endpoint_providers: [{endpoint}]\n{more}"))
    }

    fn mcp_as(&self, host: &str) -> Mcp {
        Mcp::connect(&mut self.mcp_command(&[]), host, serde_json::json!({}))
    }
}
