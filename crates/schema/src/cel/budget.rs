//! What evaluation may cost.
//!
//! The limits are those of Kubernetes, whose unit is one variable, field or call. Work that it counts as free, such as
//! a constant or an item compared, costs a tenth here, so that the budget bounds time and memory for every expression.

use std::{collections::HashMap, fmt::Display, rc::Rc};

use super::Pattern;

/// One unit of cost, in the tenths that are counted.
pub(super) const STEP: usize = 10;
const PER_EXPRESSION: usize = 1_000_000 * STEP;
const PER_OBJECT: usize = 10_000_000 * STEP;
/// How many expressions may be running at once, each for a variable of the one before.
const MAX_NESTING: usize = 100;
const MAX_MESSAGE_CHARS: usize = 1024;

pub(super) type Result<T> = std::result::Result<T, Error>;

/// Why an expression has no value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A missing field, an overflow and the like.
    #[error("{0}")]
    Failed(String),
    /// It cost more than one expression may.
    #[error("operation cancelled: actual cost limit exceeded")]
    TooCostly,
    /// It used up what the expressions before it had left.
    #[error("validation failed due to running out of cost budget, no further validation rules will be run")]
    OutOfBudget,
}

impl Error {
    /// A failure with this message, which is cut short if it quotes a long value.
    pub fn new(message: impl Display) -> Self {
        Self::Failed(message.to_string().chars().take(MAX_MESSAGE_CHARS).collect())
    }

    pub(super) fn no_overload() -> Self {
        Self::new("no such overload")
    }
}

/// What the expressions about one object may still cost: by default 10,000,000 in all, and 1,000,000 each.
pub struct Budget {
    total: usize,
    expression: usize,
    nesting: usize,
    /// Patterns that were not literals, so that a loop pays for compiling each only once.
    patterns: HashMap<String, Rc<Pattern>>,
}

impl Default for Budget {
    fn default() -> Self {
        Self { total: PER_OBJECT, expression: PER_OBJECT, nesting: 0, patterns: HashMap::new() }
    }
}

impl Budget {
    /// A budget with another total.
    pub fn of(total: usize) -> Self {
        Self { total: total.saturating_mul(STEP), ..Self::default() }
    }

    /// Pays for work that is about to be done.
    pub(super) fn spend(&mut self, tenths: usize) -> Result<()> {
        let paid = tenths.min(self.expression);
        self.expression -= paid;
        match self.total.checked_sub(paid) {
            None => {
                self.total = 0;
                Err(Error::OutOfBudget)
            }
            Some(left) => {
                self.total = left;
                if paid < tenths { Err(Error::TooCostly) } else { Ok(()) }
            }
        }
    }

    pub(super) fn for_expression<T>(&mut self, run: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.nesting == MAX_NESTING {
            return Err(Error::new(format_args!("variables may refer to each other only {MAX_NESTING} deep")));
        }
        let outer = std::mem::replace(&mut self.expression, PER_EXPRESSION);
        self.nesting += 1;
        let outcome = self.spend(STEP / 2).and_then(|()| run(self));
        self.nesting -= 1;
        self.expression = outer;
        outcome
    }

    pub(super) fn pattern(&mut self, source: &str) -> Result<Rc<Pattern>> {
        self.spend(source.len())?;
        if let Some(known) = self.patterns.get(source) {
            return Ok(known.clone());
        }
        self.spend(Pattern::cost_of_parsing(source))?;
        let pattern = Rc::new(Pattern::new(source).map_err(Error::new)?);
        self.spend(pattern.cost_of_compiling())?;
        self.patterns.insert(source.into(), pattern.clone());
        Ok(pattern)
    }
}
