//! Executes the `http` step: builds the request and converts the response to the step's output.

use std::collections::BTreeMap;
use std::path::Path;

use super::files;
use crate::effects::{
    Auth, Call, HttpCall, MultipartPart, Reply, RequestBody, SecretTemplate, SecretTemplateBuilder,
    SigningOptions, Syntax,
};
use crate::engine::block::StepFrame;
use crate::engine::evaluate::Evaluator;
use crate::engine::write_url::check_write_url;
use crate::engine::{ExecutionError, views};
use crate::expr;
use crate::flow::plan::{HttpBody, HttpStep, MultipartField, ValueNode};
use crate::formats::http::is_redirect;
use crate::util::value::Value;

pub async fn execute(
    frame: &mut StepFrame<'_, '_>,
    http: &HttpStep,
) -> Result<Value, ExecutionError> {
    let save_path =
        http.save_path.as_ref().map(|path| frame.evaluator().eval_string(path)).transpose()?;
    let call = build_call(frame, http).await?;
    let captures = call.capture.clone();
    let reply = frame
        .perform_call_with(
            Call::Http(Box::new(call)),
            frame.step.policy.is_write,
            &http.allowed_statuses,
        )
        .await?;
    frame.bind_captures(captures);
    let reply = match reply {
        Reply::Http(reply) => reply,
        Reply::Assumed {} => return Ok(expr::get_assumed_output()),
        _ => return Err(frame.build_reply_mismatch_error()),
    };
    let body = match save_path {
        // A 304 has no body, and saving it would truncate the file. Version 0.1.0 did save it.
        Some(_) if reply.status == 304 && !reply.is_format_1() => Value::Null,
        Some(path) => {
            files::save_file(frame, &path, reply.body.clone()).await?;
            views::describe_saved_file(&path, &reply.body)
        }
        None => {
            frame.is_output_derived = true;
            views::convert_body(&reply).map_err(|error| frame.convert_view_error(error))?
        }
    };
    Ok(views::build_http_output(&reply, body))
}

async fn build_call(
    frame: &mut StepFrame<'_, '_>,
    http: &HttpStep,
) -> Result<HttpCall, ExecutionError> {
    let evaluator = frame.evaluator().with_forbidden_masks(&frame.masks);
    let eval_pairs = |node: &Option<ValueNode>, key| {
        node.as_ref().map_or(Ok(Vec::new()), |node| evaluator.eval_pairs(node, key))
    };
    let eval_text = |node| evaluator.eval_template(node, Syntax::Plain);
    let url = evaluator.eval_url(&http.url)?.finish_with_query(&eval_pairs(&http.query, "query")?);
    if frame.step.policy.is_write {
        check_write_url(&evaluator, &frame.scope.flow.inputs, http)?;
    }
    let headers = merge_headers(eval_pairs(&http.headers, "headers")?);
    let auth = match &http.auth {
        Some(Auth::Basic { user, password }) => {
            Some(Auth::Basic { user: eval_text(user)?, password: eval_text(password)? })
        }
        Some(Auth::Bearer(token)) => Some(Auth::Bearer(eval_text(token)?)),
        None => None,
    };
    let sign = match &http.sign {
        Some(SigningOptions { key, header, prefix, encoding }) => Some(SigningOptions {
            key: eval_text(key)?,
            header: header.clone(),
            prefix: prefix.clone(),
            encoding: *encoding,
        }),
        None => None,
    };
    let body = match &http.body {
        Some(HttpBody::Json(node)) => Some(RequestBody::Json(evaluator.eval_json(node)?)),
        Some(HttpBody::Form(node)) => Some(RequestBody::Form(evaluator.eval_pairs(node, "form")?)),
        Some(HttpBody::Text(node)) => Some(RequestBody::Text(
            evaluator
                .eval_body(node, headers.get("content-type").map(SecretTemplate::as_encoded))?,
        )),
        Some(HttpBody::File(path)) => {
            let path = evaluator.eval_string(path)?;
            let filename = get_filename(&path);
            Some(RequestBody::File { filename, content: files::read_upload(frame, path).await? })
        }
        Some(HttpBody::Multipart(fields)) => {
            Some(build_multipart_body(frame, &evaluator, fields).await?)
        }
        None => None,
    };
    Ok(HttpCall {
        method: http.method.to_owned(),
        url,
        headers,
        body,
        auth,
        sign,
        browser_cookies: http.uses_browser_cookies,
        download: http.save_path.is_some(),
        capture: frame.qualify_captures(),
        accepted_redirects: (300..400)
            .filter(|status| is_redirect(*status) && http.allowed_statuses.contains(status))
            .collect(),
    })
}

fn get_filename(path: &str) -> String {
    Path::new(path).file_name().unwrap_or_default().display().to_string()
}

fn merge_headers(pairs: Vec<(String, SecretTemplate)>) -> BTreeMap<String, SecretTemplate> {
    let mut headers = BTreeMap::<String, SecretTemplateBuilder>::new();
    for (name, value) in pairs {
        let joined =
            headers.entry(name.to_ascii_lowercase()).and_modify(|joined| joined.push_literal(", "));
        joined.or_default().push_template(&value);
    }
    headers.into_iter().map(|(name, joined)| (name, joined.finish())).collect()
}

async fn build_multipart_body(
    frame: &mut StepFrame<'_, '_>,
    evaluator: &Evaluator<'_, '_>,
    fields: &[(String, MultipartField)],
) -> Result<RequestBody, ExecutionError> {
    let eval_optional = |node: &Option<ValueNode>| {
        node.as_ref().map(|node| evaluator.eval_string(node)).transpose()
    };
    let mut parts = Vec::new();
    for (name, field) in fields {
        match field {
            MultipartField::Text(node) => {
                let mut pairs = Vec::new();
                evaluator.add_field(name, node, &mut pairs)?;
                parts.extend(
                    pairs.into_iter().map(|(name, text)| (name, MultipartPart::Text(text))),
                );
            }
            MultipartField::File { path, filename, content_type } => {
                let path = evaluator.eval_string(path)?;
                let filename = eval_optional(filename)?.unwrap_or_else(|| get_filename(&path));
                let content = files::read_upload(frame, path).await?;
                parts.push((
                    name.clone(),
                    MultipartPart::File {
                        filename,
                        content_type: eval_optional(content_type)?,
                        content,
                    },
                ));
            }
        }
    }
    Ok(RequestBody::Multipart(parts))
}
