//! Renders the inspector: a run as a single HTML file. Its script renders only the visible rows.

mod data;
mod divergence;

use maud::{Markup, PreEscaped, html};

use super::format_count;
use super::inspection::{describe_run_state, format_duration_ms, format_start_time};
use crate::report::escape;
use crate::report::flows::{text, verification};
use crate::report::page::{self, render_badge};
use crate::runtime::{
    Inspection, JournalVerification, Recording, ReplayError, VerificationOutcome,
};

const SCRIPT: [&str; 4] = [
    include_str!("inert.js"),
    include_str!("detail.js"),
    include_str!("timeline.js"),
    include_str!("start.js"),
];

/// The page initially selects the step of `inspection`, if it has one, or else the first problem.
pub fn render(recording: &Recording, inspection: &Inspection) -> Result<String, ReplayError> {
    let data = data::serialize_timeline(recording, inspection)?;
    let (journal, flow) = (&recording.journal, escape::escape_line(&inspection.flow));
    let (tone, state) = describe_run_state(inspection.state);
    let write_count = journal.calls.values().filter(|call| call.is_write).count();
    let content = html! {
        header {
            h1 { (flow) }
            (render_badge(tone, state))
            ul.facts {
                li { (format_count(journal.steps.len(), "step")) }
                li { (format_count(journal.calls.len(), "call")) }
                li { (format_count(write_count, "write")) }
                li { (format_duration_ms(inspection.duration_ms)) }
                li { (format_start_time(inspection)) }
                li { code { (escape::escape_line(&inspection.run.id)) } }
            }
        }
        @if let Some(result) = &inspection.verify { (render_verdict(result)) }
        noscript { p.note.notable { "The inspector needs JavaScript." } }
        div #panes {
            nav.card aria-label="Timeline" {
                div #tools {
                    input #search type="search" aria-label="Search" autocomplete="off"
                        placeholder="Search steps, requests and results";
                    output #count {}
                }
                div #steps role="listbox" tabindex="0" aria-label="Steps" { div #rows {} }
                p #keys {
                    span { kbd { "↑" } kbd { "↓" } " step" }
                    span { kbd { "n" } " next problem" }
                    span { kbd { "/" } " search" }
                    span { kbd { "Enter" } " details" }
                }
            }
            article.card #detail tabindex="0" aria-label="Details" {}
        }
        script #data type="application/json" { (PreEscaped(data)) }
    };
    let title = format!("{flow} · browserflow");
    // The browser hashes the script with LF line endings, even if the checkout uses CRLF.
    let script = SCRIPT.concat().replace('\r', "");
    Ok(page::render_app(&title, content, include_str!("inspector.css"), &script))
}

fn render_verdict(result: &JournalVerification) -> Markup {
    html! {
        @if result.is_standalone() { p.note.notable { (verification::format_standalone_notice(&result.journal)) } }
        @match &result.outcome {
            VerificationOutcome::Failed { divergence: mismatch } => {
                p.note.bad #verdict {
                    b { "Diverged: " } (text::format_headline(&mismatch.divergence)) " "
                    button #show-divergence type="button" { "Show" }
                }
                template #divergence { (divergence::render(result, mismatch)) }
            }
            VerificationOutcome::Error { error } => {
                pre.note.bad #verdict { b { "Not verified: " } (escape::escape_multiline(&error.to_string())) }
            }
            _ => p.note.good #verdict { b { "Verified: " } "the flow does what was recorded" },
        }
    }
}
