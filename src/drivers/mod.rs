//! Drivers that implement the capabilities with real I/O.

pub mod browser;
pub mod client;
pub mod clock;
mod deadline;
pub mod error;
pub mod fs;
pub mod net;
pub mod proxy;
pub mod random;
pub mod secrets;
pub mod system;
pub mod tls;
