//! Executes `fs.read` and `fs.write`, and reads and saves files for other steps.

use std::path::Path;

use bytes::Bytes;

use crate::effects::{self, Call, FileReply, Payload, Reply, WriteMode};
use crate::engine::ExecutionError;
use crate::engine::block::StepFrame;
use crate::engine::step_errors::{ContentError, EngineError};
use crate::expr;
use crate::flow::plan::{FileContent, FileFormat, FileRead, FileWrite};
use crate::formats::{csv, yaml};
use crate::util::files::normalize_path;
use crate::util::value::{self, Value};

pub async fn execute_read(
    frame: &mut StepFrame<'_, '_>,
    read: &FileRead,
) -> Result<Value, ExecutionError> {
    let path = frame.evaluator().eval_string(&read.path)?;
    let call =
        effects::FileRead { path: path.clone(), raw: false, encoding: read.encoding.clone() };
    let Some(content) = perform_read(frame, call).await?.content else {
        return read.default.as_ref().map_or_else(
            || Err(build_not_found_error(frame, &path)),
            |node| frame.evaluator().eval_value(node),
        );
    };
    let format = read.format.unwrap_or_else(|| infer_format(&path));
    parse_content(content.bytes()?, format, read.delimiter)
        .map_err(|source| frame.build_error(EngineError::InvalidFileContent { path, source }))
}

fn infer_format(path: &str) -> FileFormat {
    let extension = Path::new(path).extension().unwrap_or_default().to_ascii_lowercase();
    match extension.to_str() {
        Some("json") => FileFormat::Json,
        Some("yaml" | "yml") => FileFormat::Yaml,
        Some("csv" | "tsv") => FileFormat::Csv,
        _ => FileFormat::Text,
    }
}

fn parse_content(
    bytes: Bytes,
    format: FileFormat,
    delimiter: Option<u8>,
) -> Result<Value, ContentError> {
    Ok(match format {
        FileFormat::Text => Value::utf8_str(bytes),
        FileFormat::Json => value::parse(&bytes)?,
        FileFormat::Yaml => yaml::parse_value(str::from_utf8(&bytes)?)?,
        FileFormat::Csv => csv::parse_csv(str::from_utf8(&bytes)?, delimiter)?,
    })
}

pub async fn read_upload(
    frame: &mut StepFrame<'_, '_>,
    path: String,
) -> Result<Payload, ExecutionError> {
    let file =
        perform_read(frame, effects::FileRead { path: path.clone(), raw: true, encoding: None })
            .await?;
    if let Some(name) = file.masked_secrets.first() {
        return Err(frame.build_error(EngineError::SecretInUpload { path, secret: name.clone() }));
    }
    file.content.ok_or_else(|| build_not_found_error(frame, &path))
}

async fn perform_read(
    frame: &mut StepFrame<'_, '_>,
    call: effects::FileRead,
) -> Result<FileReply, ExecutionError> {
    let path = normalize_path(Path::new(&call.path));
    let Reply::File(file) = frame.perform_call_with(Call::FileRead(call), false, &[]).await? else {
        return Err(frame.build_reply_mismatch_error());
    };
    if !file.masked_secrets.is_empty() {
        frame.run.redacted_files.borrow_mut().insert(path);
    }
    Ok(file)
}

fn build_not_found_error(frame: &StepFrame, path: &str) -> ExecutionError {
    let hint =
        "paths start at the project root; `default` gives fs.read a value for a missing file";
    frame
        .build_error(EngineError::FileNotFound { path: path.to_owned() })
        .with_hint(Some(hint.to_owned()))
}

pub async fn execute_write(
    frame: &mut StepFrame<'_, '_>,
    write: &FileWrite,
) -> Result<Value, ExecutionError> {
    let evaluator = frame.evaluator();
    let path = evaluator.eval_string(&write.path)?;
    let (bytes, append_mode) = match &write.content {
        FileContent::Text(node) => (evaluator.eval_string(node)?.into_bytes(), WriteMode::Append),
        FileContent::Json(node) => {
            // Appended values make a JSON Lines file.
            let format = if write.append { value::to_json } else { value::to_pretty_json };
            ((format(&evaluator.eval_value(node)?) + "\n").into_bytes(), WriteMode::Append)
        }
        FileContent::Csv(node) => {
            let csv = csv::serialize_csv(&evaluator.eval_value(node)?).map_err(|source| {
                evaluator.build_error(node.position, EngineError::InvalidCsvRow { source })
            })?;
            (csv, WriteMode::AppendCsv)
        }
    };
    let mode = if write.append { append_mode } else { WriteMode::Replace };
    let call = effects::FileWrite {
        path: path.clone(),
        mode,
        content: Payload::new(bytes),
        encoding: write.encoding.clone(),
    };
    Ok(match perform_write(frame, call, frame.step.policy.is_write).await? {
        Reply::Assumed {} => expr::get_assumed_output(),
        _ => value::new_object([("path", path.into())]),
    })
}

pub async fn save_file(
    frame: &mut StepFrame<'_, '_>,
    path: &str,
    content: Payload,
) -> Result<(), ExecutionError> {
    let call = effects::FileWrite {
        path: path.to_owned(),
        mode: WriteMode::Replace,
        content,
        encoding: None,
    };
    perform_write(frame, call, true).await.map(drop)
}

async fn perform_write(
    frame: &mut StepFrame<'_, '_>,
    call: effects::FileWrite,
    is_write: bool,
) -> Result<Reply, ExecutionError> {
    if call.mode == WriteMode::Replace
        && frame.run.redacted_files.borrow().contains(&normalize_path(Path::new(&call.path)))
    {
        return Err(frame.build_error(EngineError::OverwritesSecret { path: call.path }));
    }
    frame.perform_call_with(Call::FileWrite(call), is_write, &[]).await
}
