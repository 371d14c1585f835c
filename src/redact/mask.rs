//! The mask that replaces a secret in traffic.

use std::sync::LazyLock;

use memchr::memmem::Finder;

pub const REDACTED: &str = "[REDACTED]";
pub const REDACTED_IN_URL: &str = "%5BREDACTED%5D";

/// Omits the brackets, which may be escaped.
static MASK_FINDER: LazyLock<Finder> =
    LazyLock::new(|| Finder::new(REDACTED.trim_matches(['[', ']'])));

pub fn contains_mask(text: impl AsRef<[u8]>) -> bool {
    MASK_FINDER.find(text.as_ref()).is_some()
}

pub fn count_masks(text: &[u8]) -> usize {
    MASK_FINDER.find_iter(text).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mask_is_found_with_plain_or_escaped_brackets() {
        let text = format!("{REDACTED} {REDACTED_IN_URL} &#91;REDACTED&#93; redacted");
        assert_eq!(count_masks(text.as_bytes()), 3);
        assert!(contains_mask(REDACTED_IN_URL) && !contains_mask("[redacted]"));
    }
}
