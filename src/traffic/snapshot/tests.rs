//! Tests reading and writing snapshot files.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::*;
use crate::util::resolved_path::ResolvedPath;

const LINE: &str = r#"{"id":"a","request":{"method":"GET","path":"/a"},"response":{"status":200,"body":{"json":["é",-1.5e3,true]}}}"#;

impl Request {
    /// `request_line` is a method and a path, such as `GET /products`.
    pub fn from_line(request_line: &str) -> Self {
        let (method, path) = request_line.split_once(' ').unwrap();
        Self { method: method.into(), path: path.into(), ..Self::default() }
    }

    pub fn with_body(mut self, content_type: &str, body: impl ToString) -> Self {
        self.headers.append("content-type", content_type);
        self.set_body(body.to_string().as_bytes());
        self
    }
}

#[test]
fn last_line_truncated_at_any_byte_is_skipped_with_warning() {
    let complete = format!("{LINE}\n").repeat(3).into_bytes();
    for end in complete.len() - LINE.len()..complete.len() - 1 {
        let source = std::io::Cursor::new(complete[..end].to_vec());
        let mut reader =
            SnapshotReader::new(&ResolvedPath::from_absolute("/s.jsonl".as_ref()), source);
        assert_eq!(reader.by_ref().map(Result::unwrap).count(), 2);
        assert!(reader.warning().is_some(), "truncated at {end}");
    }
}

#[test]
fn append_repairs_truncated_last_line_and_sets_mode_0600() {
    let directory = tempfile::tempdir().unwrap();
    let (complete, path) = (format!("{LINE}\n").repeat(3), directory.path().join("s.jsonl"));
    for (truncated_bytes, expected_line_count) in [(0, 4), (1, 4), (9, 3)] {
        fs::write(&path, &complete[..complete.len() - truncated_bytes]).unwrap();
        let mut writer = SnapshotWriter::create(&path, IfExists::Append).unwrap();
        writer.write(&Exchange::default()).unwrap();
        writer.finish().unwrap();
        let reader = SnapshotReader::open(&ResolvedPath::from_absolute(&path)).unwrap();
        assert_eq!(reader.map(Result::unwrap).count(), expected_line_count);
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
}

#[test]
fn request_body_round_trips_exactly_through_valid_json_line() {
    let deeply_nested = "[".repeat(200) + &"]".repeat(200);
    for request_body in [
        "{\n  \"b\": 1.0,\r\n \"a\": \"\\u00e9 \"\n}\n",
        r#"{"a":1, "a":2}"#,
        "{",
        "1e999",
        r#""\ud800""#,
        &deeply_nested,
    ] {
        let request = Request::from_line("POST /a").with_body("application/json", request_body);
        let line = serde_json::to_string(&Exchange { request, ..Exchange::default() }).unwrap();
        assert_eq!(line.lines().count(), 1);
        serde_json::from_str::<serde_json::Value>(&line).unwrap();
        assert_eq!(
            serde_json::from_str::<Exchange>(&line).unwrap().request.wire_body(),
            request_body.as_bytes()
        );
    }
}
