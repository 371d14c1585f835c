//! Lowers the `extract`, `fs.read`, `fs.write`, `sleep`, `random` and `ai` steps.

use std::fmt::Display;

use super::values::TemplateContext;
use super::{LoweringContext, Yaml};
use crate::flow::diagnostics::FlowError;
use crate::flow::plan::{
    AiStep, ExtractField, FileContent, FileFormat, FileRead, FileWrite, NodeKind, ResponseSchema,
    StepOperation, ValueNode,
};
use crate::formats::html::{MarkupFormat, check_selector};
use crate::util::text::Charset;
use crate::util::value::{self, Value, ValueExt};

impl LoweringContext<'_, '_> {
    pub(super) fn lower_extract(&mut self, arguments: &Yaml) -> Option<StepOperation> {
        let fields = self.lower_fields(arguments, true, false);
        let format = arguments.get_str("as").map(|format| match format {
            "xml" => MarkupFormat::Xml,
            _ => MarkupFormat::Html,
        });
        Some(StepOperation::Extract {
            from: self.lower_expression(arguments.get("from")?),
            format,
            fields,
        })
    }

    fn lower_fields(
        &mut self,
        parent: &Yaml,
        is_top_level: bool,
        inherits_hidden: bool,
    ) -> Vec<ExtractField> {
        let lower_field = |(name, yaml): &(Yaml, Yaml)| {
            let css = yaml.get_main_argument("css").map(|css| self.lower_selector(css));
            if css.is_none() && is_top_level && yaml.entries().is_some() {
                let error =
                    FlowError::new(format!("field `{}` requires `css`", name.scalar_text()));
                self.report_error(name, error.with_help("only a nested field can omit it"));
            }
            let include_hidden = yaml.get_bool("hidden").unwrap_or(inherits_hidden);
            ExtractField {
                name: name.scalar_text().to_owned(),
                position: yaml.position(),
                css,
                attr: yaml.get_str("attr").map(str::to_owned),
                matches_all: yaml.get_bool("all").unwrap_or(false),
                is_optional: yaml.get_bool("optional").unwrap_or(false),
                include_hidden,
                fields: self.lower_fields(yaml, false, include_hidden),
            }
        };
        parent.get_entries("fields").iter().map(lower_field).collect()
    }

    fn lower_selector(&mut self, css: &Yaml) -> ValueNode {
        let node = self.lower_template(css, TemplateContext::default().with_code_syntax());
        if node.as_constant().is_some() && !css.is_null() {
            _ = check_selector(css.scalar_text())
                .map_err(|error| self.report_error(css, FlowError::new(error.to_string())));
        }
        node
    }

    pub(super) fn lower_file_read(
        &mut self,
        arguments: &Yaml,
        context: TemplateContext,
    ) -> Option<StepOperation> {
        let format = arguments.get_str("as").map(|format| match format {
            "json" => FileFormat::Json,
            "yaml" => FileFormat::Yaml,
            "csv" => FileFormat::Csv,
            _ => FileFormat::Text,
        });
        let delimiter =
            arguments.get("delimiter").and_then(|yaml| self.parse_delimiter(yaml, format));
        let encoding = self.parse_encoding(arguments);
        let default = self.lower_argument(arguments, "default", context);
        let path = self.lower_template(arguments.get_main_argument("path")?, context);
        Some(StepOperation::FileRead(FileRead { path, format, delimiter, encoding, default }))
    }

    fn parse_delimiter(&mut self, yaml: &Yaml, format: Option<FileFormat>) -> Option<u8> {
        let error = match yaml.as_scalar().filter(|_| !yaml.is_null())?.as_bytes() {
            _ if format.is_some_and(|format| format != FileFormat::Csv) => {
                FlowError::new("`delimiter` requires `as: csv`")
            }
            b"tab" | b"\\t" => return Some(b'\t'),
            [byte] if !b"\"\r\n".contains(byte) => return Some(*byte),
            _ => FlowError::new("a delimiter is one ASCII character, such as \";\" or \"\\t\""),
        };
        self.report_error(yaml, error);
        None
    }

    pub(super) fn lower_file_write(
        &mut self,
        arguments: &Yaml,
        context: TemplateContext,
    ) -> Option<StepOperation> {
        let append = arguments.get_bool("append").unwrap_or(false);
        if let Some((key, _)) = arguments.get_entry("append").filter(|_| append) {
            self.record_append(key, "appending");
        }
        self.check_quoted_json(arguments);
        let path = self.lower_argument(arguments, "path", context);
        let content = (self.lower_argument(arguments, "text", context).map(FileContent::Text))
            .or_else(|| self.lower_argument(arguments, "json", context).map(FileContent::Json))
            .or_else(|| self.lower_argument(arguments, "csv", context).map(FileContent::Csv));
        let encoding = self.parse_encoding(arguments);
        Some(StepOperation::FileWrite(FileWrite {
            path: path?,
            content: content?,
            append,
            encoding,
        }))
    }

    fn parse_encoding(&mut self, arguments: &Yaml) -> Option<Charset> {
        let (yaml, label) = (arguments.get("encoding")?, arguments.get_str("encoding")?);
        let help = "write a label such as `utf-8`, `utf-16le`, `windows-1252` or `shift_jis`";
        Charset::try_from(label.to_owned())
            .map_err(|error| {
                self.report_error(yaml, FlowError::new(error.to_string()).with_help(help))
            })
            .ok()
    }

    /// Records an append, and rejects it under `parallel`, where row order is nondeterministic.
    pub(super) fn record_append(&mut self, node: &Yaml, subject: &str) {
        self.summary.has_append = true;
        if self.scope.is_in_parallel_loop() {
            let error = FlowError::new(format!("{subject} to a file cannot run under `parallel`"))
                .with_help(
                    "return the rows as the loop's `output`, and write them in one step after it",
                );
            self.report_error(node, error);
        }
    }

    pub(super) fn lower_sleep(&mut self, duration: &Yaml) -> StepOperation {
        let mut node = self.lower_template(duration, TemplateContext::default());
        if node.as_constant().is_some() {
            self.lower_duration(duration);
            node.kind = NodeKind::Constant(value::new_string(duration.scalar_text()));
        }
        StepOperation::Sleep(node)
    }

    pub(super) fn lower_random(
        &mut self,
        arguments: &Yaml,
        context: TemplateContext,
    ) -> Option<StepOperation> {
        if arguments.as_scalar().is_some() {
            return Some(StepOperation::RandomUuid);
        }
        let range = arguments.get("int")?;
        let [low, high] = range.items()? else {
            self.report_error(range, FlowError::new("`int` takes two numbers: `[LOW, HIGH]`"));
            return None;
        };
        let [low, high] = [low, high].map(|bound| self.lower_integer(bound, i64::MIN, context));
        let bounds = [&low, &high].map(|bound| bound.as_constant().and_then(Value::to_i64));
        if matches!(bounds, [Some(low), Some(high)] if low > high) {
            self.report_error(
                range,
                FlowError::new("the lower bound of `int` is greater than its upper bound"),
            );
        }
        Some(StepOperation::RandomInt { low, high })
    }

    pub(super) fn lower_ai(
        &mut self,
        arguments: &Yaml,
        context: TemplateContext,
    ) -> Option<StepOperation> {
        let schema =
            arguments.get("schema").and_then(|schema| self.compile_response_schema(schema));
        let model = self.lower_argument(arguments, "model", context);
        let prompt = self.lower_template(arguments.get_main_argument("prompt")?, context);
        Some(StepOperation::Ai(AiStep { prompt, schema, model }))
    }

    fn compile_response_schema(&mut self, schema: &Yaml) -> Option<Box<ResponseSchema>> {
        schema.entries()?;
        let build_error =
            |reason: &dyn Display| FlowError::new(format!("invalid JSON Schema: {reason}"));
        let compiled = serde_json::from_str(&value::to_json(&schema.to_value()))
            .map_err(|error| build_error(&error))
            .and_then(|json| {
                let built = jsonschema::options().should_validate_formats(true).build(&json);
                let validator = built.map_err(|error| match error.kind() {
                    jsonschema::error::ValidationErrorKind::Referencing(_) => build_error(
                        &"a `$ref` must point inside this schema, as `#/$defs/NAME` does",
                    ),
                    _ => build_error(&error),
                })?;
                Ok(Box::new(ResponseSchema { json, validator }))
            });
        compiled.map_err(|error| self.report_error(schema, error)).ok()
    }
}
