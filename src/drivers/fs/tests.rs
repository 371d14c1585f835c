//! Tests resuming an interrupted append.

use super::*;

fn encode_utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

/// Resumes an append of one row and returns the file's content. The file contained `at_intent` when
/// the intent was committed and `at_resume` on resume. This calls the driver directly, because a
/// kill cannot be timed to each byte of a write.
fn resume_text_append(at_intent: &str, at_resume: &str) -> String {
    String::from_utf8(resume_append(at_intent.as_bytes(), at_resume.as_bytes())).unwrap()
}

fn resume_append(at_intent: &[u8], at_resume: &[u8]) -> Vec<u8> {
    let root = tempfile::tempdir().unwrap();
    let path = root.path().join("rows.csv");
    fs::write(&path, at_resume).unwrap();
    let driver =
        FsDriver::new(root.path().into(), Vec::new(), Limits::default(), Default::default());
    let content = Payload::new("a,b\n1,2\n");
    let call = FileWrite {
        path: "rows.csv".to_owned(),
        mode: WriteMode::AppendCsv,
        content,
        encoding: None,
    };
    driver.write(&call, at_intent.len() as u64).unwrap();
    fs::read(path).unwrap()
}

#[test]
fn append_interrupted_at_any_byte_is_completed_once() {
    for (before, after) in [("", "a,b\n1,2\n"), ("b;a\r\n2;1", "b;a\r\n2;1\r\n2;1\r\n")] {
        for length in before.len()..=after.len() {
            assert_eq!(resume_text_append(before, &after[..length]), after, "{length}");
        }
    }
}

#[test]
fn resumed_append_preserves_changes_made_after_intent() {
    let header = "a,b\n";
    assert_eq!(resume_text_append(header, "a,b\n11,2\n"), "a,b\n11,2\n1,2\n");
    assert_eq!(resume_text_append(header, "a,b\n1,2\n8,9\n"), "a,b\n1,2\n8,9\n");
    assert_eq!(resume_text_append(header, "a,b\n8,9\n1,2\n"), "a,b\n8,9\n1,2\n");
    let appended_later = encode_utf16("a,b\n8,9\n1,2\n");
    assert_eq!(resume_append(&encode_utf16(header), &appended_later), appended_later);
    assert_eq!(resume_text_append("a,b\n8,9\n", ""), "a,b\n1,2\n");
}
