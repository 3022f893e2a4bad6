//! CEL, in definitions and in admission.

mod policies;
mod rules;
