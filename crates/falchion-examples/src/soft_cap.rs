//! soft_cap
