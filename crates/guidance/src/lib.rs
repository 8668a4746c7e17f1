//! Standing instructions, skills and command templates.
