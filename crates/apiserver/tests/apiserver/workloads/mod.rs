//! The rules of Pods and workloads.
