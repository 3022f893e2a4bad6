//! Looks at ownership and deletion on any cluster, and writes nothing.

mod forecast;
mod survey;
mod target;
mod text;
mod tree;
mod why;

pub use survey::{Gap, Progress, Scope, Survey};
pub use target::{Target, TargetError};
pub use text::safe;
pub use tree::{Format, Style, Tree};
pub use why::{Explanation, Question, Verdict};
