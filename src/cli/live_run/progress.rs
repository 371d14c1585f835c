//! Prints the progress of a live run to stderr, and asks for confirmation before its first write.

use std::cell::Cell;
use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use indicatif::{ProgressBar, ProgressStyle};
use tokio::sync::OnceCell;

use super::signals::InterruptListener;
use crate::cli::output::{self, ERROR, MUTED, SUCCESS, WARNING};
use crate::effects::Call;
use crate::engine::{RunObserver, StepOutcome, StepReport};
use crate::journal::StepPath;

const PLAIN_LINE_INTERVAL: Duration = Duration::from_secs(10);
/// Tolerated failures beyond this limit are counted but not printed.
const MAX_TOLERATED_LINES: u32 = 20;

pub struct ProgressReporter {
    interrupts: InterruptListener,
    should_confirm: bool,
    confirmation: OnceCell<bool>,
    /// `None` unless stderr is a terminal.
    spinner: Option<ProgressBar>,
    is_prompting: Cell<bool>,
    top_level_step_start: Cell<Instant>,
    last_print_time: Cell<Instant>,
    completed_step_count: Cell<u64>,
    tolerated_line_count: Cell<u32>,
}

impl ProgressReporter {
    pub fn new(interrupts: InterruptListener, should_confirm: bool) -> Self {
        let spinner = io::stderr().is_terminal().then(|| {
            let style = ProgressStyle::with_template("{spinner} {wide_msg} {pos} steps, {elapsed}");
            let spinner =
                ProgressBar::new_spinner().with_style(style.expect("the template is valid"));
            spinner.enable_steady_tick(Duration::from_millis(100));
            spinner
        });
        let now = Cell::new(Instant::now());
        Self {
            interrupts,
            should_confirm,
            confirmation: OnceCell::new(),
            spinner,
            is_prompting: Cell::new(false),
            top_level_step_start: now.clone(),
            last_print_time: now,
            completed_step_count: Cell::new(0),
            tolerated_line_count: Cell::new(0),
        }
    }

    pub fn finish(&self) {
        self.spinner.iter().for_each(ProgressBar::finish_and_clear);
    }

    fn print_line(&self, text: &str) {
        self.last_print_time.set(Instant::now());
        match &self.spinner {
            Some(spinner) => spinner.suspend(|| output::print_note(text)),
            None => output::print_note(text),
        }
    }

    async fn prompt_for_write(&self, path: &StepPath, call: &Call) -> bool {
        let prompt = format!(
            "Step `{path}` is about to write: {}\nAllow this and the run's later writes? [y/N] ",
            call.summary()
        );
        let spinner = self.spinner.clone().unwrap_or_else(ProgressBar::hidden);
        self.is_prompting.set(true);
        spinner.disable_steady_tick();
        spinner.set_draw_target(indicatif::ProgressDrawTarget::hidden());
        output::print_prompt(&prompt);
        // Read stdin on a separate thread so that Ctrl-C is still handled.
        let input = tokio::task::spawn_blocking(|| io::stdin().lines().next()).await;
        spinner.set_draw_target(indicatif::ProgressDrawTarget::stderr());
        spinner.enable_steady_tick(Duration::from_millis(100));
        self.is_prompting.set(false);
        matches!(input, Ok(Some(Ok(input))) if matches!(input.trim().to_lowercase().as_str(), "y" | "yes"))
    }
}

impl RunObserver for ProgressReporter {
    fn on_step_started(&self, path: &StepPath) {
        if path.is_top_level() {
            self.top_level_step_start.set(Instant::now());
        }
        match &self.spinner {
            Some(spinner) => spinner.set_message(path.to_string()),
            None if self.last_print_time.get().elapsed() > PLAIN_LINE_INTERVAL => {
                self.print_line(&format!(
                    "  at       {path} ({} steps so far)",
                    self.completed_step_count.get()
                ));
            }
            None => {}
        }
    }

    fn on_step_ended(&self, report: StepReport) {
        self.completed_step_count.update(|count| count + 1);
        self.spinner.iter().for_each(|spinner| spinner.inc(1));
        let path = report.path;
        let format_elapsed = || output::format_duration(self.top_level_step_start.get().elapsed());
        let text = match report.outcome {
            StepOutcome::Tolerated(failure)
                if !report.is_replayed && self.tolerated_line_count.get() < MAX_TOLERATED_LINES =>
            {
                self.tolerated_line_count.update(|count| count + 1);
                format!("{WARNING}tolerated{WARNING:#} {path}: {}", failure.error.message)
            }
            _ if !path.is_top_level() || self.is_prompting.get() => return,
            _ if report.is_replayed => format!("{MUTED}recorded{MUTED:#} {path}"),
            StepOutcome::Succeeded => {
                format!("{SUCCESS}ok{SUCCESS:#}       {path} {MUTED}{}{MUTED:#}", format_elapsed())
            }
            StepOutcome::Skipped => format!("{MUTED}skipped{MUTED:#}  {path}"),
            StepOutcome::Tolerated(_) => format!("{WARNING}tolerated{WARNING:#} {path}"),
            StepOutcome::Failed => {
                format!("{ERROR}failed{ERROR:#}   {path} {MUTED}{}{MUTED:#}", format_elapsed())
            }
        };
        self.print_line(&format!("  {text}"));
    }

    fn on_retry(&self, path: &StepPath, reason: &str, delay: Duration) {
        self.print_line(&format!(
            "  {WARNING}retry{WARNING:#}    {path} in {}: {reason}",
            output::format_duration(delay)
        ));
    }

    fn on_session_restore(&self, path: &StepPath) {
        self.print_line(&format!("  {WARNING}repeated{WARNING:#} {path}, to restore its session"));
    }

    fn confirm_write<'a>(
        &'a self,
        path: &'a StepPath,
        call: &'a Call,
        _is_login: bool,
    ) -> LocalBoxFuture<'a, bool> {
        if !self.should_confirm {
            return std::future::ready(true).boxed_local();
        }
        let confirmation = self.confirmation.get_or_init(|| self.prompt_for_write(path, call));
        confirmation.map(|is_confirmed| *is_confirmed).boxed_local()
    }

    fn is_interrupted(&self) -> bool {
        self.interrupts.is_interrupted()
    }

    fn wait_for_interrupt(&self) -> LocalBoxFuture<'_, ()> {
        self.interrupts.wait_for_interrupt().boxed_local()
    }
}
