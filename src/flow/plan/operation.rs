//! The compiled arguments of each step kind, and the queries that depend on the kind.

use super::{
    AiStep, Block, ExtractField, FileContent, FileRead, FileWrite, Flow, ForEach, HttpBody,
    HttpStep, Repeat, ToolCall, ValueNode,
};
use crate::effects::Action;
use crate::formats::html::MarkupFormat;

#[derive(Debug)]
pub enum StepOperation {
    Transform(ValueNode),
    Assert {
        condition: ValueNode,
        message: Option<ValueNode>,
    },
    Extract {
        from: ValueNode,
        /// Detected from the markup if `None`.
        format: Option<MarkupFormat>,
        fields: Vec<ExtractField>,
    },
    Http(Box<HttpStep>),
    Browser {
        actions: Vec<Action<ValueNode>>,
        /// The page's error statuses that do not fail the step.
        allowed_statuses: Vec<u16>,
    },
    FileRead(FileRead),
    FileWrite(FileWrite),
    Now {
        zone: Option<ValueNode>,
    },
    /// Evaluates to a string for [`crate::flow::parse_duration`].
    Sleep(ValueNode),
    RandomUuid,
    RandomInt {
        low: ValueNode,
        high: ValueNode,
    },
    Ai(AiStep),
    Tool(ToolCall),
    ForEach(ForEach),
    Repeat(Repeat),
}

/// The steps that a step contains.
#[derive(Clone, Copy)]
pub enum NestedBlock<'p> {
    /// In the same file as the step.
    Loop(&'p Block),
    Tool(&'p Flow),
}

impl<'p> NestedBlock<'p> {
    pub fn block(self) -> &'p Block {
        match self {
            Self::Loop(body) => body,
            Self::Tool(tool) => &tool.body,
        }
    }
}

impl StepOperation {
    pub fn nested_block(&self) -> Option<NestedBlock<'_>> {
        match self {
            Self::ForEach(ForEach { body, .. }) | Self::Repeat(Repeat { body, .. }) => {
                Some(NestedBlock::Loop(body))
            }
            Self::Tool(call) => Some(NestedBlock::Tool(&call.tool)),
            Self::Transform(_)
            | Self::Assert { .. }
            | Self::Extract { .. }
            | Self::Http(_)
            | Self::Browser { .. }
            | Self::FileRead(_)
            | Self::FileWrite(_)
            | Self::Now { .. }
            | Self::Sleep(_)
            | Self::RandomUuid
            | Self::RandomInt { .. }
            | Self::Ai(_) => None,
        }
    }

    pub fn loop_body(&self) -> Option<&Block> {
        match self.nested_block()? {
            NestedBlock::Loop(body) => Some(body),
            NestedBlock::Tool(_) => None,
        }
    }

    pub fn called_tool(&self) -> Option<&Flow> {
        match self.nested_block()? {
            NestedBlock::Tool(tool) => Some(tool),
            NestedBlock::Loop(_) => None,
        }
    }

    /// Returns the argument that produces the request field at the path `field`, and the path of
    /// that argument.
    pub fn find_request_argument(&self, field: &str) -> Option<(&'static str, &ValueNode)> {
        let (root, node) = match self {
            Self::Http(http) if field == "$.url" => ("$.url", &http.url),
            Self::Http(http) if field.starts_with("$.headers") => {
                ("$.headers", http.headers.as_ref()?)
            }
            Self::Http(http) => match http.body.as_ref()? {
                HttpBody::Json(node) => ("$.json", node),
                HttpBody::Form(node) => ("$.form", node),
                HttpBody::Text(node) => ("$.text", node),
                HttpBody::File(node) => ("$.file", node),
                HttpBody::Multipart(_) => return None,
            },
            Self::FileWrite(write) => {
                let (FileContent::Text(node) | FileContent::Json(node) | FileContent::Csv(node)) =
                    &write.content;
                ("$.content", node)
            }
            Self::Transform(_)
            | Self::Assert { .. }
            | Self::Extract { .. }
            | Self::Browser { .. }
            | Self::FileRead(_)
            | Self::Now { .. }
            | Self::Sleep(_)
            | Self::RandomUuid
            | Self::RandomInt { .. }
            | Self::Ai(_)
            | Self::Tool(_)
            | Self::ForEach(_)
            | Self::Repeat(_) => return None,
        };
        field.starts_with(root).then_some((root, node))
    }

    /// Returns the part of the step's source that defines its output, if the flow computes it.
    pub fn output_source(&self) -> Option<OutputSource<'_>> {
        match self {
            Self::Transform(node) => Some(OutputSource::Expression(node)),
            Self::Extract { fields, .. } => Some(OutputSource::Fields(fields)),
            Self::ForEach(ForEach { body, .. }) | Self::Repeat(Repeat { body, .. }) => {
                body.output.as_ref().map(OutputSource::LoopOutput)
            }
            Self::Assert { .. }
            | Self::Http(_)
            | Self::Browser { .. }
            | Self::FileRead(_)
            | Self::FileWrite(_)
            | Self::Now { .. }
            | Self::Sleep(_)
            | Self::RandomUuid
            | Self::RandomInt { .. }
            | Self::Ai(_)
            | Self::Tool(_) => None,
        }
    }
}

/// The part of a step's source that defines its output.
pub enum OutputSource<'p> {
    Expression(&'p ValueNode),
    Fields(&'p [ExtractField]),
    /// Gives one item of the step's output.
    LoopOutput(&'p ValueNode),
}
