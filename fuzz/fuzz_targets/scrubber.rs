//! A content type, a line break and a body, in which `@` stands for a secret. The secret never
//! survives, and JSON stays JSON.
#![no_main]

use browserflow::redact::{Masked, Masker, SanitizeSettings, Scrubber};

const SECRET: &str = "s3/cr+et!xQ7zK9w-Lm2";

fn is_json(bytes: &[u8]) -> bool {
    serde_json::from_slice::<serde_json::Value>(bytes).is_ok()
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (content_type, body) = text.split_once('\n').unwrap_or(("", text));
    let body = body.replace('@', SECRET).into_bytes();
    let mut scrubber = Scrubber::default();
    scrubber.learn_declared("key", SECRET);
    let masker = Masker::new(&SanitizeSettings::default());
    masker.learn(SECRET);
    for hidden in [
        scrubber.body(content_type, &body, &mut Masked::default()),
        masker.body(content_type, &body),
    ] {
        assert!(!String::from_utf8_lossy(&hidden).contains(SECRET));
        assert!(is_json(&hidden) || !is_json(&body) || content_type != "application/json");
    }
});
