//! The MCP protocol, through rmcp.

use std::{
    path::PathBuf,
    sync::{Arc, Mutex, PoisonError},
};

use rmcp::{
    ErrorData, RoleServer, ServerHandler, ServiceExt,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, ElicitRequestParams,
        GetPromptRequestParams, GetPromptResponse, Implementation, InputRequest, InputRequiredResult,
        ListPromptsResult, ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig,
    },
    service::{RequestContext, ServerInitializeError},
};
use tommy_proto::{RELEASE, Result, Via};

use super::{
    Group, Tool, ToolCall,
    call::Elicitation,
    folder::{self, Folder, Roots},
    lean,
    progress::Progress,
    prompts, tools,
};
use crate::connection::Client;

const INSTRUCTIONS: &str = "Tommy keeps this project's memory between sessions and runs other coding agents. \
    Call tommy_recall before work that may have a history, and tommy_remember when something is decided.";
const QUESTION_KEY: &str = "confirm";

pub(super) fn serve(client: Client, groups: Vec<Group>, lists_lean: bool) -> Result<()> {
    let active_project = Arc::new(Mutex::new(client.caller.project.clone()));
    let connection = format!("{}-{}", std::process::id(), jiff::Timestamp::now().as_millisecond());
    let tools = Arc::new(tools::all());
    let server = Server { client, connection, groups, lists_lean, tools, active_project, roots: Roots::default() };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
    let served = runtime.block_on(async {
        match server.serve(rmcp::transport::stdio()).await {
            Ok(running) => running.waiting().await.map(drop).map_err(Into::into),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(error) => Err(error.into()),
        }
    });
    // Calls that still wait on the daemon have nobody to answer.
    runtime.shutdown_background();
    served
}

struct Server {
    client: Client,
    connection: String,
    groups: Vec<Group>,
    lists_lean: bool,
    tools: Arc<Vec<Tool>>,
    active_project: Arc<Mutex<Option<String>>>,
    roots: Roots,
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_prompts().enable_tools().build())
            .with_server_info(Implementation::new("tommy", RELEASE))
            .with_instructions(if self.groups.is_empty() { lean::INSTRUCTIONS } else { INSTRUCTIONS })
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.tools.iter().filter_map(|tool| self.listing(tool)).collect()))
    }

    async fn list_prompts(
        &self,
        _: Option<PaginatedRequestParams>,
        request: RequestContext<RoleServer>,
    ) -> Result<ListPromptsResult, ErrorData> {
        let host = request.client_info().map(|host| host.name).unwrap_or_default();
        Ok(ListPromptsResult::with_all_items(prompts::listed_for(&host)))
    }

    async fn get_prompt(
        &self,
        params: GetPromptRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<GetPromptResponse, ErrorData> {
        prompts::expand(&params).map(Into::into)
    }

    async fn call_tool(
        &self,
        params: CallToolRequestParams,
        request: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let Some(index) = self.tools.iter().position(|tool| tool.name == params.name) else {
            return Ok(CallToolResult::error(vec![ContentBlock::text(format!("Unknown tool: {}", params.name))]).into());
        };
        let folder = match folder::of_call(&self.roots, &self.client, &params, &request).await {
            Folder::Known(folder) => Some(folder),
            Folder::Unknown => None,
            Folder::AskFirst(question) => return Ok((*question).into()),
        };
        let cancelled = request.ct.clone();
        let tools = Arc::clone(&self.tools);
        let call = self.begin(&self.tools[index], &params, folder, request);
        let heartbeat = tokio::spawn(call.progress.clone().keep_alive());
        let respond = move || {
            let result = tools[index].invoke(&call, params.arguments.unwrap_or_default());
            let Elicitation::Wanted(form) = call.elicitation.into_inner() else { return result.into() };
            let question = match &form.params {
                ElicitRequestParams::FormElicitationParams { message, .. } => Some(message.clone()),
                _ => None,
            };
            let requests = [(QUESTION_KEY.to_owned(), InputRequest::Elicitation(*form))];
            InputRequiredResult::new(Some(requests.into()), question).into()
        };
        let responding = tokio::task::spawn_blocking(respond);
        let response = cancelled.run_until_cancelled(responding).await;
        heartbeat.abort();
        let response = response.ok_or_else(|| ErrorData::invalid_request("the host cancelled the call", None))?;
        response.map_err(|bug| ErrorData::internal_error(bug.to_string(), None))
    }
}

impl Server {
    fn listing(&self, tool: &Tool) -> Option<rmcp::model::Tool> {
        if self.groups.iter().any(|group| *group == Group::All || tool.groups.contains(group)) {
            Some(tool.listing())
        } else if self.lists_lean {
            lean::listing(tool)
        } else {
            None
        }
    }

    fn begin(
        &self,
        tool: &Tool,
        params: &CallToolRequestParams,
        folder: Option<PathBuf>,
        request: RequestContext<RoleServer>,
    ) -> ToolCall {
        let mut client = self.client.clone();
        let knows_folder = folder.is_some();
        if let Some(folder) = folder {
            client.caller.cwd = folder.into();
        }
        let host = request.client_info().map(|host| host.name).unwrap_or_default();
        client.caller.via = Via::Mcp { connection: self.connection.clone(), host };
        client.caller.project = self.active_project.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let answer = params.input_responses.as_ref().and_then(|responses| responses.get(QUESTION_KEY));
        let elicitation = match (params.request_state.clone(), answer.cloned().map(serde_json::from_value)) {
            (Some(question), Some(Ok(answer))) => Elicitation::Answered { question, answer },
            _ => Elicitation::Unasked,
        };
        ToolCall {
            client,
            progress: Progress::new(&request, tool.name),
            request,
            knows_folder,
            may_repeat: tool.may_repeat(),
            active_project: Arc::clone(&self.active_project),
            warnings: Default::default(),
            elicitation: elicitation.into(),
        }
    }
}
