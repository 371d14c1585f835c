//! HTTP data types and utilities, shared by flows and traffic.

mod compression;
mod cookie_date;
pub mod cookies;
mod escape;
mod headers;
mod media;
mod retry;
mod urls;

pub use compression::{DecompressError, MAX_CODINGS, decompress, decompress_to, is_compressed};
pub use escape::{BodyEscaper, escape_json};
pub use headers::{Headers, decode_header_value};
pub use media::{
    MediaKind, decode_text, decode_to_utf8, detect_body_encoding, get_media_parameter,
};
pub use retry::RetryPolicy;
pub use urls::{
    get_route_pattern, is_loopback, is_redirect, is_safe_method, is_same_site, remove_userinfo,
    take_credentials,
};
