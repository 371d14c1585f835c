//! Renders JUnit XML for CI servers.

use std::io;
use std::time::Duration;

use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use super::escape;

pub struct TestSuite {
    pub name: String,
    pub cases: Vec<TestCase>,
}

pub struct TestCase {
    pub name: String,
    pub time: Option<Duration>,
    pub outcome: TestOutcome,
    /// The text of the failure or error, or else the case's output.
    pub details: String,
}

/// Each variant except `Passed` has a one-line message.
pub enum TestOutcome {
    Passed,
    Failed(String),
    Error(String),
    Skipped(String),
}

impl TestOutcome {
    fn to_element(&self) -> Option<(&'static str, &str)> {
        match self {
            Self::Passed => None,
            Self::Failed(message) => Some(("failure", message)),
            Self::Error(message) => Some(("error", message)),
            Self::Skipped(message) => Some(("skipped", message)),
        }
    }
}

pub fn render(suites: &[TestSuite]) -> String {
    let mut writer = Writer::new_with_indent(Vec::new(), ' ', 2);
    write_suites(&mut writer, suites).expect("writing to memory succeeds");
    String::from_utf8(writer.into_inner()).expect("XML is written as UTF-8")
}

fn write_suites(writer: &mut Writer<Vec<u8>>, suites: &[TestSuite]) -> io::Result<()> {
    writer.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    let attributes =
        build_suite_attributes("browserflow", suites.iter().flat_map(|suite| &suite.cases));
    let root = writer.create_element("testsuites").with_attributes(borrow_attributes(&attributes));
    root.write_inner_content(|writer| {
        suites.iter().try_for_each(|suite| {
            let attributes = build_suite_attributes(&suite.name, suite.cases.iter());
            let element =
                writer.create_element("testsuite").with_attributes(borrow_attributes(&attributes));
            element.write_inner_content(|writer| {
                suite.cases.iter().try_for_each(|case| write_case(writer, &suite.name, case))
            })?;
            Ok(())
        })
    })?;
    Ok(())
}

fn build_suite_attributes<'a>(
    name: &str,
    cases: impl Iterator<Item = &'a TestCase> + Clone,
) -> [(&'static str, String); 5] {
    let count = |element_name: &str| {
        let elements = cases.clone().filter_map(|case| case.outcome.to_element());
        elements.filter(|(element, _)| *element == element_name).count().to_string()
    };
    [
        ("name", escape::escape_line(name).into_owned()),
        ("tests", cases.clone().count().to_string()),
        ("failures", count("failure")),
        ("errors", count("error")),
        ("skipped", count("skipped")),
    ]
}

fn borrow_attributes<'a>(
    attributes: &'a [(&'a str, String)],
) -> impl Iterator<Item = (&'a str, &'a str)> {
    attributes.iter().map(|(name, value)| (*name, value.as_str()))
}

fn write_case(writer: &mut Writer<Vec<u8>>, suite: &str, case: &TestCase) -> io::Result<()> {
    let names = [("classname", suite), ("name", &case.name)];
    let mut attributes =
        names.map(|(name, value)| (name, escape::escape_line(value).into_owned())).to_vec();
    attributes.extend(case.time.map(|time| ("time", format!("{:.3}", time.as_secs_f64()))));
    let element = writer.create_element("testcase").with_attributes(borrow_attributes(&attributes));
    let details = escape::escape_multiline(&case.details);
    let (name, message) = match case.outcome.to_element() {
        None if details.is_empty() => return element.write_empty().map(drop),
        None => ("system-out", None),
        Some((name, message)) => (name, Some(escape::escape_line(message))),
    };
    element.write_inner_content(|writer| {
        let message = message.as_deref().map(|message| ("message", message));
        let inner = writer.create_element(name).with_attributes(message);
        inner.write_text_content(BytesText::new(&details)).map(drop)
    })?;
    Ok(())
}
