//! Utilities with no knowledge of flows or traffic.

pub mod environment;
pub mod files;
pub mod identifier;
pub mod limits;
pub mod path_sandbox;
pub mod resolved_path;
pub mod str_newtype;
pub mod suggest;
#[cfg(test)]
pub mod testing;
pub mod text;
pub mod value;
