//! Renders the first divergence: its source location, and the recorded and actual values side by
//! side.

use std::ops::Range;
use std::time::Duration;

use maud::{Markup, html};
use similar::{DiffTag, TextDiff};

use crate::diff::{self, Change};
use crate::engine::Divergence;
use crate::report::escape;
use crate::report::flows::{text, verification};
use crate::runtime::{JournalVerification, Mismatch};
use crate::util::text::truncate_for_message;
use crate::util::value;

const CONTEXT_LINES: usize = 3;
const MAX_ROWS: usize = 300;
const MAX_FULL_LINE_BYTES: usize = 400;
/// After this timeout, the line diff returns a coarser result.
const DIFF_TIMEOUT: Duration = Duration::from_secs(1);

pub fn render(result: &JournalVerification, mismatch: &Mismatch) -> Markup {
    html! {
        section.divergence {
            (render_divergence("First divergence: ", &mismatch.divergence))
            @if let Some(cause) = &mismatch.divergence.cause { (render_divergence("Inside the Tool: ", cause)) }
            @if !mismatch.changed_inputs.is_empty() {
                h3 { "The defaults of inputs changed" }
                (render_changes(&mismatch.changed_inputs))
            }
            @for (hint_text, command) in verification::build_hints(result, mismatch).iter().skip(1) {
                p.faint.advice {
                    (hint_text)
                    @if let Some(command) = command { ": " code { (escape::escape_line(command)) } }
                }
            }
        }
    }
}

fn render_divergence(prefix: &str, divergence: &Divergence) -> Markup {
    let source = &divergence.location.source;
    let highlighted_line =
        divergence.field_position.unwrap_or(divergence.location.position).line as usize;
    let context_lines = (1..)
        .zip(source.text.lines())
        .filter(|(number, _)| highlighted_line.abs_diff(*number) <= 2);
    html! {
        h3.bad { (prefix) (text::format_headline(divergence)) }
        table.source {
            caption { (escape::escape_line(&source.path)) ":" (highlighted_line) }
            @for (number, line) in context_lines {
                tr.here[number == highlighted_line] { th { (number) } td { (escape::escape_line(&truncate_for_message(line))) } }
            }
        }
        @if !divergence.changes.is_empty() { (render_changes(&divergence.changes)) }
        @if let Some(sides) = &divergence.compared_values { (render_side_by_side(sides)) }
    }
}

fn render_changes(changes: &[Change]) -> Markup {
    let (rows, omitted) = text::build_change_rows(changes);
    html! {
        table.fields {
            tr { th { "Field" } th { "Recorded" } th { "Now" } }
            @for [path, before, after] in &rows {
                tr { td { (path) } td.bad { (before) } td.good { (after) } }
            }
            @if let Some(omitted) = omitted { tr { td.faint colspan="3" { (omitted) } } }
        }
    }
}

fn render_side_by_side(sides: &[String; 2]) -> Markup {
    let [before, after] = sides.each_ref().map(|json| {
        value::parse(&json.clone().into())
            .map_or_else(|_| json.clone(), |it| value::to_pretty_json(&it))
    });
    let (old, new): (Vec<_>, Vec<_>) = (before.lines().collect(), after.lines().collect());
    let groups = TextDiff::configure()
        .timeout(DIFF_TIMEOUT)
        .diff_slices(&old, &new)
        .grouped_ops(CONTEXT_LINES);
    let mut rows = groups.iter().flatten().flat_map(|operation| {
        let (tag, old_lines, new_lines) = operation.as_tag_tuple();
        let (old, new) = (&old, &new);
        (0..old_lines.len().max(new_lines.len())).map(move |offset| {
            let old = old_lines.clone().nth(offset).map(|index| (index + 1, old[index]));
            let new = new_lines.clone().nth(offset).map(|index| (index + 1, new[index]));
            render_diff_row(old, new, tag != DiffTag::Equal)
        })
    });
    html! {
        table.sides {
            colgroup { col.number; col; col.number; col; }
            tr { th {} th { "Recorded" } th {} th { "Now" } }
            @for row in rows.by_ref().take(MAX_ROWS) { (row) }
            @if rows.next().is_some() { tr { th {} td.faint colspan="3" { "and more" } } }
        }
    }
}

type NumberedLine<'a> = Option<(usize, &'a str)>;

fn render_diff_row(old: NumberedLine, new: NumberedLine, is_changed: bool) -> Markup {
    let hunks = old.zip(new).map(|(old, new)| diff::find_hunks(old.1, new.1)).unwrap_or_default();
    let (before, after): (Vec<_>, Vec<_>) =
        hunks.into_iter().map(|it| (it.before, it.after)).unzip();
    html! {
        tr {
            @for (line, class, words) in [(old, "old", before), (new, "new", after)] {
                @if let Some((number, line)) = line {
                    th { (number) }
                    td class=[is_changed.then_some(class)] { (highlight_words(line, &words)) }
                } @else { th {} td {} }
            }
        }
    }
}

fn highlight_words(line: &str, words: &[Range<usize>]) -> Markup {
    if line.len() > MAX_FULL_LINE_BYTES {
        let first = words.first().cloned().unwrap_or(0..MAX_FULL_LINE_BYTES / 2);
        return html! { (escape::escape_line(&diff::format_excerpt(line, first))) };
    }
    let ends = [0].into_iter().chain(words.iter().map(|word| word.end));
    html! {
        @for (start, word) in ends.zip(words) {
            (escape::escape_line(line.get(start..word.start).unwrap_or_default()))
            mark { (escape::escape_line(&line[word.clone()])) }
        }
        (escape::escape_line(&line[words.last().map_or(0, |word| word.end)..]))
    }
}
