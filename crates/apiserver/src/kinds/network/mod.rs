//! Services, and the addresses and ports that they are given.

/// The addresses and ports that Services are given.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ServiceRanges {}

#[derive(Default)]
pub(crate) struct State {}
