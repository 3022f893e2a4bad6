//! The finalizers that protect storage.
