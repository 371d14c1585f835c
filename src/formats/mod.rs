//! Data formats and protocol messages, as data with no network I/O.

pub mod csv;
pub mod html;
pub mod http;
pub mod llm;
pub mod yaml;
