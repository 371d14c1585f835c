//! Tests of the `url` field in the output of an HTTP step.

use serde_json::json;

use super::{TOKEN_DECLARATION, create_sandbox_with_token};
use crate::support::{Reply, Sandbox, Server};

/// Redirects `/start` to `location`.
fn start_redirecting_server(location: &'static str) -> Server {
    Server::start(move |request| match request.path() {
        "/start" => Reply::text("").status(303).header("location", location),
        _ => Reply::text("ok"),
    })
}

#[test]
fn url_is_the_last_requested_url_without_userinfo() {
    let server = start_redirecting_server("items/41?code=DE&page_token=p2#notes");
    let (url, with_userinfo) = (&server.url, server.url.replace("//", "//eve:pw@"));
    let output = create_sandbox_with_token().run_and_verify(&format!(
        "- {{id: a, http.get: {{url: '{with_userinfo}/plain', query: {{q: a&b}}}}}}\n\
         - {{id: b, http.post: '{with_userinfo}/start'}}\n\
         - {{id: c, http.get: {{url: '{url}/start', save: out/file}}}}\n\
         - {{id: d, http.get: '{with_userinfo}/a@b?key=${{{{ secrets.token }}}}'}}\n\
         output: [steps.a.url, steps.b.url, steps.c.url, steps.d.url]\n{TOKEN_DECLARATION}"
    ));
    let redirected = format!("{url}/items/41?code=DE&page_token=p2#notes");
    let masked_url = format!("{url}/a@b?key={{secret:token}}");
    assert_eq!(output, json!([format!("{url}/plain?q=a%26b"), redirected, redirected, masked_url]));
}

#[test]
fn secret_url_is_masked_entirely() {
    let server = Server::start(|_| Reply::text("ok"));
    for prefix in ["http://", "HTTP://bot:pw@"] {
        let webhook = format!("{}/hook/Zq7", server.url.replace("http://", prefix));
        let sandbox = Sandbox::new().env("BROWSERFLOW_SECRET_TOKEN", &webhook);
        let steps =
            format!("- {{id: a, http.post: '${{{{ secrets.token }}}}'}}\n{TOKEN_DECLARATION}");
        assert_eq!(sandbox.run_and_verify(&steps)["url"], "{secret:token}");
        sandbox.assert_no_file_contains("hook/Zq7");
    }
}

#[test]
fn credentials_in_redirect_url_are_masked() {
    for location in [
        "/done?access_token=Vb83kQm1Zr7TxPw40Lc9",
        "/done#state=1&id_token=Vb83kQm1Zr7TxPw40Lc9",
        "/done?code=Vb83kQm1Zr7TxPw40Lc9&state=1",
        "/done?ticket=ST-4-Vb83kQm1Zr7TxPw40Lc9",
        "/file?X-Amz-Expires=60&X-Amz-Signature=Vb83kQm1Zr7TxPw40Lc9",
        "/file?Expires=60&Signature=Vb83kQm1Zr7TxPw40Lc9%3D",
        "/file?sv=2024&sig=Vb83kQm1Zr7TxPw40Lc9",
        "/login?next=%2Freset%3Ftoken%3DVb83kQm1Zr7TxPw40Lc9",
        "/cart;jsessionid=Vb83kQm1Zr7TxPw40Lc9.node1?step=2",
        "/shop;v=2;sid=Vb83kQm1Zr7TxPw40Lc9/cart",
        "/(S(Vb83kQm1Zr7TxPw40Lc9))/cart.aspx",
        "/cart?PHPSESSID=Vb83kQm1Zr7TxPw40Lc9",
        "/cart?step=2&sid=Vb83kQm1Zr7TxPw40Lc9",
        "/cart?step=2;session_id=Vb83kQm1Zr7TxPw40Lc9",
        "/cart?osCsid=Vb83kQm1Zr7TxPw40Lc9",
        "/app#/cart?sid=Vb83kQm1Zr7TxPw40Lc9",
        "/login?next=%2Fcart%3Bjsessionid%3DVb83kQm1Zr7TxPw40Lc9",
    ] {
        let (server, sandbox) = (start_redirecting_server(location), Sandbox::new());
        let output =
            sandbox.run_and_verify(&format!("- {{id: a, http.get: '{}/start'}}", server.url));
        assert!(output["url"].as_str().unwrap().contains("{secret:"), "{output}");
        sandbox.assert_no_file_contains("Vb83kQm1Zr7TxPw40Lc9");
    }
}

#[test]
fn captured_url_can_be_requested_again() {
    let target = "/file?Signature=Hn52wYd8Ks0EjRu61Ga3";
    let (server, sandbox) = (start_redirecting_server(target), Sandbox::new());
    let output = sandbox.run_and_verify(&format!(
        "- {{id: a, http.get: '{}/start', secrets: {{link: .url}}}}\n\
         - {{id: b, http.put: '${{{{ secrets.link }}}}'}}\n\
         output: [steps.a.url, steps.b.url]",
        server.url
    ));
    assert_eq!(output, json!(["{secret:link}", "{secret:link}"]));
    assert_eq!(server.request_lines()[2], format!("PUT {target}"));
    sandbox.assert_no_file_contains("Hn52wYd8Ks0EjRu61Ga3");
}

#[test]
fn parameters_that_are_not_session_ids_are_kept() {
    let location =
        "/talks;year=2031?sid=812&session=spring-keynote&address_id=Vb83kQm1Zr7TxPw40Lc9";
    let server = start_redirecting_server(location);
    let output =
        Sandbox::new().run_and_verify(&format!("- {{id: a, http.get: '{}/start'}}", server.url));
    assert_eq!(output["url"], format!("{}{location}", server.url));
}
