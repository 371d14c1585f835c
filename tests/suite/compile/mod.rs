//! Tests the flow compiler: diagnostics, limits and the lock file.

mod corpus;
mod limits;
mod lock;
pub mod manual;

/// Builds the source of a pure Tool named `name` that returns the expression `output`.
pub fn build_tool_source(name: &str, output: &str) -> String {
    format!("name: {name}\nversion: 1.0.0\nsteps:\n  - {{ id: result, transform: '{output}' }}\n")
}

/// Builds the source of a flow whose only step calls `tool`.
pub fn build_caller_flow(tool: &str) -> String {
    format!("name: caller\nsteps:\n  - {{ id: call, tool: {tool} }}\n")
}

/// Encodes `text` as Windows editors do: with a byte order mark and CRLF, in UTF-16 and UTF-8.
pub fn encode_windows_variants(text: &str) -> [Vec<u8>; 2] {
    let with_bom = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    [with_bom.encode_utf16().flat_map(u16::to_le_bytes).collect(), with_bom.into_bytes()]
}
