//! Shows the progress of a traffic command on stderr.

use std::io::IsTerminal;
use std::process::Stdio;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use super::errors::{print_proxy_warning, print_warning};
use crate::cli::output;
use crate::report::escape::escape_log_line;
use crate::runtime::CheckObserver;
use crate::traffic::replay::ReplayProgress;
use crate::traffic::report::format_request_count;

/// The interval between progress lines when stderr is not a terminal.
const PROGRESS_LINE_INTERVAL: Duration = Duration::from_secs(5);

/// Shows a bar on a terminal, and plain lines otherwise.
struct ProgressPrinter(Mutex<PassProgress>);

struct PassProgress {
    bar: ProgressBar,
    label: String,
    last_print_time: Instant,
}

pub fn create_observer() -> Arc<dyn CheckObserver> {
    Arc::new(ProgressPrinter(Mutex::new(PassProgress {
        bar: ProgressBar::hidden(),
        label: String::new(),
        last_print_time: Instant::now(),
    })))
}

impl CheckObserver for ProgressPrinter {
    fn on_replay_progress(&self, progress: ReplayProgress) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).report_progress(progress);
    }

    /// Uses stderr, because stdout may contain a report.
    fn get_reset_output(&self) -> fn() -> Stdio {
        || std::io::stderr().into()
    }

    fn on_judge_progress(&self, message: &str) {
        output::print_note(&escape_log_line(message));
    }
}

impl PassProgress {
    fn report_progress(&mut self, progress: ReplayProgress) {
        match progress {
            ReplayProgress::Started { pass, url, total } => {
                (self.label, self.last_print_time) = (format!("{pass} ({url})"), Instant::now());
                let style = ProgressStyle::with_template("{prefix} {wide_bar} {pos}/{len} {eta}");
                self.bar = ProgressBar::new(total as u64)
                    .with_style(style.expect("a valid template"))
                    .with_prefix(self.label.clone());
            }
            ReplayProgress::Sent(sent_count) => {
                self.bar.set_position(sent_count as u64);
                if self.last_print_time.elapsed() >= PROGRESS_LINE_INTERVAL {
                    self.last_print_time = Instant::now();
                    if !std::io::stderr().is_terminal() {
                        let total = self.bar.length().unwrap_or_default();
                        output::print_note(&format!("{}: {sent_count} of {total}", self.label));
                    }
                }
            }
            ReplayProgress::Finished => {
                self.bar.finish_and_clear();
                let (count, elapsed) =
                    (format_request_count(self.bar.position() as usize), self.bar.elapsed());
                output::print_note(&format!(
                    "{}: {count} in {:.1} s",
                    self.label,
                    elapsed.as_secs_f64()
                ));
            }
            ReplayProgress::ProxyListening(address) => {
                output::print_note(&format!("outbound proxy on http://{address}"))
            }
            ReplayProgress::Warning(warning) => print_warning(warning),
            ReplayProgress::UntrustedProxy(warning) => print_proxy_warning(warning),
        }
    }
}
