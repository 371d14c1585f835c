//! A pattern, a line break and a path. A pattern means the same when written out and read again.
#![no_main]

use browserflow::traffic::compare::Expectation;
use browserflow::traffic::pattern::EndpointPattern;
use browserflow::traffic::snapshot::Request;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (pattern, path) = text.split_once('\n').unwrap_or((text, "/"));
    let request = Request { method: "GET".into(), path: path.into(), ..Request::default() };
    assert!("*".parse::<EndpointPattern>().unwrap().matches(&request));
    drop(pattern.parse::<Expectation>());
    if let Ok(pattern) = pattern.parse::<EndpointPattern>() {
        let again: EndpointPattern = pattern.to_string().parse().unwrap();
        assert_eq!(pattern.matches(&request), again.matches(&request));
    }
});
