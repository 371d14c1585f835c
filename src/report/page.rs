//! The layout and styles of every HTML report: a single file with no external resources.
//!
//! `page.css` lists the classes that page content can use.

use maud::{DOCTYPE, Markup, PreEscaped, Render, html};

/// Reports contain untrusted text. This policy keeps it from executing even if escaping fails.
const CONTENT_SECURITY_POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:";

/// A semantic colour. Renders as its CSS class.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tone {
    Success,
    Warning,
    Error,
    Muted,
}

impl Render for Tone {
    fn render_to(&self, out: &mut String) {
        out.push_str(match self {
            Self::Success => "good",
            Self::Warning => "notable",
            Self::Error => "bad",
            Self::Muted => "faint",
        });
    }
}

pub fn render(title: &str, content: Markup) -> String {
    render_layout(title, CONTENT_SECURITY_POLICY, content)
}

/// Renders a page with an additional `style` and one `script`, the only one its policy allows.
pub fn render_app(title: &str, content: Markup, style: &'static str, script: &str) -> String {
    let hash = ring::digest::digest(&ring::digest::SHA256, script.as_bytes());
    let hash = data_encoding::BASE64.encode(hash.as_ref());
    let policy = format!(
        "{CONTENT_SECURITY_POLICY}; script-src 'sha256-{hash}'; base-uri 'none'; form-action 'none'"
    );
    let content = html! { style { (PreEscaped(style)) } (content) script { (PreEscaped(script)) } };
    render_layout(title, &policy, content)
}

fn render_layout(title: &str, policy: &str, content: Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(policy);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                main { (content) }
                footer { "browserflow " (env!("CARGO_PKG_VERSION")) }
            }
        }
    };
    page.into_string()
}

pub fn render_badge(tone: Tone, text: &str) -> Markup {
    html! { span.badge.(tone) { (text) } }
}

/// Renders a row of large numbers, each above its label. A zero is muted.
pub fn render_statistics(figures: &[(usize, &str, Option<Tone>)]) -> Markup {
    html! {
        ul.figures {
            @for &(number, label, tone) in figures {
                li class=[if number == 0 { Some(Tone::Muted) } else { tone }] { b { (number) } " " (label) }
            }
        }
    }
}
