//! The `Warning` headers of replies.

use std::{collections::HashSet, sync::Arc};

use coracle_schema::text::printable;
use http::{HeaderMap, header::WARNING};
use parking_lot::Mutex;

const MAX_REMEMBERED: usize = 1024;

#[derive(Clone)]
pub(crate) struct Warnings(Arc<dyn Fn(&str) + Send + Sync>);

impl Warnings {
    pub(crate) fn new(handler: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self(Arc::new(handler))
    }

    pub(crate) fn report(&self, headers: &HeaderMap) {
        for warning in headers.get_all(WARNING) {
            let header = String::from_utf8_lossy(warning.as_bytes());
            (self.0)(&header.split_once('"').map_or_else(|| header.to_string(), |(_, quoted)| unquote(quoted)));
        }
    }
}

impl Default for Warnings {
    fn default() -> Self {
        let logged = Mutex::new(HashSet::new());
        Self::new(move |text| {
            let mut logged = logged.lock();
            if logged.len() >= MAX_REMEMBERED {
                logged.clear();
            }
            if logged.insert(text.to_owned()) {
                tracing::warn!("{}", printable(text));
            }
        })
    }
}

/// The text up to the closing quote.
fn unquote(quoted: &str) -> String {
    let mut characters = quoted.chars();
    std::iter::from_fn(|| match characters.next()? {
        '"' => None,
        '\\' => characters.next(),
        other => Some(other),
    })
    .collect()
}
