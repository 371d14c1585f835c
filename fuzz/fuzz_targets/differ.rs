//! Two texts, parted by a NUL. JSON values differ exactly when their canonical forms do.
#![no_main]

use browserflow::diff;
use browserflow::util::value;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (before, after) = text.split_once('\0').unwrap_or((text, "null"));
    assert_eq!(diff::json(before, before), []);
    assert_eq!(diff::text(before, after).is_empty(), before == after);
    let changes = diff::json(before, after);
    if let [Ok(old), Ok(new)] = [before, after].map(|text| value::parse(&text.to_owned().into())) {
        let is_same = value::canonical(&old) == value::canonical(&new);
        assert!(is_same || !changes.is_empty());
        // Parsing drops repeated keys, which the differ reports.
        let (old, new) = (value::to_json(&old), value::to_json(&new));
        assert_eq!(diff::json(&old, &new).is_empty(), is_same);
    }
});
