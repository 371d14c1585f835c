//! Builds exchanges in the snapshot format, and reads JSON reports. The unit tests of
//! `traffic::compare` include this file too.

use serde_json::{Value, json};

pub const UUIDS: [&str; 3] = [
    "3f2b8c1e-5a4d-4e6f-9b7a-1c2d3e4f5a6b",
    "9e8d7c6b-5a4f-4e3d-8c2b-1a0f9e8d7c6b",
    "b1c2d3e4-f5a6-4b7c-a8d9-e0f1a2b3c4d5",
];
pub const NO_CHANGES: [&str; 0] = [];

/// An exchange builder. The default is a 200 response to `GET /a`.
#[derive(Clone)]
pub struct Sample(Value);

fn encode_body(content_type: &str, bytes: &[u8]) -> Value {
    match (str::from_utf8(bytes), serde_json::from_slice::<Value>(bytes)) {
        (Ok(""), _) => json!("empty"),
        (_, Ok(json)) if content_type.contains("json") => json!({"json": json}),
        (Ok(text), _) => json!({"text": text}),
        (Err(_), _) => json!({"base64": data_encoding::BASE64.encode(bytes)}),
    }
}

pub fn build_body_sample(content_type: &str, bytes: impl AsRef<[u8]>) -> Sample {
    let body = encode_body(content_type, bytes.as_ref());
    Sample(json!({
        "id": "",
        "request": {"method": "GET", "path": "/a", "headers": {}, "body": "empty"},
        "response": {"status": 200, "headers": {"content-type": content_type}, "body": body},
    }))
}

/// Builds an outbound POST that sends the response headers and body of `payload`.
pub fn build_call(url: &str, payload: Sample) -> Value {
    let (headers, body) = (&payload.0["response"]["headers"], &payload.0["response"]["body"]);
    json!({
        "request": {"method": "POST", "url": url, "headers": headers, "body": body},
        "response": {"status": 0},
    })
}

pub fn build_charge_call(amount: u32) -> Value {
    build_call("https://pay.test/charges", build_json_sample(json!({"amount": amount})))
}

pub fn build_sample_with_calls(calls: &[Value]) -> Sample {
    build_json_sample("1").with_field("outbound", calls)
}

pub fn build_sample_with_unrecorded_call() -> Sample {
    let mut call = build_charge_call(1);
    call["unrecorded"] = true.into();
    build_sample_with_calls(&[call])
}

impl Sample {
    pub fn with_request_line(mut self, request_line: &str) -> Self {
        let (method, path) = request_line.split_once(' ').unwrap();
        self.0["request"]["method"] = method.into();
        self.0["request"]["path"] = path.into();
        self
    }

    pub fn with_request_header(self, name: &str, value: &str) -> Self {
        self.append_header("request", name, value)
    }

    pub fn with_request_body(mut self, content_type: &str, body: impl ToString) -> Self {
        self.0["request"]["body"] = encode_body(content_type, body.to_string().as_bytes());
        self.with_request_header("content-type", content_type)
    }

    pub fn with_status(mut self, status: u16) -> Self {
        self.0["response"]["status"] = status.into();
        self
    }

    pub fn with_header(self, name: &str, value: &str) -> Self {
        self.append_header("response", name, value)
    }

    /// Sets a top-level field of the exchange.
    pub fn with_field(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.0[name] = value.into();
        self
    }

    pub fn into_skipped(self) -> Self {
        self.with_status(0).with_field("skipped", "it is a write")
    }

    /// A snapshot joins the values of a repeated header with commas.
    fn append_header(mut self, message: &str, name: &str, value: &str) -> Self {
        let header = &mut self.0[message]["headers"][name.to_lowercase()];
        *header = header.as_str().map_or(value.into(), |first| format!("{first}, {value}").into());
        self
    }
}

/// Assigns the ids `r0`, `r1`, ….
pub fn serialize_snapshot(samples: &[Sample]) -> String {
    let serialize_line = |(index, sample): (usize, &Sample)| {
        format!("{}\n", sample.clone().with_field("id", format!("r{index}")).0)
    };
    samples.iter().enumerate().map(serialize_line).collect()
}

pub fn build_json_sample(text: impl ToString) -> Sample {
    build_body_sample("application/json", text.to_string())
}

pub fn build_html_sample(text: impl ToString) -> Sample {
    build_body_sample("text/html", text.to_string())
}

pub fn iter_groups(report: &Value) -> impl Iterator<Item = &Value> {
    report["endpoints"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|endpoint| endpoint["groups"].as_array().unwrap())
}

/// Formats each group, such as `breaking field_removed $.price`.
pub fn format_groups(report: &Value) -> Vec<String> {
    let format_group = |group: &Value| {
        ["severity", "kind", "pattern"].map(|key| group[key].as_str().unwrap()).join(" ")
    };
    iter_groups(report).map(format_group).collect()
}

/// Formats the first example of each group, such as `$.price: 1 -> 2`.
pub fn format_examples(report: &Value) -> Vec<String> {
    let examples = iter_groups(report).map(|group| &group["examples"][0]);
    examples
        .map(|example| {
            format!(
                "{}: {} -> {}",
                example["path"].as_str().unwrap(),
                example["before"],
                example["after"]
            )
        })
        .collect()
}

/// Returns the changed, unchanged, missing, skipped and not reproduced counts, in that order.
pub fn get_counts(report: &Value) -> [u64; 5] {
    ["changed", "unchanged", "missing", "skipped", "not_reproduced"]
        .map(|key| report[key].as_u64().unwrap())
}
