//! The driver and the gate.
