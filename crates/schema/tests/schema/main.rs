//! The codecs, against values that Kubernetes 1.34 gives.

mod codecs;
mod quantities;
mod selectors;
mod yaml;
