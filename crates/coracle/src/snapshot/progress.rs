//! A line on the terminal for work that takes a while. It goes when this is dropped.

use std::{
    fmt::Display,
    io::{self, Write},
    time::{Duration, Instant},
};

use coracle_controllers::inspect::safe;

const QUIET: Duration = Duration::from_millis(500);
const REDRAW: Duration = Duration::from_millis(100);
const ERASE: &str = "\r\x1b[K";

pub struct Progress {
    /// `None` if standard error is no terminal.
    due: Option<Instant>,
    is_shown: bool,
}

impl Progress {
    pub fn new() -> Self {
        Self { due: crate::inspect::is_capable(&io::stderr()).then(|| Instant::now() + QUIET), is_shown: false }
    }

    pub fn show(&mut self, line: impl Display) {
        if self.due.is_some_and(|due| due <= Instant::now()) {
            // A line that wrapped could not be erased.
            let _ = write!(io::stderr(), "{ERASE}{:.79}", safe(&line.to_string()));
            (self.due, self.is_shown) = (Some(Instant::now() + REDRAW), true);
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.is_shown {
            let _ = write!(io::stderr(), "{ERASE}");
        }
    }
}
