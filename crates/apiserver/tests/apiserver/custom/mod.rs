//! The schemas and versions of custom resources.
