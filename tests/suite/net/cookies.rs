//! Tests of cookies and headers with non-ASCII bytes, and of cookie expiry dates.

use std::io::BufRead;
use std::sync::{Arc, Mutex};

use serde_json::json;

use super::start_raw_server;
use crate::support::{Reply, Sandbox, Server};

/// Sends `first_response_head` for `/first`, and echoes the `Cookie` header of other requests.
struct RawServer {
    url: String,
    request_lines: Arc<Mutex<Vec<Vec<u8>>>>,
}

impl RawServer {
    fn start(first_response_head: &'static [u8]) -> Self {
        let request_lines = Arc::new(Mutex::new(Vec::new()));
        let log = request_lines.clone();
        let url = start_raw_server(move |mut connection| {
            let lines = (&mut connection.0).split(b'\n').map_while(Result::ok);
            let lines = lines.map(|line| line.trim_ascii().to_vec());
            let lines: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let is_first = lines.first().is_some_and(|line| line.starts_with(b"GET /first "));
            let cookies = lines.iter().find(|line| line.starts_with(b"Cookie:")).cloned();
            log.lock().unwrap().extend(lines);
            connection.send(if is_first { first_response_head } else { b"HTTP/1.1 200 OK\r\n" });
            connection
                .send("Content-Type: text/plain; charset=latin1\r\nConnection: close\r\n\r\nok ");
            connection.send(cookies.unwrap_or_default());
        });
        Self { url, request_lines }
    }

    #[track_caller]
    fn assert_received(&self, expected: &[u8]) {
        let lines = self.request_lines.lock().unwrap();
        let escaped: Vec<_> = lines.iter().map(|line| line.escape_ascii().to_string()).collect();
        assert!(lines.iter().any(|line| line == expected), "{escaped:#?}");
    }
}

#[test]
fn non_ascii_cookies_are_sent_back_byte_for_byte_and_masked() {
    let server = RawServer::start(
        b"HTTP/1.1 200 OK\r\nSet-Cookie: a=1\r\nSet-Cookie: b=Jos\xe9-7Hq2Lm90Xc4Vt\r\n\
          Set-Cookie: c=5Rk8Wn31Yd6Pz-voil\xc3\xa0; Path=/\r\nSet-Cookie: \xc3\xa9=2\r\n",
    );
    let sandbox = Sandbox::new();
    let output = sandbox.run_and_verify(&format!(
        "- {{id: a, http.get: '{0}/first'}}\n\
         - {{id: b, http.get: {{url: '{0}/next', headers: {{cookie: 'own=東京'}}}}}}",
        server.url
    ));
    server.assert_received(
        b"Cookie: own=\xe6\x9d\xb1\xe4\xba\xac; a=1; b=Jos\xe9-7Hq2Lm90Xc4Vt; \
          c=5Rk8Wn31Yd6Pz-voil\xc3\xa0; \xc3\xa9=2",
    );
    let body = output["body"].as_str().unwrap();
    assert!(body.contains("b={secret:cookie.b}; c={secret:cookie.c}"), "{body}");
    sandbox.assert_no_file_contains("7Hq2Lm90Xc4Vt");
    sandbox.assert_no_file_contains("5Rk8Wn31Yd6Pz");
}

#[test]
fn non_ascii_browser_cookies_are_sent_back_byte_for_byte_and_masked() {
    let server = RawServer::start(
        b"HTTP/1.1 200 OK\r\nSet-Cookie: a=1\r\nSet-Cookie: b=Jos\xe9-7Hq2Lm90Xc4Vt\r\n\
          Set-Cookie: c=5Rk8Wn31Yd6Pz-voil\xc3\xa0\r\n",
    );
    let sandbox = Sandbox::new();
    sandbox.run_and_verify(&format!(
        "- {{id: a, browser: [goto: '{0}/first']}}\n\
         - {{id: b, http.get: {{url: '{0}/next', cookies: browser, headers: {{cookie: own=1}}}}}}",
        server.url
    ));
    server.assert_received(
        b"Cookie: own=1; a=1; b=Jos\xe9-7Hq2Lm90Xc4Vt; c=5Rk8Wn31Yd6Pz-voil\xc3\xa0",
    );
    sandbox.assert_no_file_contains("7Hq2Lm90Xc4Vt");
    sandbox.assert_no_file_contains("5Rk8Wn31Yd6Pz");
}

#[test]
fn non_ascii_header_values_are_sent_and_received() {
    let server = RawServer::start(b"HTTP/1.1 200 OK\r\nX-A: Malm\xf6\r\nX-B: Malm\xc3\xb6\r\n");
    let output = Sandbox::new().run_and_verify(&format!(
        "- {{id: a, http.get: {{url: '{}/first', body: hi,\n   \
           headers: {{x-tag: 'Łódź ✓', content-type: 'text/csv; name=é'}}}}}}\n\
         output: 'steps.a.headers | [.[\"x-a\"], .[\"x-b\"]]'",
        server.url
    ));
    assert_eq!(output, json!(["Malmö", "Malmö"]));
    server.assert_received("X-Tag: Łódź ✓".as_bytes());
    server.assert_received("Content-Type: text/csv; name=é".as_bytes());
}

#[test]
fn non_ascii_location_is_followed_byte_for_byte() {
    let server = RawServer::start(b"HTTP/1.1 302 Found\r\nLocation: /caf\xe9?q=\xc3\xa9%20\r\n");
    Sandbox::new().run_and_verify(&format!("- {{id: a, http.get: '{}/first'}}", server.url));
    server.assert_received(b"GET /caf%E9?q=%C3%A9%20 HTTP/1.1");
}

#[test]
fn expiry_dates_are_parsed_by_rfc_6265() {
    const EXPIRED: [&str; 7] = [
        "Sat, 03 Feb 2001 04:05:06 -0500",
        "3 february 2001 4:5:6",
        "Mon, 03-Feb-01 04:05:06 CET",
        "\"Feb 3rd 04:05:06am 1999\"",
        "04:05:06 3/FEB/70",
        "Mon, 01 Jan 1601 00:00:00 GMT",
        "2001 Feb 03 04:05:06",
    ];
    /// Dates that are in the future, or invalid and therefore ignored.
    const RETAINED: [&str; 7] = [
        "03-Feb-69 04:05:06 UTC",
        "31 Dec 9999 23:59:59 GMT",
        "30 Feb 2001 04:05:06 GMT",
        "03 Feb 1600 04:05:06 GMT",
        "03 Feb 2001 24:05:06 GMT",
        "03 Feb 2001",
        "03 Feb 2001 04:05:06 UTC; Max-Age=600",
    ];
    let server = Server::start(|request| {
        let lines = |prefix: &'static str, dates: [&'static str; 7]| {
            (0..).zip(dates).map(move |(index, date)| format!("{prefix}{index}=1; expires={date}"))
        };
        let reply = Reply::text(request.headers.get("cookie").unwrap_or_default());
        let lines = lines("expired", EXPIRED).chain(lines("k", RETAINED));
        lines.fold(reply, |reply, line| reply.header("set-cookie", &line))
    });
    let steps = format!("- {{id: a, http.get: '{0}'}}\n- {{id: b, http.get: '{0}'}}", server.url);
    Sandbox::new().run_and_verify(&steps);
    let expected = "k0=1; k1=1; k2=1; k3=1; k4=1; k5=1; k6=1";
    assert_eq!(server.requests()[1].headers.get("cookie"), Some(expected));
}
