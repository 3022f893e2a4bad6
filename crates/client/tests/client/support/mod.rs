//! A cluster, and ways to break the path to it. The tests of the runtime and of the examples use these too.
#![allow(dead_code, unused_imports, reason = "each test binary uses a part")]

mod lab;
mod relay;
mod tap;

pub use lab::*;
pub use relay::*;
pub use tap::*;
