//! Builds a URL in which interpolated values cannot change the structure.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::effects::{SecretRef, SecretTemplate, SecretTemplateBuilder, TemplateSegment};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
/// The placeholder in `structure` for a dot that came from an interpolated value.
const DOT_PLACEHOLDER: &str = "\0";

#[derive(Default)]
pub struct UrlBuilder {
    text: SecretTemplateBuilder,
    /// The URL with placeholders for secrets and for the dots of values that consist only of dots.
    structure: String,
    has_content: bool,
}

impl UrlBuilder {
    pub fn push_literal(&mut self, literal: &str) {
        self.text.push_literal(literal);
        self.structure.push_str(literal);
        self.has_content = true;
    }

    /// A value that starts the URL is used verbatim as its base. Any other is percent-encoded.
    pub fn push_value(&mut self, value: &str) {
        if !self.has_content {
            self.push_literal(value);
        } else if value.bytes().all(|byte| byte == b'.') {
            self.text.push_literal(value);
            self.structure.push_str(&DOT_PLACEHOLDER.repeat(value.len()));
        } else {
            utf8_percent_encode(value, RESERVED).for_each(|encoded| self.push_literal(encoded));
        }
    }

    pub fn push_secret(&mut self, secret: SecretRef) {
        self.text.push_secret(secret);
        self.structure.push('s');
        self.has_content = true;
    }

    /// Whether the URL so far ends in a host or a path segment, like a base URL without its path.
    pub fn ends_in_host_or_segment(&self) -> bool {
        !self.structure.contains(['?', '#'])
            && self.structure.ends_with(|last: char| last.is_alphanumeric() || last == ']')
    }

    pub fn has_dot_segment(&self) -> bool {
        let path = self.structure.split(['?', '#']).next().unwrap_or_default();
        path.split(['/', '\\']).filter(|segment| segment.contains(DOT_PLACEHOLDER)).any(|segment| {
            let dots =
                segment.to_ascii_lowercase().replace("%2e", ".").replace(DOT_PLACEHOLDER, ".");
            matches!(dots.as_str(), "." | "..")
        })
    }

    pub fn finish(self) -> SecretTemplate {
        self.text.finish()
    }

    pub fn finish_with_query(self, query: &[(String, SecretTemplate)]) -> SecretTemplate {
        if query.is_empty() {
            return self.finish();
        }
        let before_fragment = self.structure.split('#').next().unwrap_or_default();
        let mut separator = match before_fragment.contains('?') {
            true if before_fragment.ends_with(['?', '&']) => "",
            true => "&",
            false => "?",
        };
        let mut url = SecretTemplateBuilder::default();
        for segment in self.text.finish().segments() {
            match segment {
                // Drop the fragment: it is never sent, and an appended query would become part of
                // it.
                TemplateSegment::Literal(data) if data.contains('#') => {
                    url.push_literal(data.split('#').next().unwrap_or_default());
                    break;
                }
                TemplateSegment::Literal(data) => url.push_literal(data),
                TemplateSegment::Secret(secret) => url.push_secret(secret),
            }
        }
        for (name, value) in query {
            url.push_literal(std::mem::replace(&mut separator, "&"));
            push_encoded(&mut url, name);
            url.push_literal("=");
            for segment in value.segments() {
                match segment {
                    TemplateSegment::Literal(data) => push_encoded(&mut url, data),
                    TemplateSegment::Secret(secret) => url.push_secret(secret),
                }
            }
        }
        url.finish()
    }
}

fn push_encoded(url: &mut SecretTemplateBuilder, data: &str) {
    utf8_percent_encode(data, RESERVED).for_each(|encoded| url.push_literal(encoded));
}
