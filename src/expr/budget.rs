//! Tracks the work, size and stack budget of the evaluation on the current thread.
//!
//! jaq passes no context to a value's operators, so the budget is thread-local. An abort is
//! permanent: `try` and `?` can discard an error, but not the reason stored here.

use std::cell::Cell;

use super::EvalError;
use crate::util::limits::{Limits, MIB};
use crate::util::value::Value;

/// The maximum number of digits in a result of integer arithmetic.
pub const MAX_DIGITS: u64 = 4096;
const BYTES_WRITTEN_PER_UNIT: usize = 8;
const BYTES_READ_PER_UNIT: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum AbortReason {
    WorkLimit,
    SizeLimit,
    NestingLimit,
    RecursionLimit,
    DigitLimit,
    BacktrackingLimit,
    /// The expression read the unknown result of an assumed write.
    AssumedOutputRead,
}

struct Budget {
    remaining_work: Cell<u64>,
    max_bytes: Cell<u64>,
    /// Stacks grow downward on every supported platform.
    stack_limit: Cell<usize>,
    abort_reason: Cell<Option<AbortReason>>,
}

thread_local! {
    static BUDGET: Budget = const {
        Budget {
            remaining_work: Cell::new(0),
            max_bytes: Cell::new(0),
            stack_limit: Cell::new(0),
            abort_reason: Cell::new(None),
        }
    };
}

pub fn reset(limits: &Limits, stack_bytes: usize) {
    BUDGET.with(|budget| {
        budget.remaining_work.set(limits.expression_work);
        budget.max_bytes.set(limits.expression_mib.saturating_mul(MIB));
        budget.stack_limit.set(get_stack_address().saturating_sub(stack_bytes));
        budget.abort_reason.set(None);
    });
}

pub fn get_abort_reason() -> Option<AbortReason> {
    BUDGET.with(|budget| budget.abort_reason.get())
}

/// Aborts the evaluation. Only the first `reason` is stored and reported.
#[cold]
pub fn abort_evaluation(reason: AbortReason) -> AbortReason {
    BUDGET.with(|budget| {
        budget.remaining_work.set(0);
        budget.abort_reason.set(budget.abort_reason.get().or(Some(reason)));
    });
    reason
}

#[inline]
pub fn charge_work(units: usize) -> Result<(), AbortReason> {
    BUDGET.with(|budget| match budget.remaining_work.get().checked_sub(units as u64) {
        Some(remaining) => {
            budget.remaining_work.set(remaining);
            Ok(())
        }
        None => Err(abort_evaluation(AbortReason::WorkLimit)),
    })
}

/// Checks the stack limit, then charges one unit of work.
#[inline]
pub fn charge_recursive_step() -> Result<(), AbortReason> {
    if get_stack_address() < BUDGET.with(|budget| budget.stack_limit.get()) {
        return Err(abort_evaluation(AbortReason::RecursionLimit));
    }
    charge_work(1)
}

pub fn charge_byte_read(count: usize) -> Result<(), AbortReason> {
    charge_work(count / BYTES_READ_PER_UNIT)
}

/// Charges for appending `count` bytes to a string whose new length is `total`.
pub fn charge_byte_write(count: usize, total: usize) -> Result<(), AbortReason> {
    check_size(total)?;
    charge_work(count / BYTES_WRITTEN_PER_UNIT)
}

/// Charges for adding `count` items to an array or object whose new length is `total`.
pub fn charge_item_write(count: usize, total: usize) -> Result<(), AbortReason> {
    check_size(total.saturating_mul(size_of::<Value>()))?;
    charge_work(count)
}

pub fn check_size(bytes: usize) -> Result<(), AbortReason> {
    match bytes as u64 <= BUDGET.with(|budget| budget.max_bytes.get()) {
        true => Ok(()),
        false => Err(abort_evaluation(AbortReason::SizeLimit)),
    }
}

#[inline]
fn get_stack_address() -> usize {
    let marker = 0u8;
    (&raw const marker).addr()
}

impl AbortReason {
    pub fn to_error(self, limits: &Limits) -> EvalError {
        match self {
            Self::WorkLimit => EvalError::ExpressionWorkLimit { limit: limits.expression_work },
            Self::SizeLimit => EvalError::ExpressionSizeLimit { limit: limits.expression_mib },
            Self::NestingLimit => EvalError::ValueNestingLimit,
            Self::RecursionLimit => EvalError::RecursionLimit,
            Self::DigitLimit => EvalError::DigitLimit,
            Self::BacktrackingLimit => EvalError::BacktrackingLimit,
            Self::AssumedOutputRead => EvalError::AssumedOutputRead,
        }
    }
}
