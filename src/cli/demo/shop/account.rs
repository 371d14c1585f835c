//! The shop's account pages: a login with a one-time code, and a price list download.

use bytes::Bytes;
use http::header::{CONTENT_DISPOSITION, COOKIE, LOCATION, SET_COOKIE};
use http::request::Parts;
use http::{HeaderValue, Response, StatusCode};
use http_body_util::Full;
use maud::{DOCTYPE, Markup, html};

use super::PRODUCTS;
use crate::drivers::secrets::totp;
use crate::traffic::serve::build_response;

pub const PASSWORD: &str = "demo-shop-password";
pub const TOTP_SEED: &str = "MJZG653TMVZGM3DPO4QGIZLNN4";

pub struct Account {
    session_cookie: String,
}

impl Account {
    pub fn new() -> Self {
        Self { session_cookie: format!("session={}", uuid::Uuid::new_v4().simple()) }
    }

    pub fn handle_request(&self, head: &Parts, body: &[u8]) -> Response<Full<Bytes>> {
        let cookies = head.headers.get(COOKIE).and_then(|cookies| cookies.to_str().ok());
        let is_signed_in = cookies.is_some_and(|cookies| cookies.contains(&self.session_cookie));
        match (head.method.as_str(), head.uri.path()) {
            ("POST", _) if has_valid_credentials(body) => {
                let mut response = build_response(StatusCode::SEE_OTHER, "text/plain", "");
                let cookie = format!("{}; HttpOnly; Path=/account", self.session_cookie);
                let headers = response.headers_mut();
                headers.insert(LOCATION, HeaderValue::from_static("/account"));
                headers.insert(SET_COOKIE, cookie.parse().expect("the cookie is ASCII"));
                response
            }
            ("POST", _) => build_page_response(
                StatusCode::UNAUTHORIZED,
                render_login_form("Wrong password or code."),
            ),
            _ if !is_signed_in => build_page_response(StatusCode::OK, render_login_form("")),
            (_, "/account/prices.csv") => build_price_list_response(),
            _ => build_page_response(
                StatusCode::OK,
                html! { a href="/account/prices.csv" { "Price list" } },
            ),
        }
    }
}

fn has_valid_credentials(form: &[u8]) -> bool {
    let has_field = |name: &str, value: &str| {
        url::form_urlencoded::parse(form).any(|field| field.0 == name && field.1 == value)
    };
    let now = jiff::Timestamp::now().as_second();
    let mut codes = [now, now - 30]
        .into_iter()
        .filter_map(|unix_seconds| totp::generate_code(TOTP_SEED, unix_seconds).ok());
    has_field("password", PASSWORD) && codes.any(|code| has_field("code", &code))
}

fn render_login_form(error_message: &str) -> Markup {
    html! {
        form method="post" action="/account" {
            p role="alert" { (error_message) }
            p { label { "Password " input type="password" name="password"; } }
            p { label { "One-time code " input name="code" autocomplete="one-time-code"; } }
            button { "Sign in" }
        }
    }
}

fn build_page_response(status: StatusCode, content: Markup) -> Response<Full<Bytes>> {
    let page = html! { (DOCTYPE) title { "Your account" } h1 { "Your account" } (content) };
    build_response(status, "text/html; charset=utf-8", page.into_string())
}

fn build_price_list_response() -> Response<Full<Bytes>> {
    let rows = PRODUCTS.iter().map(|product| format!("{},{}\n", product.name, product.price_cents));
    let mut response = build_response(
        StatusCode::OK,
        "text/csv",
        format!("name,price_cents\n{}", rows.collect::<String>()),
    );
    response.headers_mut().insert(CONTENT_DISPOSITION, HeaderValue::from_static("attachment"));
    response
}
