//! The rules of the other built-in kinds.
