//! Serializes the JSON that the inspector's script renders. `start.js` declares its types.

use std::sync::Arc;

use serde::Serialize;

use crate::effects::Payload;
use crate::engine::load_embedded_sources;
use crate::flow::OutputShape;
use crate::journal::{JournalError, StepKind, StepPath};
use crate::report::flows::inspection::{
    build_badges, build_notes, build_sections, describe_run_state, describe_step_state,
    format_duration_ms, format_step_error,
};
use crate::report::page::Tone;
use crate::report::{escape, flows};
use crate::runtime::{
    ExactJson, Inspection, Recording, ReplayError, StepDetail, StepState, VerificationOutcome,
    build_step_detail,
};
use crate::util::limits::MIB;
use crate::util::text::truncate_for_message;
use crate::util::value::{self, Value, ValueExt};

/// A browser cannot scroll through many more rows.
const MAX_STEPS: usize = 500_000;
const MAX_SECTION_MIB: u64 = 8;
/// Beyond this size, only failed, in-doubt, diverged and requested steps keep their content.
const MAX_CONTENT_MIB: u64 = 128;

type StyledText = (String, String);

/// A timeline row. The first entry is the run itself, with an empty path.
#[derive(Default, Serialize)]
struct TimelineEntry {
    path: String,
    kind: String,
    /// A CSS class and a label, like each element of `badges` and `notes`.
    state: StyledText,
    start: u64,
    ms: u64,
    #[serde(rename = "took")]
    duration_text: String,
    call: String,
    #[serde(rename = "marks")]
    badges: Vec<StyledText>,
    notes: Vec<StyledText>,
    #[serde(rename = "parts")]
    sections: Vec<Section>,
}

/// The title, format and content of a section.
#[derive(Serialize)]
struct Section(String, SectionFormat, String);

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum SectionFormat {
    Json,
    Text,
    Page,
    Png,
}

pub fn serialize_timeline(
    recording: &Recording,
    inspection: &Inspection,
) -> Result<String, ReplayError> {
    let journal = &*recording.journal;
    if journal.steps.len() > MAX_STEPS {
        return Err(ReplayError::TooManySteps {
            journal: recording.journal_ref.clone(),
            limit: MAX_STEPS,
        });
    }
    let entry_index =
        |path: &str| journal.steps.get_index_of(StepPath::new(path)).map_or(0, |index| index + 1);
    let requested = inspection.step.as_ref().map(|step| entry_index(&step.row.path));
    let diverged = inspection.verify.as_ref().and_then(|result| match &result.outcome {
        VerificationOutcome::Failed { divergence: mismatch } => {
            Some(entry_index(&mismatch.divergence.step))
        }
        _ => None,
    });
    let mut json = format!(r#"{{"asked":{},"#, serde_json::json!(requested));
    json += &format!(r#""diverged":{},"entries":["#, serde_json::json!(diverged));
    append_entry(&mut json, &build_run_entry(recording, inspection)?);
    for index in 0..journal.steps.len() {
        let step = build_step_detail(journal, index, inspection.state)?;
        let is_priority = [requested, diverged].contains(&Some(index + 1))
            || matches!(step.row.state, StepState::Failed | StepState::InDoubt);
        let is_within_limit =
            json.len() as u64 <= MAX_CONTENT_MIB * MIB * if is_priority { 2 } else { 1 };
        json.push(',');
        append_entry(&mut json, &build_step_entry(&step, is_within_limit)?);
    }
    Ok(json + "]}")
}

/// Escapes `<`, so that the JSON cannot close its `<script>` element.
fn append_entry(json: &mut String, entry: &TimelineEntry) {
    let entry = serde_json::to_string(entry).expect("a timeline entry serializes to JSON");
    json.push_str(&flows::sanitize_json(&entry).replace('<', "\\u003c"));
}

fn to_styled_text((tone, text): (Tone, impl AsRef<str>)) -> StyledText {
    (
        maud::Render::render(&tone).into_string(),
        escape::escape_multiline(text.as_ref()).into_owned(),
    )
}

fn build_run_entry(
    recording: &Recording,
    inspection: &Inspection,
) -> Result<TimelineEntry, JournalError> {
    let journal = &recording.journal;
    let mut entry = TimelineEntry {
        kind: "flow".to_owned(),
        state: to_styled_text(describe_run_state(inspection.state)),
        ms: inspection.duration_ms,
        duration_text: format_duration_ms(inspection.duration_ms),
        notes: inspection
            .error
            .iter()
            .map(|it| to_styled_text((Tone::Error, format_step_error(it))))
            .collect(),
        ..TimelineEntry::default()
    };
    entry.add_value("given inputs".to_owned(), &inspection.inputs.0);
    if let Some(digest) = journal.end.as_ref().and_then(|end| end.output_digest) {
        entry.add_value("output".to_owned(), &journal.load_value(&digest)?);
    }
    for source in load_embedded_sources(journal)? {
        entry.add_section(
            source.path.clone(),
            SectionFormat::Text,
            escape::escape_multiline(&source.text).into_owned(),
        );
    }
    Ok(entry)
}

fn build_step_entry(
    step: &StepDetail,
    is_within_limit: bool,
) -> Result<TimelineEntry, JournalError> {
    let row = &step.row;
    let mut entry = TimelineEntry {
        path: escape::escape_line(&row.path).into_owned(),
        kind: row.kind.to_string(),
        state: to_styled_text(describe_step_state(row.state)),
        start: row.started_ms,
        ms: row.duration_ms,
        duration_text: format_duration_ms(row.duration_ms),
        call: escape::escape_line(&truncate_for_message(row.call.as_deref().unwrap_or_default()))
            .into_owned(),
        badges: build_badges(row).map(to_styled_text).collect(),
        notes: build_notes(row).map(to_styled_text).collect(),
        sections: Vec::new(),
    };
    if !is_within_limit {
        entry.add_omission_note(&format!("This page is over its limit of {MAX_CONTENT_MIB} MiB"));
        return Ok(entry);
    }
    let attempts = step.calls.iter().flat_map(|call| &call.attempts);
    for (path, image) in attempts.flat_map(|attempt| &attempt.screenshots) {
        entry.add_screenshot(path, image)?;
    }
    let mut last_page = None;
    for (title, json) in build_sections(step) {
        let Some(ExactJson(value)) = json else {
            entry.add_section(title, SectionFormat::Text, String::new());
            continue;
        };
        let Some((key, page)) = find_html_member(row.kind, value) else {
            entry.add_value(title, value);
            continue;
        };
        let mut rest = value.clone();
        if let Value::Obj(members) = &mut rest {
            Arc::make_mut(members)
                .insert(value::new_string(key), value::new_string("(the recorded page)"));
        }
        entry.add_value(title, &rest);
        if last_page.replace(page) != Some(page) {
            entry.add_section("recorded page".to_owned(), SectionFormat::Page, page.to_owned());
        }
    }
    Ok(entry)
}

/// Returns the key and HTML of the member of `result` that contains a page.
fn find_html_member(kind: StepKind, result: &Value) -> Option<(&'static str, &str)> {
    let content_type = || result.get_member("headers")?.get_member("content-type")?.as_str();
    let key = match kind.definition().output {
        OutputShape::Page => "html",
        OutputShape::HttpResponse if content_type()?.to_ascii_lowercase().contains("html") => {
            "body"
        }
        OutputShape::HttpResponse | OutputShape::Object(_) | OutputShape::Dynamic => return None,
    };
    Some((key, result.get_member(key)?.as_str()?))
}

impl TimelineEntry {
    fn add_section(&mut self, title: String, format: SectionFormat, mut text: String) {
        let limit = (MAX_SECTION_MIB * MIB) as usize;
        if text.len() > limit {
            text.truncate(text.floor_char_boundary(limit));
            self.add_omission_note(&format!(
                "The {title} is truncated at the limit of {MAX_SECTION_MIB} MiB"
            ));
        }
        self.sections.push(Section(escape::escape_line(&title).into_owned(), format, text));
    }

    fn add_value(&mut self, title: String, value: &Value) {
        self.add_section(
            title,
            SectionFormat::Json,
            flows::sanitize_json(&value::to_pretty_json(value)),
        );
    }

    fn add_screenshot(&mut self, path: &str, image: &Payload) -> Result<(), JournalError> {
        if image.size() > MAX_SECTION_MIB * MIB {
            let note = format!("The screenshot {path} is over the limit of {MAX_SECTION_MIB} MiB.");
            self.notes.push(to_styled_text((Tone::Muted, note)));
            return Ok(());
        }
        let bytes = image.bytes()?;
        let title = format!("screenshot {}", escape::escape_line(path));
        self.sections.push(Section(
            title,
            SectionFormat::Png,
            data_encoding::BASE64.encode(&bytes),
        ));
        Ok(())
    }

    fn add_omission_note(&mut self, reason: &str) {
        self.notes.push(to_styled_text((
            Tone::Muted,
            format!("{reason}; `inspect --step` shows it all."),
        )));
    }
}
