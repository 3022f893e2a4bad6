//! Regular expressions, and what they cost.

use std::{fmt, sync::OnceLock};

use regex::{Regex, RegexBuilder};

use super::dialect::{Size, Translation};

pub(super) const MAX_WEIGHT: usize = 1 << 18;
const MAX_COMPILED_BYTES: usize = 128 << 20;
/// Compiling recurses as deep as groups nest, which the parser limits.
const COMPILER_STACK_BYTES: usize = 4 << 20;

/// A regular expression in the dialect of Go. It is compiled when it is first used.
pub struct Pattern {
    source: String,
    translated: String,
    size: Size,
    compiled: OnceLock<Result<Regex, String>>,
}

impl Pattern {
    /// Checks `source`, or says what is wrong with it.
    pub fn new(source: &str) -> Result<Self, String> {
        let (translated, size) = Translation::of(source).map_err(|cause| format!("error parsing regexp: {cause}"))?;
        if size.weight > MAX_WEIGHT {
            return Err("it is too costly; use fewer or shorter repetitions".into());
        }
        regex_syntax::parse(&translated).map_err(|error| match error {
            regex_syntax::Error::Parse(error) => format!("error parsing regexp: {}", error.kind()),
            regex_syntax::Error::Translate(error) => format!("error parsing regexp: {}", error.kind()),
            _ => "error parsing regexp".into(),
        })?;
        Ok(Self { source: source.into(), translated, size, compiled: OnceLock::new() })
    }

    /// A measure of its memory once it is compiled, in which a plain character is 1.
    pub fn weight(&self) -> usize {
        self.size.weight
    }

    /// What a match costs at worst. A step is one byte of text against one position of the pattern.
    pub fn steps(&self, text: &str) -> usize {
        self.size.positions.saturating_mul(text.len())
    }

    /// Whether it matches anywhere in `text`. Fails if it turns out too large to compile.
    pub fn matches(&self, text: &str) -> Result<bool, &str> {
        self.regex().map(|regex| regex.is_match(text))
    }

    pub(super) fn regex(&self) -> Result<&Regex, &str> {
        let build = || RegexBuilder::new(&self.translated).size_limit(MAX_COMPILED_BYTES).build();
        let compile = || stacker::grow(COMPILER_STACK_BYTES, build).map_err(|error| error.to_string());
        self.compiled.get_or_init(compile).as_ref().map_err(String::as_str)
    }

    pub(super) fn cost_of_parsing(source: &str) -> usize {
        let may_fold_case = source.split("(?").skip(1).any(|group| !group.starts_with([':', 'P', '<']));
        let needs_tables = may_fold_case || source.contains("\\p") || source.contains("\\P");
        source.len().saturating_mul(if needs_tables { 500 } else { 20 })
    }

    pub(super) fn cost_of_compiling(&self) -> usize {
        1000 + self.weight() * 30
    }

    /// Kubernetes goes by the pattern's length alone, which hides the work of a counted repetition.
    pub(super) fn cost_of_search(&self, text: &str) -> usize {
        (text.len() + 1).saturating_mul(self.source.len().div_ceil(4).max(1)).max(self.steps(text) / 8)
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.4096}", self.source)
    }
}
