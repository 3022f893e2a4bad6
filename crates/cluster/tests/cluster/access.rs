//! Role aggregation, signing and tokens.
