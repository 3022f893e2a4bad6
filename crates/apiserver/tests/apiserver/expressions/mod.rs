//! CEL, in definitions and in admission.
