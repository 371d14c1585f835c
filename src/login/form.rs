//! Finds the forms of a page that ask for an existing password.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use memchr::memmem;
use regex::{Regex, bytes};
use scraper::ElementRef;
use url::Url;

use super::endpoint::Endpoint;
use crate::effects::Payload;
use crate::formats::html::{self, HIDDEN_ATTRIBUTE};

/// A larger document is assumed not to be a login page and is not parsed.
const MAX_LOGIN_PAGE_BYTES: u64 = 4 << 20;

#[derive(Clone, Debug)]
pub struct PasswordForm {
    pub action: Endpoint,
    pub password_name: String,
    /// The names of the text and password inputs.
    pub field_names: BTreeSet<String>,
    pub button_labels: Vec<String>,
}

static PASSWORD_FIELD: LazyLock<bytes::Regex> = LazyLock::new(|| {
    bytes::Regex::new(r#"(?i-u)<input\s[^<>]*type\s*=\s*["']?password"#)
        .expect("the pattern is valid")
});

pub fn has_password_field(html: &[u8]) -> bool {
    PASSWORD_FIELD.is_match(html)
}

/// Returns the part of `html` that contains the password fields and their forms. A site may have
/// such a form on every page, and parsing each whole page would cost more than fetching it.
fn find_form_markup(html: &[u8]) -> Option<&[u8]> {
    let mut fields = PASSWORD_FIELD.find_iter(html);
    let first = fields.next()?;
    let last = fields.last().unwrap_or(first);
    // In a rendered page, an ancestor of the form may hide it.
    if memmem::find(&html[..last.start()], HIDDEN_ATTRIBUTE.as_bytes()).is_some() {
        return Some(html);
    }
    let start = memmem::rfind(&html[..first.start()], b"<form").unwrap_or(0);
    let end = memmem::find(&html[last.end()..], b"</form>")
        .map_or(html.len(), |offset| last.end() + offset);
    Some(&html[start..end])
}

/// Whether a label or path contains a common word for logging in.
pub fn contains_login_keyword(text: &str) -> bool {
    static WORD: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(
            r"(?i)(log|sign)[ _-]?(in|on)(?-i:[^a-z]|$)|anmelden|connexion|connecter|sesión|entrar|accedi|войти|ログイン|登录|로그인",
        )
        .expect("the pattern is valid")
    });
    WORD.is_match(text)
}

pub fn contains_logout_keyword(text: &str) -> bool {
    static WORD: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new("(?i-u)(log|sign)[_-]?(out|off)").expect("the pattern is valid")
    });
    WORD.is_match(text)
}

/// Excludes forms that set a password: those with several password fields or with `new-password`.
pub fn find_password_forms(html: &Payload, url: &Url) -> Vec<PasswordForm> {
    let bytes = (html.size() <= MAX_LOGIN_PAGE_BYTES).then(|| html.bytes().ok()).flatten();
    let Some(markup) = bytes.as_deref().and_then(find_form_markup) else { return Vec::new() };
    let Ok(document) = html::parse_html(&String::from_utf8_lossy(markup)) else {
        return Vec::new();
    };
    let root = document.root_element();
    let mut visited = foldhash::HashSet::default();
    (root.descendent_elements())
        .filter(|element| get_input_type(*element).as_deref() == Some("password"))
        .filter(|password| !is_hidden(*password))
        // A script may submit fields that are outside any `<form>`.
        .map(|password| list_ancestors(password).find(|ancestor| ancestor.value().name() == "form"))
        .map(|form| form.unwrap_or(root))
        .filter(|form| visited.insert(form.id()))
        .filter_map(|form| parse_form(form, url))
        .collect()
}

fn parse_form(form: ElementRef, url: &Url) -> Option<PasswordForm> {
    let (mut passwords, mut field_names, mut button_labels) = (vec![], BTreeSet::new(), vec![]);
    for element in form.descendent_elements() {
        match get_input_type(element).as_deref() {
            Some("password" | "text" | "email" | "tel") if is_hidden(element) => {}
            Some(kind @ ("password" | "text" | "email" | "tel")) => {
                field_names.insert(element.attr("name").unwrap_or_default().to_owned());
                passwords.extend((kind == "password").then_some(element));
            }
            Some("submit") => button_labels.extend(element.attr("value").map(str::to_owned)),
            None if element.value().name() == "button" => {
                let words = element.text().flat_map(str::split_whitespace);
                button_labels.push(words.collect::<Vec<_>>().join(" "));
            }
            _ => {}
        }
    }
    let [password] = passwords[..] else { return None };
    let sets_password = password.attr("autocomplete") == Some("new-password");
    // Login forms also use `new-password`, to disable autofill.
    if sets_password && !button_labels.iter().any(|label| contains_login_keyword(label)) {
        return None;
    }
    Some(PasswordForm {
        action: Endpoint::from_url(&url.join(form.attr("action").unwrap_or_default()).ok()?),
        password_name: password.attr("name").unwrap_or_default().to_owned(),
        field_names,
        button_labels,
    })
}

fn get_input_type(element: ElementRef) -> Option<String> {
    let is_input = element.value().name() == "input";
    is_input.then(|| element.attr("type").unwrap_or("text").to_ascii_lowercase())
}

fn list_ancestors(element: ElementRef<'_>) -> impl Iterator<Item = ElementRef<'_>> {
    element.ancestors().filter_map(ElementRef::wrap)
}

fn is_hidden(element: ElementRef) -> bool {
    let is_marked = |node: ElementRef| node.attr(HIDDEN_ATTRIBUTE) == Some("");
    is_marked(element) || list_ancestors(element).any(is_marked)
}
