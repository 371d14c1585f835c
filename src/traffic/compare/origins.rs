//! Replaces each build's origin with a placeholder, so that self-referencing links compare equal.

use std::borrow::Cow;

use crate::traffic::snapshot::Exchange;

const PLACEHOLDER: &str = "{origin}";

/// The encodings of each build's origin with their placeholders, longest first.
#[derive(Default)]
pub(super) struct OriginNormalizer(Vec<(String, &'static str)>);

impl OriginNormalizer {
    /// `include_host` adds the request's recorded `Host` header, which the response may contain.
    pub fn from_exchanges(exchanges: [&Exchange; 2], include_host: bool) -> Self {
        let mut addresses: Vec<(Option<&str>, &str)> = Vec::new();
        for exchange in exchanges {
            let origin = exchange.origin.as_deref().and_then(|origin| origin.split_once("://"));
            let origin = origin.map(|(scheme, rest)| (Some(scheme), rest.trim_end_matches('/')));
            let host =
                exchange.request.headers.get("host").filter(|_| include_host).map(|it| (None, it));
            for address in origin.into_iter().chain(host) {
                if !address.1.is_empty() && !addresses.iter().any(|known| known.1 == address.1) {
                    addresses.push(address);
                }
            }
        }
        if addresses.len() < 2 {
            return Self::default();
        }
        let mut encodings = Vec::new();
        for (scheme, host) in addresses {
            for scheme in ["http", "https"].into_iter().filter(|it| scheme.is_none_or(|s| s == *it))
            {
                let origin = format!("{scheme}://{host}");
                let percent_encoded = origin.replace(':', "%3A").replace('/', "%2F");
                encodings.extend(
                    [origin.replace('/', "\\/"), percent_encoded, origin]
                        .map(|it| (it, PLACEHOLDER)),
                );
            }
            // Require a port, because a bare host name also occurs in email addresses and text.
            if host.contains(':') {
                encodings.push((host.to_owned(), "{host}"));
            }
        }
        encodings.sort_by_key(|(encoding, _)| std::cmp::Reverse(encoding.len()));
        Self(encodings)
    }

    pub fn normalize<'a>(&self, text: Cow<'a, str>) -> Cow<'a, str> {
        self.0.iter().fold(text, |text, (encoding, placeholder)| {
            let (mut normalized, mut copied) = (String::new(), 0);
            for start in memchr::memmem::find_iter(text.as_bytes(), encoding) {
                let end = start + encoding.len();
                // `:300` must not match in `:3000`, nor `example.com` in `example.com.evil.org`.
                let is_partial_match = match text.as_bytes()[end..] {
                    [b'.' | b':' | b'-', next, ..] | [next, ..] => next.is_ascii_alphanumeric(),
                    [] => false,
                };
                if !is_partial_match {
                    normalized.extend([&text[copied..start], placeholder]);
                    copied = end;
                }
            }
            if copied == 0 { text } else { (normalized + &text[copied..]).into() }
        })
    }
}
