//! Replaces recorded CSRF tokens after a resume. A token is valid only in the session that issued
//! it, so requests in a new session send the new token. The journal stores the request as the flow
//! built it, so that it still verifies.

use std::borrow::Cow;
use std::collections::BTreeMap;

use foldhash::HashMap;

use super::fingerprint::get_text_body;
use crate::effects::{Call, HttpCall, MultipartPart, Reply, RequestBody, SecretTemplate};
use crate::redact::csrf::{self, TokenReplacer};

/// The token values in one reply, keyed by token name.
pub struct IssuedTokens(BTreeMap<String, Vec<String>>);

#[derive(Default)]
pub struct CsrfTokenStore {
    /// The first and the last recorded call that issued each token. Either page may no longer
    /// exist.
    issuers: HashMap<String, [usize; 2]>,
    /// The latest token from each host that can be fetched again.
    latest_by_host: HashMap<String, String>,
    /// Maps a token from the reply to a write to a refetchable token of the same session.
    substitutes: HashMap<String, String>,
    renewed: HashMap<String, String>,
}

impl IssuedTokens {
    /// Returns `None` if the reply contains no tokens.
    pub fn from_reply(call: &Call, reply: &Reply) -> Option<Self> {
        let Reply::Http(reply) = reply else { return None };
        let mut by_name = BTreeMap::<_, Vec<_>>::new();
        let tokens =
            csrf::find_tokens(&reply.headers, &get_text_body(call, reply).unwrap_or_default());
        // A mask is not a token, and a server must not be able to inject a secret reference.
        for (name, value) in tokens.into_iter().filter(|(_, value)| !value.contains('{')) {
            by_name.entry(name).or_default().push(value);
        }
        (!by_name.is_empty()).then_some(Self(by_name))
    }

    fn values(&self) -> impl Iterator<Item = &String> {
        self.0.values().flatten()
    }
}

impl CsrfTokenStore {
    pub fn record_tokens(&mut self, issuer: usize, host: &str, issued: &IssuedTokens) {
        for value in issued.values() {
            self.issuers.entry(value.clone()).or_insert([issuer; 2])[1] = issuer;
            self.latest_by_host.insert(host.to_owned(), value.clone());
        }
    }

    /// Records the tokens from the reply to a call that cannot be repeated.
    pub fn record_unrepeatable_tokens(&mut self, host: &str, issued: &IssuedTokens) {
        for value in issued.values().filter(|value| !self.issuers.contains_key(*value)) {
            self.substitutes.extend(
                self.latest_by_host.get(host).map(|substitute| (value.clone(), substitute.clone())),
            );
        }
    }

    /// Returns the recorded calls that issued those tokens in `call` that are not yet renewed.
    pub fn find_issuers(&self, call: &Call) -> Vec<usize> {
        let mut issuer_indices = Vec::new();
        if let (Call::Http(call), false) = (call, self.issuers.is_empty()) {
            replace_tokens(&mut call.clone(), &mut |sent| {
                let old = Some(self.resolve_substitute(sent))
                    .filter(|old| !self.renewed.contains_key(*old));
                issuer_indices
                    .extend(old.and_then(|old| self.issuers.get(old)).into_iter().flatten());
                None
            });
        }
        issuer_indices
    }

    /// Maps the tokens of `recorded` to those of `repeated`, by name and then by order.
    pub fn renew(&mut self, recorded: &IssuedTokens, repeated: &IssuedTokens) {
        for (name, old) in &recorded.0 {
            // If the page now has fewer forms, its remaining tokens are valid for this session too.
            let new = repeated.0.get(name).into_iter().flatten().cycle();
            self.renewed.extend(old.iter().cloned().zip(new.cloned()));
        }
    }

    /// Returns `call` with its recorded tokens replaced by the renewed ones.
    pub fn apply_renewed_tokens<'c>(&self, call: &'c Call) -> Cow<'c, Call> {
        let (Call::Http(call), false) = (call, self.renewed.is_empty()) else {
            return Cow::Borrowed(call);
        };
        let mut call = call.clone();
        replace_tokens(&mut call, &mut |sent| {
            self.renewed.get(self.resolve_substitute(sent)).cloned()
        });
        Cow::Owned(Call::Http(call))
    }

    fn resolve_substitute<'t>(&'t self, sent: &'t str) -> &'t str {
        self.substitutes.get(sent).map_or(sent, String::as_str)
    }
}

/// Calls `replace` with each complete value in `call` that could be a token.
fn replace_tokens(call: &mut HttpCall, replace: TokenReplacer) {
    call.url = SecretTemplate::from_encoded(csrf::replace_in_url(call.url.as_encoded(), replace));
    let content_type = call.headers.get("content-type").cloned().unwrap_or_default();
    let mut fields: Vec<_> = call.headers.iter_mut().collect();
    match &mut call.body {
        Some(RequestBody::Json(text) | RequestBody::Text(text)) => {
            let replaced =
                csrf::replace_in_body(content_type.as_encoded(), text.as_encoded(), replace);
            *text = SecretTemplate::from_encoded(replaced);
        }
        Some(RequestBody::Form(form)) => {
            fields.extend(form.iter_mut().map(|(name, text)| (&*name, text)))
        }
        Some(RequestBody::Multipart(parts)) => {
            fields.extend(parts.iter_mut().filter_map(|(name, part)| match part {
                MultipartPart::Text(text) => Some((&*name, text)),
                MultipartPart::File { .. } => None,
            }))
        }
        Some(RequestBody::File { .. }) | None => {}
    }
    for (name, text) in fields {
        if let Some(new) = csrf::replace_value(name.as_bytes(), text.as_encoded(), replace) {
            *text = SecretTemplate::from_literal(&new);
        }
    }
}
