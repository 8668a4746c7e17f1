//! The built-in MCP servers.
