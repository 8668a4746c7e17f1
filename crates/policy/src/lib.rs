//! Judges a call: allow, ask or deny.
