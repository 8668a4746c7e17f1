//! Searches over folders made for each test.
