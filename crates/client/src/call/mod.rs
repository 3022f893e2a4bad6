//! The calls that an [`Api`](crate::Api) returns. Nothing is sent until one is awaited.

/// The methods that pick objects, for each call on a collection.
macro_rules! selectors {
    () => {
        /// Takes only the objects whose labels match, such as `app=web,tier!=db`.
        pub fn labels(mut self, selector: &str) -> Self {
            self.request = self.request.narrowed("labelSelector", selector);
            self
        }

        /// Takes only the objects whose fields match, such as `spec.nodeName=one`.
        pub fn fields(mut self, selector: &str) -> Self {
            self.request = self.request.narrowed("fieldSelector", selector);
            self
        }
    };
}

mod delete;
mod frames;
mod list;
mod logs;
mod object;
pub(crate) mod request;
mod watch;

pub use delete::{Delete, DeleteAll, Propagation};
pub use list::{List, Listing};
pub use logs::Logs;
pub use object::{Apply, Get, Patch, Reply, Write};
pub use watch::{Event, Watch, Watching};
