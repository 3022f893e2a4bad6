//! The `pattern` keyword.

use std::{collections::HashMap, sync::Arc};

pub(super) use coracle_schema::cel::Pattern;

const MAX_TOTAL_WEIGHT: usize = 1 << 21;

/// The patterns of one schema. Generated schemas repeat a few patterns many times.
#[derive(Default)]
pub(crate) struct Patterns {
    known: HashMap<String, Result<Arc<Pattern>, String>>,
    weight: usize,
}

impl Patterns {
    pub(crate) fn get(&mut self, source: &str) -> Result<Arc<Pattern>, String> {
        let read = || {
            if self.weight > MAX_TOTAL_WEIGHT {
                return Err("it is too costly; use fewer or shorter repetitions".into());
            }
            let pattern = Pattern::new(source)?;
            self.weight += pattern.weight();
            Ok(Arc::new(pattern))
        };
        self.known.entry(source.into()).or_insert_with(read).clone()
    }
}
