//! Uses a language model to classify changes against a stated intent.
//!
//! Fails closed: a change remains a regression unless its verdict is `intended`.

mod client;
mod evidence;
mod intent;
mod sample;
mod verdicts;

use client::{ClientError, JudgeClient};
use evidence::Evidence;
pub use intent::{Intent, IntentError, read_text};
use serde::Deserialize;
use serde_json::json;

use super::compare::Comparison;
use super::report::{ChangeGroup, JudgeSummary, Report};
use super::snapshot::SnapshotError;
use crate::drivers::client::ClientOptions;
use crate::formats::llm::{self, Effort, ModelRequest, Usage};
use crate::redact::Masker;

const INSTRUCTIONS: &str = include_str!("instructions.txt");

/// The `[judge]` table of the settings.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct JudgeSettings {
    pub model: String,
    pub effort: Effort,
    pub fallbacks: bool,
    pub timeout_ms: u64,
    /// Maximum API calls per check, which limits its cost.
    pub max_calls: usize,
}

impl Default for JudgeSettings {
    fn default() -> Self {
        Self {
            model: llm::DEFAULT_MODEL.to_owned(),
            effort: Effort::High,
            fallbacks: true,
            timeout_ms: llm::DEFAULT_TIMEOUT.as_millis() as u64,
            max_calls: 10,
        }
    }
}

pub struct IntentJudge<'a> {
    pub intent: &'a Intent,
    pub settings: &'a JudgeSettings,
    pub client_options: ClientOptions,
    /// Called with a masked message before each API call and each retry delay.
    pub progress: &'a dyn Fn(&str),
}

pub struct JudgedReport {
    pub report: Report,
    /// Set if judging failed. The report then includes its message, and has no judgments.
    pub error: Option<JudgeError>,
}

#[derive(Debug, thiserror::Error)]
pub enum JudgeError {
    #[error(
        "the intent was not judged: {group_count} groups of changes need {call_count} or more paid \
         calls, which is over the limit of {max_calls}; mark some as expected, or raise \
         `max_calls` under [judge]"
    )]
    TooManyCalls { group_count: usize, call_count: usize, max_calls: usize },
    #[error("the intent was not judged: {0}")]
    Snapshot(#[from] SnapshotError),
    #[error("the intent was not judged: {0}")]
    Client(#[from] ClientError),
    /// The parser's error may quote a secret, so only its masked message is kept.
    #[error("the intent was not judged: the response is malformed: {masked_reason}")]
    MalformedResponse { masked_reason: String },
}

impl IntentJudge<'_> {
    /// Runs [`Comparison::build_report`] and adds judgments. Calls the API, which requires a key,
    /// only if a change would otherwise fail the check. Blocks, so async callers must use a
    /// separate thread.
    pub fn build_report(
        &self,
        comparison: &Comparison,
        max_examples: usize,
        masker: &Masker,
    ) -> Result<JudgedReport, SnapshotError> {
        let keys = llm::KEY_VARIABLES
            .iter()
            .filter_map(|name| self.client_options.environment.get(name)?.to_str());
        keys.for_each(|key| masker.learn_credential(key));
        let mut report =
            comparison.build_report(max_examples.max(sample::MIN_CANDIDATES), masker)?;
        let mut error = None;
        if iter_groups_mut(&mut report).any(|group| needs_judgment(group)) {
            if let Some(candidates) = sample::compute_candidate_limit(&report) {
                report = comparison.build_report(max_examples.max(candidates), masker)?;
            }
            error = self.add_judgments(comparison, &mut report, masker).err();
        }
        iter_groups_mut(&mut report).for_each(|group| group.examples.truncate(max_examples));
        report.notices.extend(
            error.iter().map(|error| format!("No change counts as intended, because {error}")),
        );
        report.compute_verdict();
        Ok(JudgedReport { report, error })
    }

    /// Modifies `report` only after all API calls have succeeded.
    fn add_judgments(
        &self,
        comparison: &Comparison,
        report: &mut Report,
        masker: &Masker,
    ) -> Result<(), JudgeError> {
        let settings = self.settings;
        let evidence = Evidence::collect(self.intent, comparison, report, masker, settings)?;
        let mut client = JudgeClient::new(self, masker)?;
        let (schema, call_count) = (verdicts::build_response_schema(), evidence.batches.len());
        let (mut judgments, mut summaries, mut responses) = (Vec::new(), Vec::new(), Vec::new());
        for (index, batch) in evidence.batches.iter().enumerate() {
            let part = if call_count > 1 {
                format!(", call {} of {call_count}", index + 1)
            } else {
                "".into()
            };
            (self.progress)(&format!("asking {} about the intent{part}", settings.model));
            let response = client.send_with_retries(&ModelRequest {
                model: &settings.model,
                system: Some(INSTRUCTIONS),
                prompt: &evidence.build_prompt(batch),
                schema: Some(&schema),
                effort: Some(settings.effort),
                allows_fallbacks: settings.fallbacks,
            })?;
            let verdicts = verdicts::parse_verdicts(
                response.strip_code_fence(),
                batch.group_numbers.clone(),
                masker,
            )?;
            judgments.extend(verdicts.judgments);
            summaries.push(verdicts.summary);
            responses.push(response);
        }
        report.notices.extend(sample::format_sampling_notice(report));
        let pending_groups = iter_groups_mut(report).filter(|group| needs_judgment(group));
        pending_groups.zip(judgments).for_each(|(group, judgment)| group.judgment = Some(judgment));
        let usage: Usage = responses.iter().map(|response| response.usage).sum();
        let mut usage = json!(usage);
        usage["calls"] = call_count.into();
        let models =
            responses.iter().map(|response| verdicts::sanitize_api_text(&response.model, masker));
        let models: indexmap::IndexSet<_> = models.collect();
        report.notices.extend(evidence.notice);
        report.judge = Some(JudgeSummary {
            model: Vec::from_iter(models).join(", "),
            intent: evidence.intent,
            summary: summaries.join(" "),
            usage: Some(usage),
        });
        Ok(())
    }
}

fn iter_groups_mut(report: &mut Report) -> impl Iterator<Item = &mut ChangeGroup> {
    report.endpoints.iter_mut().flat_map(|endpoint| &mut endpoint.groups)
}

/// Returns whether a judgment can change the result for `group`.
fn needs_judgment(group: &ChangeGroup) -> bool {
    !group.expected && !group.is_no_response
}
