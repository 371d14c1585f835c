//! Redacts secrets, for both flows and traffic.
//!
//! A secret is found by its value (`secret_set`, under any of the `escapes`) or by the name of its
//! field (`fields`, `names`). [`Scrubber`] replaces it with `{secret:NAME}` for flows, and
//! [`Masker`] with `[REDACTED]` for traffic. All other bytes are preserved.

pub mod csrf;
mod escapes;
mod false_positives;
mod fields;
mod mask;
mod masker;
mod names;
mod scrubber;
mod search;
mod secret_set;
mod source;
mod spans;
mod stream;
mod substitution;
#[cfg(test)]
mod tests;
mod utf16;

pub use escapes::URL_RESERVED;
pub use false_positives::{looks_like_password, may_occur_by_chance};
pub use mask::{REDACTED, REDACTED_IN_URL, contains_mask, count_masks};
pub use masker::{Masker, SanitizeSettings};
pub use names::find_well_known_name;
pub use scrubber::{MaskedNames, Scrubber};
pub use stream::StreamScrubber;
pub use substitution::FieldSubstitutions;
