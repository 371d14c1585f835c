//! Tool argument types. Field doc comments become the descriptions in the JSON schemas.
//!
//! Unknown arguments are rejected, so that one such as `reset` or `update` is not silently ignored.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use schemars::{JsonSchema, Schema};
use serde::Deserialize;
use serde_json::Value;

use crate::traffic::compare::Expectation;
use crate::traffic::pattern::EndpointPattern;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(transform = simplify_schema_types)]
pub struct CheckArguments {
    /// The recorded traffic: a snapshot (.jsonl), a HAR file or a flow's journal.
    pub snapshot: PathBuf,
    /// The URL of the changed build, such as `http://127.0.0.1:3001`.
    pub target: String,
    /// The URL of the build before the change, to compare with instead of the recording.
    pub base: Option<String>,
    /// The purpose of the change. If set, a paid Anthropic API call judges each difference.
    pub intent: Option<String>,
    /// Endpoints or fields expected to change, such as `GET /products/{id} $.currency`.
    #[schemars(with = "Option<Vec<String>>")]
    pub expect: Option<Vec<Expectation>>,
    /// Endpoints whose writes are sent, such as `POST /orders`. Other writes are skipped.
    #[schemars(with = "Option<Vec<String>>")]
    pub allow_writes: Option<Vec<EndpointPattern>>,
    /// A new .jsonl file for the target's responses, which the user can accept as the baseline.
    pub save: Option<PathBuf>,
    /// A file that contains the change as a unified diff, for judging `intent`.
    pub code_diff_file: Option<PathBuf>,
    /// Maximum concurrent requests. Above 1, ids and cookies are not propagated.
    pub concurrency: Option<NonZeroUsize>,
    /// Extra passes over the base, to detect nondeterministic values. The default is 1.
    pub noise_runs: Option<usize>,
    /// Maximum examples per change. The default is 2.
    pub max_examples: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(transform = simplify_schema_types)]
pub struct DiffArguments {
    /// The snapshot with the expected responses.
    pub baseline: PathBuf,
    /// The snapshot to check, such as one that traffic_check saved.
    pub candidate: PathBuf,
    /// The purpose of the change. If set, a paid Anthropic API call judges each difference.
    pub intent: Option<String>,
    /// Endpoints or fields expected to change, such as `GET /products/{id} $.currency`.
    #[schemars(with = "Option<Vec<String>>")]
    pub expect: Option<Vec<Expectation>>,
    /// A file that contains the change as a unified diff, for judging `intent`.
    pub code_diff_file: Option<PathBuf>,
    /// Maximum examples per change. The default is 2.
    pub max_examples: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ExchangeArguments {
    /// The run_id returned by traffic_check or traffic_diff.
    pub run_id: String,
    /// The id of an example in that result, or of any exchange in its snapshot.
    pub id: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CompileArguments {
    /// A flow's YAML file, or a directory of them such as `flows`.
    pub path: PathBuf,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(transform = simplify_schema_types)]
pub struct VerifyArguments {
    /// A journal, a directory of them such as `fix`, or a run id.
    pub path: PathBuf,
    /// Also list the steps and `when` branches that no journal covers.
    pub coverage: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(transform = simplify_schema_types)]
pub struct InspectArguments {
    /// A journal, or a run id.
    pub path: PathBuf,
    /// The step to show in full, such as `notify` or `each[3]/post`.
    pub step: Option<String>,
}

/// Removes `format` and reduces type unions such as `["string", "null"]` to their first type,
/// because some clients reject both.
fn simplify_schema_types(schema: &mut Schema) {
    let properties = schema.get_mut("properties").and_then(Value::as_object_mut);
    let properties = properties.into_iter().flat_map(|it| it.values_mut());
    for property in properties.filter_map(Value::as_object_mut) {
        property.shift_remove("format");
        if let Some(first) = property.get("type").and_then(|types| types.get(0)).cloned() {
            property.insert("type".into(), first);
        }
    }
}
