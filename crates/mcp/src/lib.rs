//! The MCP client and the catalogue of tools.

pub mod meta;
