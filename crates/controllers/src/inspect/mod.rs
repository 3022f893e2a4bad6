//! Looks at ownership and deletion on any cluster, and writes nothing.

mod survey;
mod target;
mod text;

pub use survey::{Gap, Progress, Scope, Survey};
pub use target::{Target, TargetError};
pub use text::safe;
