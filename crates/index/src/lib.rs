//! Code search and snippet ranking.
