//! The compiled form of a flow, with all names resolved and all expressions compiled.

mod operation;

use std::sync::Arc;
use std::time::Duration;

pub use operation::{NestedBlock, OutputSource, StepOperation};
use serde::{Deserialize, Serialize};
use strum::{EnumString, IntoStaticStr, VariantNames};

use super::StepKind;
use crate::effects::{Auth, Capture, SigningOptions};
use crate::expr::{Expr, TemplatePart};
use crate::util::text::Charset;
use crate::util::value::Value;

/// A flow, with every file that it was compiled from.
#[derive(Debug)]
pub struct Plan {
    pub flow: Flow,
    /// The flow's file, then each Tool's file once, in order of first use.
    pub sources: Vec<Arc<SourceFile>>,
}

/// A source file in the form that journals embed.
#[derive(Debug)]
pub struct SourceFile {
    /// Relative to the project root, with `/` as the separator.
    pub path: String,
    /// For a Tool, its identity among the plan's sources: `NAME@VERSION` or `PACK/NAME@VERSION`.
    pub tool: Option<String>,
    /// Decoded, with LF line endings.
    pub text: String,
}

/// A 1-based line and column in the source file of a flow or Tool.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    pub line: u32,
    pub column: u32,
}

/// A flow or a Tool.
#[derive(Debug)]
pub struct Flow {
    pub name: String,
    pub source: Arc<SourceFile>,
    pub inputs: Vec<Input>,
    pub secrets: Vec<SecretDeclaration>,
    pub body: Block,
}

#[derive(Debug)]
pub struct Input {
    pub name: String,
    pub kind: InputType,
    pub default: Option<Value>,
    /// The values of `enum`; empty if any value is allowed.
    pub choices: Vec<Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr, VariantNames)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum InputType {
    String,
    Number,
    Integer,
    Boolean,
    Array,
    Object,
}

#[derive(Clone, Debug)]
pub struct SecretDeclaration {
    pub name: String,
    pub env: Option<String>,
    pub file: Option<String>,
    pub hosts: Option<Vec<String>>,
    pub position: Position,
}

/// A sequence of steps. Without an `output`, the block's output is that of its last step.
#[derive(Debug)]
pub struct Block {
    pub steps: Vec<Step>,
    pub output: Option<ValueNode>,
}

impl Block {
    /// Whether `predicate` is true for any step, including those inside loops and Tools.
    pub fn has_step(&self, predicate: &dyn Fn(&Step) -> bool) -> bool {
        self.steps.iter().any(|step| match step.operation.nested_block() {
            Some(nested) => nested.block().has_step(predicate),
            None => predicate(step),
        })
    }
}

#[derive(Debug)]
pub struct Step {
    /// Unique among the steps that are in scope with it.
    pub id: String,
    pub position: Position,
    pub when: Option<ValueNode>,
    pub continue_on_error: bool,
    /// The steps that this step's own expressions reference; `None` if one uses all of `steps`.
    pub referenced_steps: Option<Vec<String>>,
    pub policy: CallPolicy,
    pub kind: StepKind,
    pub operation: StepOperation,
}

/// The options that control a step's call.
#[derive(Debug, Default)]
pub struct CallPolicy {
    /// Set by `mode`, or else by the step kind.
    pub is_write: bool,
    pub is_idempotent: bool,
    pub is_login: bool,
    pub is_logout: bool,
    pub timeout: Option<Duration>,
    pub retry: Option<RetryPolicy>,
    /// The captured secrets. Their names have the same scope as step ids.
    pub captures: Vec<Capture>,
}

#[derive(Clone, Copy, Debug)]
pub struct RetryPolicy {
    /// Includes the first attempt.
    pub attempts: u32,
    /// The delay before the first retry; it doubles for each later retry.
    pub backoff: Duration,
}

/// A value that a step evaluates, and its source position.
#[derive(Debug)]
pub struct ValueNode {
    pub position: Position,
    pub kind: NodeKind,
}

#[derive(Debug)]
pub enum NodeKind {
    /// A YAML scalar that contains no expression.
    Constant(Value),
    /// A bare expression, or a template that consists of exactly one `${{ }}`.
    Expr(Expr),
    /// Text that contains expressions or a secret reference.
    Template(Vec<TemplatePart>),
    List(Vec<ValueNode>),
    Map(Vec<(String, ValueNode)>),
}

#[derive(Debug)]
pub struct ExtractField {
    pub name: String,
    pub position: Position,
    /// `None` selects the element that the enclosing field matched.
    pub css: Option<ValueNode>,
    pub attr: Option<String>,
    pub matches_all: bool,
    pub is_optional: bool,
    /// Set by `hidden: true` on this field or an enclosing field.
    pub include_hidden: bool,
    pub fields: Vec<ExtractField>,
}

#[derive(Debug)]
pub struct HttpStep {
    /// Uppercase.
    pub method: String,
    pub url: ValueNode,
    /// Evaluates to an object. An array value repeats the parameter.
    pub query: Option<ValueNode>,
    /// Evaluates to an object.
    pub headers: Option<ValueNode>,
    pub body: Option<HttpBody>,
    pub auth: Option<Auth<ValueNode>>,
    pub sign: Option<SigningOptions<ValueNode>>,
    /// Statuses of 400 or more that are not failures.
    pub allowed_statuses: Vec<u16>,
    pub save_path: Option<ValueNode>,
    pub uses_browser_cookies: bool,
}

#[derive(Debug)]
pub enum HttpBody {
    Json(ValueNode),
    /// Evaluates to an object. An array value repeats the field.
    Form(ValueNode),
    Text(ValueNode),
    /// Evaluates to the file's path.
    File(ValueNode),
    Multipart(Vec<(String, MultipartField)>),
}

#[derive(Debug)]
pub enum MultipartField {
    Text(ValueNode),
    /// Written `{file, filename, content_type}`.
    File {
        path: ValueNode,
        filename: Option<ValueNode>,
        content_type: Option<ValueNode>,
    },
}

#[derive(Debug)]
pub struct FileRead {
    pub path: ValueNode,
    /// If `None`, inferred from the extension of `path`, with text as the fallback.
    pub format: Option<FileFormat>,
    pub delimiter: Option<u8>,
    pub encoding: Option<Charset>,
    pub default: Option<ValueNode>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileFormat {
    Text,
    Json,
    Yaml,
    Csv,
}

#[derive(Debug)]
pub struct FileWrite {
    pub path: ValueNode,
    pub content: FileContent,
    pub append: bool,
    pub encoding: Option<Charset>,
}

#[derive(Debug)]
pub enum FileContent {
    Text(ValueNode),
    Json(ValueNode),
    /// Evaluates to an object or an array of objects.
    Csv(ValueNode),
}

#[derive(Debug)]
pub struct AiStep {
    pub prompt: ValueNode,
    pub schema: Option<Box<ResponseSchema>>,
    pub model: Option<ValueNode>,
}

#[derive(Debug)]
pub struct ResponseSchema {
    pub json: serde_json::Value,
    pub validator: jsonschema::Validator,
}

#[derive(Debug)]
pub struct ToolCall {
    pub tool: Arc<Flow>,
    /// The values that `with` passes to the Tool's inputs.
    pub inputs: Vec<(String, ValueNode)>,
    /// The secrets that `with` passes, as pairs of the Tool's secret name and the caller's.
    pub secrets: Vec<(String, String)>,
}

#[derive(Debug)]
pub struct ForEach {
    pub over: ValueNode,
    pub body: Block,
    /// Evaluates to an integer; 1 if `None`.
    pub parallel: Option<ValueNode>,
    /// Whether `as` names the item.
    pub has_alias: bool,
    /// Evaluates to an integer; 0 if `None`.
    pub max_failures: Option<ValueNode>,
}

#[derive(Debug)]
pub struct Repeat {
    pub body: Block,
    /// Evaluated with the round's steps in scope, and with the same `previous` as those steps.
    pub until: Option<ValueNode>,
    /// Evaluates to an integer.
    pub max_rounds: ValueNode,
    pub stop_on_max: bool,
}
