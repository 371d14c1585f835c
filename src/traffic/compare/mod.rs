//! Compares two builds' responses to the same requests.
//!
//! `traffic diff` calls [`Comparison::from_snapshots`]. `traffic check` stores the recording and
//! each pass unmasked in a [`Spool`], indexed by position in the recording, and calls
//! [`Comparison::from_replays`]. Each replayed exchange has `origin`, `recorded_at_ms` and, if
//! applicable, `skipped` and `has_unfilled_mask`. A failed request has a `Response::from_error`.
//! Bodies may be compressed, according to their headers.
//!
//! Exchanges are compared unmasked. Only the output is masked.

mod calls;
mod case;
mod content;
mod delta;
mod fields;
mod headers;
mod noise;
mod origins;
mod redacted_view;
mod rules;
mod summary;
mod tally;
#[cfg(test)]
mod tests;
mod text;
mod volatile;
mod xml;

pub use calls::format_call_name;
use case::{ComparisonCase, ComparisonRules};
use rayon::prelude::*;
pub use redacted_view::ExchangeDetail;
use redacted_view::RedactedView;
pub use rules::{DiffSettings, Expectation};
use tally::Tally;

use super::record::mask;
use super::report::Report;
use super::snapshot::{Cursor, IndexedSnapshot, Request, SnapshotError, Spool};
use crate::diff::find_unpaired_new;
use crate::redact::{Masker, count_masks};
use crate::util::environment::Environment;
use crate::util::resolved_path::ResolvedPath;

/// The number of requests per parallel task.
const BATCH_SIZE: usize = 256;

pub struct Replays {
    pub recorded: Spool,
    /// The first base pass, followed by the noise runs. Empty if the recording is the reference.
    pub base: Vec<Spool>,
    pub target: Spool,
}

pub struct Comparison {
    source: CaseSource,
    rules: ComparisonRules,
    /// Warnings about excluded input, reported regardless of the verdict.
    pub notices: Vec<String>,
    /// See [`Report::coverage_gaps`].
    pub coverage_gaps: Vec<String>,
}

enum CaseSource {
    Snapshots {
        baseline: Box<IndexedSnapshot>,
        candidate: Box<IndexedSnapshot>,
        pairing: Vec<Option<usize>>,
    },
    Replays(Box<Replays>),
}

/// A per-thread reader for a [`CaseSource`].
enum CaseReader<'a> {
    Snapshots {
        baseline: Cursor<'a>,
        candidate: Cursor<'a>,
        pairing: &'a [Option<usize>],
        masker: &'a Masker,
    },
    Replays(&'a Replays),
}

impl Comparison {
    pub fn from_snapshots(
        baseline: &ResolvedPath,
        candidate: &ResolvedPath,
        settings: DiffSettings,
        environment: &Environment,
    ) -> Result<Self, SnapshotError> {
        let (old, new) = rayon::join(
            || IndexedSnapshot::open(baseline, environment),
            || IndexedSnapshot::open(candidate, environment),
        );
        let (old, new) = (old?, new?);
        let pairing = old.pair_by_id(&new);
        let mut notices: Vec<_> = old.warning.iter().chain(&new.warning).cloned().collect();
        let unpaired = find_unpaired_new(&pairing, new.len());
        let mut cursor = new.cursor();
        // Parse unpaired exchanges although they are not compared: the cause may be a corrupt line.
        unpaired.iter().try_for_each(|&position| cursor.read_exchange(position).map(drop))?;
        if !unpaired.is_empty() {
            let count = super::report::format_request_count(unpaired.len());
            notices.push(format!("{candidate} has {count} that the baseline lacks, not compared"));
        }
        let source = CaseSource::Snapshots { baseline: old.into(), candidate: new.into(), pairing };
        Ok(Self { notices, ..Self::new(source, settings) })
    }

    pub fn from_replays(replays: Replays, settings: DiffSettings) -> Self {
        Self::new(CaseSource::Replays(Box::new(replays)), settings)
    }

    fn new(source: CaseSource, settings: DiffSettings) -> Self {
        let has_base = matches!(&source, CaseSource::Replays(replays) if !replays.base.is_empty());
        let rules = ComparisonRules {
            headers: settings.list_compared_headers(has_base, false),
            local_headers: settings.list_compared_headers(has_base, true),
            settings,
            has_base,
            is_candidate_masked: matches!(source, CaseSource::Snapshots { .. }),
        };
        Self { source, rules, notices: Vec::new(), coverage_gaps: Vec::new() }
    }

    /// Compares all requests in parallel. Pass the `masker` used for the replays, which has learned
    /// the credentials that a response may echo.
    pub fn build_report(
        &self,
        max_examples: usize,
        masker: &Masker,
    ) -> Result<Report, SnapshotError> {
        let count = self.source.len();
        let batches = (0..count.div_ceil(BATCH_SIZE)).into_par_iter().map_init(
            || self.source.create_reader(masker),
            |reader, batch| {
                let mut tally = Tally::default();
                for position in batch * BATCH_SIZE..count.min((batch + 1) * BATCH_SIZE) {
                    let case = reader.read_case(position)?;
                    let (request, result) = (&case.recorded.request, case.evaluate(&self.rules));
                    tally.add_result(
                        position,
                        request,
                        result,
                        &self.find_expectations(request),
                        max_examples,
                    );
                }
                Ok(tally)
            },
        );
        let tally =
            batches.reduce(|| Ok(Tally::default()), |a, b| Ok(a?.merge(b?, max_examples)))?;
        self.summarize_tally(tally, max_examples, masker)
    }

    /// Returns the details of the first exchange with `id`.
    pub fn find_detail(
        &self,
        id: &str,
        masker: &Masker,
    ) -> Result<Option<ExchangeDetail>, SnapshotError> {
        let mut reader = self.source.create_reader(masker);
        for position in 0..self.source.len() {
            if reader.read_case(position)?.recorded.id == id {
                return self.load_detail(position, masker).map(Some);
            }
        }
        Ok(None)
    }

    /// Loads the exchange at a `position` from `ChangeGroup::samples` or
    /// `EndpointReport::unchanged_samples`.
    pub fn load_detail(
        &self,
        position: usize,
        masker: &Masker,
    ) -> Result<ExchangeDetail, SnapshotError> {
        Ok(RedactedView::new(
            &self.source.create_reader(masker).read_case(position)?,
            &self.rules,
            masker,
        )
        .into_detail())
    }

    fn find_expectations(&self, request: &Request) -> Vec<&Expectation> {
        self.rules.settings.expect.iter().filter(|it| it.endpoint.matches(request)).collect()
    }
}

impl CaseSource {
    fn len(&self) -> usize {
        match self {
            Self::Snapshots { baseline, .. } => baseline.len(),
            Self::Replays(replays) => replays.recorded.len(),
        }
    }

    fn create_reader<'a>(&'a self, masker: &'a Masker) -> CaseReader<'a> {
        match self {
            Self::Snapshots { baseline, candidate, pairing } => CaseReader::Snapshots {
                baseline: baseline.cursor(),
                candidate: candidate.cursor(),
                pairing,
                masker,
            },
            Self::Replays(replays) => CaseReader::Replays(replays),
        }
    }
}

impl CaseReader<'_> {
    fn read_case(&mut self, position: usize) -> Result<ComparisonCase, SnapshotError> {
        match self {
            Self::Snapshots { baseline, candidate, pairing, masker } => {
                let mut recorded = baseline.read_exchange(position)?;
                let Some(paired_index) = pairing[position] else {
                    return Ok(ComparisonCase { recorded, base: Vec::new(), candidate: None });
                };
                // The baseline may come from another program that masks fewer values.
                let mask_count = count_masks(candidate.read_line(paired_index)?);
                if mask_count > 0 && mask_count > count_masks(baseline.read_line(position)?) {
                    mask::mask_exchange(&masker.clone_without_secrets(), &mut recorded);
                }
                Ok(ComparisonCase {
                    recorded,
                    base: Vec::new(),
                    candidate: Some(candidate.read_exchange(paired_index)?),
                })
            }
            Self::Replays(replays) => {
                let base = replays.base.iter().filter_map(|spool| spool.get(position).transpose());
                Ok(ComparisonCase {
                    recorded: replays.recorded.get_required(position)?,
                    base: base.collect::<Result<_, _>>()?,
                    candidate: replays.target.get(position)?,
                })
            }
        }
    }
}
