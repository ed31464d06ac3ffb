//! What a tool is, and how its answers and failures look on the wire.

use rmcp::model::{self, CallToolResult, ContentBlock, JsonObject, ToolAnnotations};
use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tommy_proto::{Error, Op, Result};

use super::{ToolCall, folder, schema};
use crate::threnody::ThrenodyFields;

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Group {
    Core,
    Memory,
    Routing,
    Swarm,
    Delegate,
    Learning,
    All,
}

pub enum Answer {
    Text(String),
    Json(Value),
}

impl Answer {
    pub fn json(reply: &impl Serialize) -> Result<Self> {
        Ok(Self::Json(serde_json::to_value(reply)?))
    }
}

/// The outer error means that the arguments do not fit the schema.
type Run = Box<dyn Fn(&ToolCall, Value) -> serde_json::Result<Result<Answer>> + Send + Sync>;

pub struct Tool {
    pub name: &'static str,
    pub description: &'static str,
    pub groups: &'static [Group],
    annotations: ToolAnnotations,
    fails_as_text: bool,
    schema: fn() -> JsonObject,
    run: Run,
}

impl Tool {
    /// The schema is `A`'s, with its fields' doc comments as descriptions.
    pub fn new<A: DeserializeOwned + JsonSchema + 'static>(
        name: &'static str,
        groups: &'static [Group],
        description: &'static str,
        run: fn(&ToolCall, A) -> Result<Answer>,
    ) -> Self {
        Self {
            name,
            description,
            groups,
            annotations: ToolAnnotations::new().destructive(false),
            fails_as_text: false,
            schema: schema::of::<A>,
            run: Box::new(move |call, args| Ok(run(call, serde_json::from_value(args)?))),
        }
    }

    /// A tool whose arguments and result are exactly an operation's.
    pub fn op<O: Op + JsonSchema>(name: &'static str, groups: &'static [Group], description: &'static str) -> Self {
        Self::new(name, groups, description, |call, op: O| Answer::json(&call.call(&op)?))
    }

    /// The same, for a result that Threnody gave under other names too.
    pub(crate) fn threnody_op<O: Op<Reply: ThrenodyFields> + JsonSchema>(
        name: &'static str,
        groups: &'static [Group],
        description: &'static str,
    ) -> Self {
        Self::new(name, groups, description, |call, op: O| call.call(&op)?.with_threnody_fields().map(Answer::Json))
    }

    pub fn read_only(self) -> Self {
        Self { annotations: ToolAnnotations::new().read_only(true), ..self }
    }

    /// It can delete or overwrite something, or start an agent that can.
    pub fn destructive(self) -> Self {
        Self { annotations: ToolAnnotations::new().destructive(true), ..self }
    }

    /// Calling it twice does what calling it once does.
    pub fn idempotent(self) -> Self {
        Self { annotations: self.annotations.idempotent(true), ..self }
    }

    pub(super) fn may_repeat(&self) -> bool {
        self.annotations.read_only_hint == Some(true) || self.annotations.idempotent_hint == Some(true)
    }

    /// For tommy-orchestrator's string tools, whose failures are a message and not an object.
    pub fn failing_as_text(self) -> Self {
        Self { fails_as_text: true, ..self }
    }

    pub fn input_schema(&self) -> JsonObject {
        let mut schema = (self.schema)();
        if self.is_tommys_own() {
            schema.insert("additionalProperties".into(), false.into());
        }
        schema
    }

    pub(super) fn listing(&self) -> model::Tool {
        model::Tool::new(self.name, self.description, self.input_schema()).with_annotations(self.annotations.clone())
    }

    pub(super) fn invoke(&self, call: &ToolCall, mut args: JsonObject) -> CallToolResult {
        let input_schema = self.input_schema();
        if !call.knows_folder {
            match folder::check_without_folder(&call.client, self.name, &input_schema, &args) {
                Ok(warning) => call.warnings.borrow_mut().extend(warning),
                Err(refusal) => return self.failure(refusal),
            }
        }
        let coerced = schema::coerce(&input_schema, &mut args);
        let ran = coerced.and_then(|()| (self.run)(call, args.into()).map_err(|why| why.to_string()));
        let mut result = match ran {
            Ok(Ok(answer)) => success(answer),
            Ok(Err(error)) => self.failure(error),
            Err(why) => {
                CallToolResult::error(vec![ContentBlock::text(format!("Bad arguments for {}: {why}", self.name))])
            }
        };
        add_warnings(&mut result, call.warnings.take());
        result
    }

    /// The other tools follow Threnody's conventions.
    fn is_tommys_own(&self) -> bool {
        self.name.starts_with("tommy_")
    }

    fn failure(&self, error: Error) -> CallToolResult {
        if self.fails_as_text {
            return success(Answer::Text(format!("error: {error}")));
        }
        let mut fields = JsonObject::new();
        let (name, explanation) = if self.is_tommys_own() { ("code", "error") } else { ("error", "details") };
        fields.insert(explanation.into(), error.message.into());
        fields.insert(name.into(), json!(error.code));
        fields.extend(error.next.map(|next| ("next".into(), next.into())));
        fields.extend(*error.details.unwrap_or_default());
        match self.is_tommys_own() {
            true => CallToolResult::structured(fields.into()),
            false => CallToolResult::structured_error(fields.into()),
        }
    }
}

/// Given structured content, Claude Code drops the text, so a warning goes in both.
fn add_warnings(result: &mut CallToolResult, mut warnings: Vec<String>) {
    warnings.dedup();
    for warning in warnings {
        result.content.push(ContentBlock::text(format!("warning: {warning}")));
        if let Some(Value::Object(fields)) = &mut result.structured_content
            && let Value::Array(listed) = fields.entry("warnings").or_insert_with(|| json!([]))
            && !listed.iter().any(|known| *known == warning)
        {
            listed.push(warning.into());
        }
    }
}

fn success(answer: Answer) -> CallToolResult {
    match answer {
        Answer::Json(object @ Value::Object(_)) => CallToolResult::structured(object),
        // Structured content has to be an object.
        Answer::Json(other) => CallToolResult::success(vec![ContentBlock::text(other.to_string())]),
        Answer::Text(text) => {
            let mut result = CallToolResult::success(vec![ContentBlock::text(text.clone())]);
            result.structured_content = Some(json!({ "result": text }));
            result
        }
    }
}
