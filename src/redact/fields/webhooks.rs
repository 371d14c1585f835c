//! Scans for webhook URLs whose path contains the credential.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::{Escape, FieldScanner};

/// Patterns for the URL text before the secret segment. `_` matches any segment.
const URL_PREFIXES: [&str; 5] = [
    r"hooks\.slack\.com/(?:services|triggers|commands|actions|workflows/_)/_/_/",
    r"discord(?:app)?\.com/api/(?:v[0-9]+/)?webhooks/_/",
    r"api\.telegram\.org/(?:file/)?bot",
    r"webhook\.office\.com/webhookb2/_/IncomingWebhook/",
    r"hooks\.zapier\.com/hooks/catch/_/",
];

static WEBHOOK_PATTERN: LazyLock<Regex> = LazyLock::new(|| {
    const SEGMENT: &str = r"[\w@:%\[\]-]+";
    // JSON may escape the slashes.
    let prefixes = URL_PREFIXES.join("|").replace('/', r"\\?/").replace('_', SEGMENT);
    Regex::new(&format!("(?-u)(?:{prefixes})({SEGMENT})")).expect("a valid pattern")
});

impl FieldScanner<'_> {
    pub(super) fn scan_webhooks(&mut self, text: &[u8], region: Range<usize>) {
        const NAME: &[u8] = b"webhook_token";
        let Some(sensitivity) = (self.rule)(NAME) else { return };
        for matched in WEBHOOK_PATTERN
            .captures_iter(&text[region.clone()])
            .filter_map(|matched| matched.get(1))
        {
            let range = region.start + matched.start()..region.start + matched.end();
            self.add_field(NAME, sensitivity, text, range, Some(Escape::Percent));
        }
    }
}
