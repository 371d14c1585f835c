//! Lowers the arguments of an http step.

use http::HeaderName;

use super::values::TemplateContext;
use super::{LoweringContext, Yaml};
use crate::effects::{Auth, SignatureEncoding, SigningOptions};
use crate::expr::TemplatePart;
use crate::flow::Capability;
use crate::flow::diagnostics::FlowError;
use crate::flow::plan::{HttpBody, HttpStep, MultipartField, NodeKind, StepOperation, ValueNode};
use crate::redact::{find_well_known_name, looks_like_password};
use crate::util::value::{Value, ValueExt};

impl LoweringContext<'_, '_> {
    /// `key` is the step's YAML key, such as `http.get`.
    pub(super) fn lower_http(
        &mut self,
        key: &str,
        arguments: &Yaml,
        context: TemplateContext,
    ) -> Option<StepOperation> {
        let method = key.strip_prefix("http.")?.to_ascii_uppercase();
        for (key, capability) in [("save", Capability::Fs), ("cookies", Capability::Browser)] {
            arguments
                .get_entry(key)
                .iter()
                .for_each(|(key, _)| self.require_capability(key, capability));
        }
        self.check_double_escaping(arguments);
        for key in ["query", "json", "form", "multipart"] {
            arguments
                .get(key)
                .into_iter()
                .for_each(|fields| self.check_literal_credentials(fields));
        }
        Some(StepOperation::Http(Box::new(HttpStep {
            method,
            query: self.lower_pairs(arguments, "query", context),
            headers: self.lower_headers(arguments, context),
            body: self.lower_body(arguments, context),
            auth: arguments.get("auth").and_then(|auth| self.lower_auth(auth, context)),
            sign: arguments.get("sign").and_then(|sign| self.lower_signature(sign, context)),
            allowed_statuses: parse_status_codes(arguments),
            save_path: self.lower_argument(arguments, "save", context.without_secrets()),
            uses_browser_cookies: arguments.get("cookies").is_some(),
            url: self.lower_url(arguments.get_main_argument("url")?, context),
        })))
    }

    fn lower_url(&mut self, yaml: &Yaml, context: TemplateContext) -> ValueNode {
        let previous_error_count = self.diagnostics.error_count();
        let node = self.lower_template(yaml, context);
        let prefix = match &node.kind {
            NodeKind::Constant(Value::Null) => None,
            NodeKind::Constant(_) => Some(yaml.scalar_text()),
            NodeKind::Template(parts) => match parts.first() {
                // An expression may complete the scheme.
                Some(TemplatePart::Text(text)) if text.contains(['/', '.']) => Some(text.as_str()),
                _ => None,
            },
            _ => None,
        };
        let has_scheme = |prefix: &str| {
            let prefix = prefix.trim_start().to_ascii_lowercase();
            prefix.starts_with("http://") || prefix.starts_with("https://")
        };
        if self.diagnostics.error_count() == previous_error_count
            && prefix.is_some_and(|prefix| !has_scheme(prefix))
        {
            self.report_error(yaml, FlowError::new("a URL starts with `https://` or `http://`"));
        }
        node
    }

    /// Lowers name-value pairs: a mapping, or one expression that evaluates to an object.
    fn lower_pairs(
        &mut self,
        arguments: &Yaml,
        key: &str,
        context: TemplateContext,
    ) -> Option<ValueNode> {
        let yaml = arguments.get(key)?;
        let node = self.lower_template(yaml, context);
        let is_text = matches!(node.kind, NodeKind::Constant(_) | NodeKind::Template(_));
        if is_text && !node.is_error_placeholder() && !yaml.is_null() {
            let error = FlowError::new(format!("`{key}` must be a mapping of names to values"))
                .with_help("write a mapping, or one `${{ }}` that evaluates to an object");
            self.report_error(yaml, error);
        }
        Some(node)
    }

    fn lower_headers(&mut self, arguments: &Yaml, context: TemplateContext) -> Option<ValueNode> {
        let node = self.lower_pairs(arguments, "headers", context)?;
        let NodeKind::Map(values) = &node.kind else { return Some(node) };
        let mut names = foldhash::HashSet::default();
        for ((key, yaml), (_, value)) in arguments.get_entries("headers").iter().zip(values) {
            let Some(name) = self.parse_header_name(key) else { continue };
            if is_credential_header(name.as_str()) && !yaml.is_null() {
                self.require_secret(&format!("the `{name}` header"), yaml, value);
            }
            if name == http::header::AUTHORIZATION && arguments.get("auth").is_some() {
                self.report_error(
                    key,
                    FlowError::new("`auth` sets this header too").with_help("keep one of them"),
                );
            }
            if !names.insert(name) {
                self.report_error(
                    key,
                    FlowError::new(format!("the header `{}` is set twice", key.scalar_text())),
                );
            }
        }
        Some(node)
    }

    fn parse_header_name(&mut self, yaml: &Yaml) -> Option<HeaderName> {
        let name = yaml.as_scalar().filter(|name| !name.contains("${{") && !yaml.is_null())?;
        let report_invalid = |_| {
            self.report_error(yaml, FlowError::new(format!("`{name}` is not a valid header name")))
        };
        HeaderName::try_from(name).map_err(report_invalid).ok()
    }

    /// Requires a secret reference in `node`: any other credential would be written to the journal.
    fn require_secret(&mut self, subject: &str, yaml: &Yaml, node: &ValueNode) {
        if node.contains_secret() || node.is_error_placeholder() || yaml.is_omitted() {
            return;
        }
        if node.as_constant().is_some() {
            self.diagnostics.redact_span(yaml.span.clone());
        }
        self.report_missing_secret(subject, yaml);
    }

    /// Reports password-like literals under credential keys. Allows plain words, which may be
    /// intentional, as in a test of a wrong password.
    fn check_literal_credentials(&mut self, fields: &Yaml) {
        fields
            .items()
            .unwrap_or_default()
            .iter()
            .for_each(|item| self.check_literal_credentials(item));
        for (key, yaml) in fields.entries().unwrap_or_default() {
            let literal = yaml.as_scalar().filter(|text| !text.contains("${{"));
            if find_well_known_name(key.scalar_text().as_bytes()).is_some()
                && literal.is_some_and(|text| looks_like_password(text.as_bytes()))
            {
                self.diagnostics.redact_span(yaml.span.clone());
                self.report_missing_secret(&format!("`{}`", key.scalar_text()), yaml);
            }
            self.check_literal_credentials(yaml);
        }
    }

    fn report_missing_secret(&mut self, subject: &str, yaml: &Yaml) {
        let help = "declare `secrets: { token: {} }` at the top of the file, or capture one in a login step\n\
             with `secrets: { token: .body.access_token }`; then write `${{ secrets.token }}` here";
        self.report_error(
            yaml,
            FlowError::new(format!("{subject} contains no secret reference")).with_help(help),
        );
    }

    fn lower_credential(
        &mut self,
        parent: &Yaml,
        key: &str,
        context: TemplateContext,
    ) -> Option<ValueNode> {
        let node = self.lower_argument(parent, key, context)?;
        self.require_secret(&format!("`{key}`"), parent.get(key)?, &node);
        Some(node)
    }

    fn lower_auth(&mut self, auth: &Yaml, context: TemplateContext) -> Option<Auth<ValueNode>> {
        let Some(basic) = auth.get("basic") else {
            return self.lower_credential(auth, "bearer", context).map(Auth::Bearer);
        };
        let user = self.lower_argument(basic, "user", context);
        // Some APIs take their key as the user, with an empty or fixed password.
        let password = match user.as_ref().is_some_and(ValueNode::contains_secret)
            && basic.get_str("password").is_some_and(is_placeholder_password)
        {
            true => self.lower_argument(basic, "password", context),
            false => self.lower_credential(basic, "password", context),
        };
        Some(Auth::Basic { user: user?, password: password? })
    }

    fn lower_signature(
        &mut self,
        sign: &Yaml,
        context: TemplateContext,
    ) -> Option<SigningOptions<ValueNode>> {
        let key = self.lower_credential(sign, "key", context);
        let header = sign.get("header")?;
        for literal in [Some(header), sign.get("prefix")].into_iter().flatten() {
            if literal.scalar_text().contains("${{") {
                self.report_error(
                    literal,
                    FlowError::new("this value must be a literal, not a template"),
                );
            }
        }
        Some(SigningOptions {
            header: self.parse_header_name(header)?.to_string(),
            key: key?,
            prefix: sign.get_str("prefix").unwrap_or_default().to_owned(),
            encoding: match sign.get_str("encoding") {
                Some("base64") => SignatureEncoding::Base64,
                _ => SignatureEncoding::Hex,
            },
        })
    }

    fn lower_body(&mut self, arguments: &Yaml, context: TemplateContext) -> Option<HttpBody> {
        self.check_quoted_json(arguments);
        (self.lower_argument(arguments, "json", context).map(HttpBody::Json))
            .or_else(|| self.lower_pairs(arguments, "form", context).map(HttpBody::Form))
            .or_else(|| match arguments.get("body")? {
                body if body.entries().is_some() => {
                    self.lower_file_path(body, context).map(HttpBody::File)
                }
                _ => self.lower_argument(arguments, "body", context).map(HttpBody::Text),
            })
            .or_else(|| {
                let fields = arguments.get("multipart")?.entries()?.iter();
                let fields =
                    fields.filter(|(_, field)| !field.is_null()).filter_map(|(name, field)| {
                        Some((
                            name.scalar_text().to_owned(),
                            self.lower_multipart_field(field, context)?,
                        ))
                    });
                Some(HttpBody::Multipart(fields.collect()))
            })
    }

    fn lower_file_path(&mut self, parent: &Yaml, context: TemplateContext) -> Option<ValueNode> {
        self.require_capability(&parent.get_entry("file")?.0, Capability::Fs);
        self.lower_argument(parent, "file", context.without_secrets())
    }

    fn lower_multipart_field(
        &mut self,
        field: &Yaml,
        context: TemplateContext,
    ) -> Option<MultipartField> {
        if field.entries().is_none() {
            return Some(MultipartField::Text(self.lower_template(field, context)));
        }
        let context = context.without_secrets();
        Some(MultipartField::File {
            path: self.lower_file_path(field, context)?,
            filename: self.lower_argument(field, "filename", context),
            content_type: self.lower_argument(field, "content_type", context),
        })
    }
}

/// Returns the status codes under the `status` key of `parent`.
pub(super) fn parse_status_codes(parent: &Yaml) -> Vec<u16> {
    let items = parent.get("status").map_or(&[][..], Yaml::as_slice).iter();
    items.filter_map(|item| item.parse_literal()?.to_i64()?.try_into().ok()).collect()
}

fn is_placeholder_password(password: &str) -> bool {
    ["", "x", "X", "api_token", "x-oauth-basic"].contains(&password)
}

/// Whether the lowercase name `header` denotes authorization or an API key.
fn is_credential_header(header: &str) -> bool {
    let normalized = header.replace(['-', '_'], "");
    ["authorization", "apikey", "apitoken", "authtoken", "accesstoken", "privatetoken"]
        .iter()
        .any(|suffix| normalized.ends_with(suffix))
}
