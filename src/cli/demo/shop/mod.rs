//! A small shop for the demos: a search page, a JSON API, an account and a webhook.

mod account;
mod inventory;

use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use account::{PASSWORD, TOTP_SEED};
use bytes::Bytes;
use http::header::AUTHORIZATION;
use http::request::Parts;
use http::{Request, Response, StatusCode};
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;
pub use inventory::{COUPON, PRODUCTS};
use serde_json::{Value, json};

use self::account::Account;
use self::inventory::Inventory;
use crate::traffic::serve::{BackgroundRuntime, BoxError, Handler, Listener, build_response};

pub const WEBHOOK_TOKEN: &str = "demo-webhook-token";
const MAX_REQUEST_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Build {
    Main,
    /// Adds `currency` to products, and has a bug: a coupon replaces a promotion.
    PullRequest,
}

/// A running shop, which stops when dropped.
pub struct Shop {
    address: SocketAddr,
    handler: ShopHandler,
    _thread: BackgroundRuntime,
}

/// The request handler. Its state is shared by all connections.
#[derive(Clone)]
struct ShopHandler(Arc<Mutex<ShopState>>);

struct ShopState {
    inventory: Inventory,
    account: Account,
    webhook_calls: Vec<String>,
}

impl Shop {
    pub fn start(address: SocketAddr, build: Build) -> io::Result<Self> {
        let listener = Listener::bind(address)?;
        let address = listener.address;
        let state = ShopState {
            inventory: Inventory::new(build),
            account: Account::new(),
            webhook_calls: Vec::new(),
        };
        let handler = ShopHandler(Arc::new(Mutex::new(state)));
        let thread = BackgroundRuntime::start()?;
        listener.serve(thread.handle(), handler.clone())?;
        Ok(Self { address, handler, _thread: thread })
    }

    /// Returns the base URL, such as `http://127.0.0.1:8477`.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Returns the request bodies that `POST /hook` has accepted.
    pub fn webhook_calls(&self) -> Vec<String> {
        self.handler.lock_state().webhook_calls.clone()
    }

    /// Resets the inventory, like `POST /reset`.
    pub fn reset(&self) {
        self.handler.lock_state().inventory.reset();
    }
}

impl Handler for ShopHandler {
    type Body = Full<Bytes>;

    async fn handle(self, request: Request<Incoming>) -> Result<Response<Self::Body>, BoxError> {
        let (head, body) = request.into_parts();
        let body = Limited::new(body, MAX_REQUEST_BYTES).collect().await?.to_bytes();
        let serve_file =
            |content_type, text: &'static str| build_response(StatusCode::OK, content_type, text);
        Ok(match (head.method.as_str(), head.uri.path()) {
            ("GET", "/") => serve_file("text/html; charset=utf-8", include_str!("page.html")),
            ("GET", "/shop.js") => {
                serve_file("text/javascript; charset=utf-8", include_str!("shop.js"))
            }
            (_, path) if path.starts_with("/account") => {
                self.lock_state().account.handle_request(&head, &body)
            }
            _ => {
                let (status, response_body) = self.lock_state().handle_api_request(&head, &body);
                build_response(status, "application/json", response_body.to_string())
            }
        })
    }
}

impl ShopHandler {
    fn lock_state(&self) -> MutexGuard<'_, ShopState> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl ShopState {
    fn handle_api_request(&mut self, head: &Parts, body: &[u8]) -> (StatusCode, Value) {
        let segments: Vec<&str> = head.uri.path().split('/').skip(1).collect();
        let get_query_parameter = |name: &str| {
            let mut pairs =
                url::form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes());
            pairs.find(|pair| pair.0 == name).unwrap_or_default().1
        };
        let result = match (head.method.as_str(), segments.as_slice()) {
            ("GET", ["api", "search"]) => {
                Ok((StatusCode::OK, self.inventory.search(&get_query_parameter("q"))))
            }
            ("GET", ["api", "products"]) => Ok((
                StatusCode::OK,
                self.inventory.list_products(get_query_parameter("page").parse().unwrap_or(1)),
            )),
            ("GET", ["api", "products", id]) => {
                self.inventory.get_product(id).map(|product| (StatusCode::OK, product))
            }
            ("POST", ["api", "orders"]) => {
                self.inventory.create_order(body).map(|order| (StatusCode::CREATED, order))
            }
            ("POST", ["reset"]) => {
                self.inventory.reset();
                Ok((StatusCode::OK, json!({"ok": true})))
            }
            ("POST", ["hook"]) => self.handle_webhook(head, body),
            _ => Err((StatusCode::NOT_FOUND, "no such page")),
        };
        result.unwrap_or_else(|(status, error)| (status, json!({"error": error})))
    }

    fn handle_webhook(
        &mut self,
        head: &Parts,
        body: &[u8],
    ) -> Result<(StatusCode, Value), ApiError> {
        let expected = format!("Bearer {WEBHOOK_TOKEN}");
        if head.headers.get(AUTHORIZATION).is_none_or(|actual| actual != expected.as_str()) {
            return Err((StatusCode::UNAUTHORIZED, "wrong or missing credentials"));
        }
        self.webhook_calls.push(String::from_utf8_lossy(body).into_owned());
        Ok((StatusCode::OK, json!({"ok": true})))
    }
}

type ApiError = (StatusCode, &'static str);
