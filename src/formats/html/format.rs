//! Detects whether markup is HTML or XML when the step has no `as` option.

use std::sync::LazyLock;

use foldhash::HashSet;
use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MarkupFormat {
    Html,
    Xml,
}

pub enum FormatDetection {
    Certain(MarkupFormat),
    /// Well formed, with features of both formats. Contains the construct that suggests XML.
    Ambiguous(String),
    /// Not well formed, with features of XML.
    Malformed,
}

/// Root elements that indicate an HTML fragment, even after an XML declaration.
const HTML_ROOTS: [&str; 9] = ["head", "body", "div", "p", "span", "section", "main", "ul", "form"];
const VOID_ELEMENTS: &str =
    "area base br col embed frame hr img input link meta param source track wbr";
const CONTAINER_ELEMENTS: &str = "a abbr acronym address article aside audio b bdi bdo big blockquote \
    body button canvas caption center cite code colgroup data datalist dd del details dfn dialog div \
    dl dt em fieldset figcaption figure font footer form frameset h1 h2 h3 h4 h5 h6 head header \
    hgroup html i iframe ins kbd label legend li listing main map mark marquee math menu meter nav \
    nobr noembed noframes noscript object ol optgroup option output p picture pre progress q rp rt \
    ruby s samp script search section select selectedcontent slot small span strike strong style \
    sub summary sup svg table tbody td template textarea tfoot th thead time title tr tt u ul var \
    video xmp";

pub fn detect_format(text: &str) -> FormatDetection {
    const HTML: FormatDetection = FormatDetection::Certain(MarkupFormat::Html);
    const XML: FormatDetection = FormatDetection::Certain(MarkupFormat::Xml);
    let mut reader = Reader::from_str(text);
    let mut is_declared = false;
    let root = loop {
        match reader.read_event() {
            Ok(Event::Decl(_)) => is_declared = true,
            Ok(Event::DocType(name))
                if !is_declared && name.trim().eq_ignore_ascii_case("html") =>
            {
                return HTML;
            }
            Ok(Event::Comment(_) | Event::PI(_) | Event::DocType(_)) => {}
            Ok(Event::Text(text)) if text.trim().is_empty() => {}
            Ok(Event::Start(root) | Event::Empty(root)) => break root,
            _ => return HTML,
        }
    };
    let name = get_lowercase_name(&root);
    let is_known_root = is_html_name(&name);
    let has_namespace = root.split_whitespace().any(|part| match is_known_root {
        true => part.starts_with("xmlns=") && !part.contains("1999/xhtml"),
        false => part.starts_with("xmlns"),
    });
    if name == "html" || (name == "svg" && !is_declared) {
        return HTML;
    }
    if (is_declared || has_namespace) && !HTML_ROOTS.contains(&&*name) {
        return XML;
    }
    let evidence = FormatEvidence::collect(text);
    let is_mostly_unknown = evidence.unknown_name_count > evidence.html_name_count;
    let has_xml_root = !is_known_root && !name.contains(':');
    if has_xml_root && (evidence.has_link_end_tag || !evidence.has_html_feature) {
        return XML;
    }
    if evidence.is_malformed {
        let has_xml_feature = evidence.xml_syntax.is_some() || evidence.unknown_name.is_some();
        let is_html = !has_xml_feature || (evidence.has_html_feature && !is_mostly_unknown);
        return if is_html { HTML } else { FormatDetection::Malformed };
    }
    match evidence.xml_syntax {
        Some(_) if is_mostly_unknown && !evidence.has_html_feature => XML,
        syntax => syntax.or(evidence.unknown_name).map_or(HTML, FormatDetection::Ambiguous),
    }
}

/// Features of the markup that indicate its format.
#[derive(Default)]
struct FormatEvidence {
    is_malformed: bool,
    /// Syntax that only HTML allows, or an element or attribute that only HTML renders.
    has_html_feature: bool,
    /// Indicates a feed, whose entries may embed HTML.
    has_link_end_tag: bool,
    /// The first construct that parses to a different tree in HTML, such as `<id/>`.
    xml_syntax: Option<String>,
    /// The first non-HTML tag. Prefixed tags, such as Word's `<o:p>`, occur in both formats.
    unknown_name: Option<String>,
    unknown_name_count: usize,
    html_name_count: usize,
}

impl FormatEvidence {
    fn collect(text: &str) -> Self {
        let mut reader = Reader::from_str(text);
        let config = reader.config_mut();
        (config.check_end_names, config.allow_unmatched_ends) = (false, true);
        config.allow_dangling_amp = true;
        let (mut evidence, mut open_names) = (Self::default(), Vec::new());
        loop {
            match reader.read_event() {
                Ok(Event::Start(tag)) => {
                    let name = evidence.add_tag(&tag);
                    if matches!(&*name, "svg" | "math" | "script") {
                        evidence.is_malformed |= reader.read_to_end(tag.name()).is_err();
                    } else {
                        open_names.push(name);
                    }
                }
                Ok(Event::Empty(tag)) => {
                    let name = evidence.add_tag(&tag);
                    if !is_void(&name) && name != "svg" {
                        evidence.xml_syntax.get_or_insert_with(|| format!("`<{}/>`", tag.name().0));
                    }
                }
                Ok(Event::End(tag)) => {
                    let name = tag.name().0.to_ascii_lowercase();
                    while let Some(unclosed) = open_names.pop_if(|open| *open != name) {
                        evidence.add_unclosed(&unclosed);
                    }
                    evidence.is_malformed |= open_names.pop().is_none();
                    evidence.has_link_end_tag |= name == "link";
                    if is_void(&name) {
                        evidence.xml_syntax.get_or_insert_with(|| format!("`</{name}>`"));
                    }
                }
                Ok(Event::CData(_)) => {
                    evidence.xml_syntax.get_or_insert_with(|| "`<![CDATA[`".to_owned());
                }
                Ok(Event::Eof) => break,
                Err(_) => {
                    evidence.is_malformed = true;
                    break;
                }
                Ok(_) => {}
            }
        }
        open_names.iter().for_each(|unclosed| evidence.add_unclosed(unclosed));
        evidence
    }

    /// Returns the lowercase name of `tag`.
    fn add_tag(&mut self, tag: &BytesStart) -> String {
        let name = get_lowercase_name(tag);
        let is_html = is_html_name(&name);
        if is_html {
            self.html_name_count += 1;
        } else if !name.contains(':') {
            self.unknown_name_count += 1;
            self.unknown_name.get_or_insert_with(|| format!("`<{}>`", tag.name().0));
        }
        self.has_html_feature |= matches!(&*name, "pre" | "textarea" | "script" | "style");
        for attribute in tag.attributes().with_checks(false) {
            let Ok(attribute) = attribute else {
                // The attribute has no value or no quotes.
                (self.is_malformed, self.has_html_feature) = (true, true);
                break;
            };
            let is_styling = matches!(attribute.key.0, "class" | "style" | "hidden");
            self.has_html_feature |= is_html && is_styling && name != "title";
        }
        name
    }

    fn add_unclosed(&mut self, name: &str) {
        self.is_malformed = true;
        // A truncated feed may end inside its `<link>` or `<source>`.
        self.has_html_feature |= matches!(name, "br" | "hr" | "img" | "input" | "wbr");
    }
}

pub fn get_lowercase_name(tag: &BytesStart) -> String {
    tag.name().0.to_ascii_lowercase()
}

/// A name with a hyphen may be a custom element.
fn is_html_name(name: &str) -> bool {
    static NAMES: LazyLock<HashSet<&str>> =
        LazyLock::new(|| CONTAINER_ELEMENTS.split(' ').chain(VOID_ELEMENTS.split(' ')).collect());
    name.contains('-') || NAMES.contains(name)
}

fn is_void(name: &str) -> bool {
    static NAMES: LazyLock<HashSet<&str>> = LazyLock::new(|| VOID_ELEMENTS.split(' ').collect());
    NAMES.contains(name)
}
