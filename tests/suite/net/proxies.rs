//! Tests of the proxy environment variables.

use data_encoding::BASE64;
use serde_json::Value;

use crate::support::{Reply, Sandbox, Server};

/// Starts a proxy that responds with the decoded `Proxy-Authorization` header of each request.
fn start_proxy() -> Server {
    Server::start(|request| {
        let encoded = request.headers.get("proxy-authorization").unwrap_or("Basic ");
        let credentials = BASE64.decode(&encoded.as_bytes()["Basic ".len()..]).unwrap();
        Reply::text(format!("proxy {}", String::from_utf8(credentials).unwrap()))
    })
}

/// Returns the URL of `server` with a non-loopback address, which does not bypass the proxy.
fn get_proxied_url(server: &Server) -> String {
    server.url.replace("127.0.0.1", "0.0.0.0")
}

fn get_body(variables: &[(&str, &str)], url: &str) -> Value {
    let sandbox =
        variables.iter().fold(Sandbox::new(), |sandbox, (name, value)| sandbox.env(name, value));
    sandbox.run_and_verify(&format!("- {{id: a, http.get: '{url}'}}"))["body"].take()
}

#[test]
fn proxy_urls_are_parsed_as_curl_parses_them() {
    let (origin, proxy) = (Server::start(|_| Reply::text("direct")), start_proxy());
    let address = proxy.url.replace("http://", "");
    for (value, expected) in [
        ("ADDRESS", "proxy "),
        (" HTTP://ADDRESS/ ", "proxy "),
        ("kim:pw@ADDRESS/", "proxy kim:pw"),
        (r"http://EMEA\kim:a:b@ADDRESS", r"proxy EMEA\kim:a:b"),
        ("http://kim%40corp:p%2F@w/#@ADDRESS/path", "proxy kim@corp:p/@w/#"),
    ] {
        let variables = [("http_proxy", &*value.replace("ADDRESS", &address))];
        assert_eq!(get_body(&variables, &get_proxied_url(&origin)), expected, "{value}");
    }
}

#[test]
fn first_non_empty_variable_is_used() {
    let (origin, proxy) = (Server::start(|_| Reply::text("direct")), start_proxy());
    for variables in [
        [("http_proxy", ""), ("HTTP_PROXY", &*proxy.url)],
        [("http_proxy", &proxy.url), ("HTTP_PROXY", &origin.url)],
        [("HTTP_PROXY", ""), ("all_proxy", &proxy.url)],
        [("HTTP_PROXY", &proxy.url), ("all_proxy", &origin.url)],
    ] {
        assert_eq!(get_body(&variables, &get_proxied_url(&origin)), "proxy ", "{variables:?}");
    }
}

#[test]
fn no_proxy_matches_addresses_and_ranges() {
    let (origin, proxy) = (Server::start(|_| Reply::text("direct")), start_proxy());
    for (no_proxy, expected) in [
        ("*", "direct"),
        ("a.test, 0.0.0.0/8", "direct"),
        ("::1 0.0.0.0", "direct"),
        ("10.0.0.0/8,.0.0,.", "proxy "),
    ] {
        let variables = [("http_proxy", &*proxy.url), ("no_proxy", ""), ("NO_PROXY", no_proxy)];
        assert_eq!(get_body(&variables, &get_proxied_url(&origin)), expected, "{no_proxy}");
    }
}

#[test]
fn invalid_variable_is_named_without_its_password() {
    let origin = Server::start(|_| Reply::text("direct"));
    for (variable, value, expected) in [
        ("http_proxy", "ftp://kim:Wq82xLp0@127.0.0.1:1", "the scheme"),
        ("HTTP_PROXY", "http://kim:Wq82xLp0@127.0.0.1:99999", "the port"),
        ("ALL_PROXY", "http://kim:Wq82xLp0", "the port"),
        ("all_proxy", "kim:Wq82xLp0@", "expected a host"),
    ] {
        let sandbox = Sandbox::new().env(variable, value);
        let step = format!("http.post: '{}'", get_proxied_url(&origin));
        sandbox.assert_step_fails(
            &step,
            "network",
            "invalid_proxy_variable",
            &format!("{variable} is invalid: {expected}"),
        );
        sandbox.assert_no_file_contains("Wq82xLp0");
    }
    assert_eq!(origin.request_lines(), [""; 0]);
}
