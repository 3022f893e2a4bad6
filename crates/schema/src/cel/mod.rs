//! The Common Expression Language with the libraries of Kubernetes, as validation rules and policies use it.
//!
//! An expression is type-checked into a [`Program`]. That reads JSON in place, and pays a [`Budget`] for every step.
//!
//! ```
//! use coracle_schema::cel::{Budget, Environment, Program, Type, Value};
//! use serde_json::json;
//!
//! let ports = Type::of_schema(&json!({"type": "array", "items": {"type": "integer"}}), false).unwrap();
//! let environment = Environment::default().with("self", ports.clone());
//! let program = Program::compile("self.all(port, port < 65536)", &environment).unwrap();
//! let (object, mut budget) = (json!([80, 443]), Budget::default());
//! let bindings = [("self", Value::typed(&object, &ports, &mut budget)?)];
//! assert_eq!(program.evaluate(&bindings, &mut budget)?.as_bool(), Some(true));
//! # Ok::<(), coracle_schema::cel::Error>(())
//! ```

mod budget;
mod check;
mod compare;
mod dialect;
mod evaluate;
mod lexer;
mod library;
mod macros;
mod node;
mod openapi;
mod parser;
mod pattern;
#[cfg(test)]
mod tests;
mod types;
mod value;

use std::{collections::BTreeMap, rc::Rc};

pub use budget::{Budget, Error};
pub use library::AccessCheck;
pub use pattern::Pattern;
use serde_json::Value as Json;
pub use types::Type;
use value::Val;

/// The variables that an expression may use. A name may hold dots, as in `variables.replicas`.
#[derive(Clone, Default)]
pub struct Environment(BTreeMap<String, Type>);

impl Environment {
    /// Declares a variable.
    pub fn with(mut self, name: impl Into<String>, declared: Type) -> Self {
        self.0.insert(name.into(), declared);
        self
    }
}

/// An expression that is ready to run.
pub struct Program {
    root: node::Node,
    result: Type,
    cost: u64,
    variables: Vec<String>,
}

impl Program {
    /// Parses and type-checks `source`, or describes its first mistake.
    pub fn compile(source: &str, environment: &Environment) -> Result<Self, String> {
        parser::parse(source).and_then(|tree| check::program(&tree, environment)).map_err(|fault| fault.show(source))
    }

    /// The type of its result.
    pub fn result(&self) -> &Type {
        &self.result
    }

    /// Its cost on the largest values that the variables' types allow. Sizes that they do not bound count as nothing.
    pub fn estimated_cost(&self) -> u64 {
        self.cost
    }

    /// Whether it names this variable.
    pub fn reads(&self, variable: &str) -> bool {
        self.variables.iter().any(|name| name == variable)
    }

    /// Runs it.
    pub fn evaluate<'a>(&'a self, bindings: &dyn Bindings<'a>, budget: &mut Budget) -> Result<Value<'a>, Error> {
        budget.for_expression(|budget| evaluate::run(&self.root, bindings, budget)).map(Value)
    }
}

/// What a running program can see.
pub trait Bindings<'a> {
    /// The value of a declared variable. It may be worked out on demand, at the cost of `budget`.
    fn get(&self, name: &str, budget: &mut Budget) -> Result<Value<'a>, Error>;

    /// Answers the `check` of an [authorizer](Value::authorizer): whether it is allowed, and why.
    fn decide(&self, _check: &AccessCheck) -> (bool, String) {
        (false, String::new())
    }
}

impl<'a, const N: usize> Bindings<'a> for [(&str, Value<'a>); N] {
    fn get(&self, name: &str, _: &mut Budget) -> Result<Value<'a>, Error> {
        let found = self.iter().find(|(bound, _)| *bound == name);
        found.map(|(_, value)| value.clone()).ok_or_else(|| Error::new(format_args!("no such attribute(s): {name}")))
    }
}

/// A variable or a result. It borrows the JSON that it shows, and is cheap to clone.
#[derive(Clone)]
pub struct Value<'a>(Val<'a>);

impl<'a> Value<'a> {
    /// JSON that has no schema.
    pub fn untyped(json: &'a Json) -> Self {
        Self(Val::view(json, &types::DYN))
    }

    /// JSON as its schema shows it: a `date-time` is a timestamp, a set equals itself in any order, and so on.
    pub fn typed(json: &'a Json, declared: &'a Type, budget: &mut Budget) -> Result<Self, Error> {
        Val::read(json, declared, budget).map(Self)
    }

    /// A value of an [optional type](Type::optional).
    pub fn optional(value: Option<Self>) -> Self {
        Self(Val::Optional(value.map(|value| Rc::new(value.0))))
    }

    /// A value of [`Type::AUTHORIZER`].
    pub fn authorizer() -> Self {
        Self(Val::Access(types::Simple::Authorizer, Rc::default()))
    }

    /// A value of [`Type::RESOURCE_CHECK`], which lacks only its verb.
    pub fn resource_check(check: AccessCheck) -> Self {
        Self(Val::Access(types::Simple::ResourceCheck, Rc::new(check)))
    }

    /// The value, if it is a bool.
    pub fn as_bool(&self) -> Option<bool> {
        if let Val::Bool(value) = self.0 { Some(value) } else { None }
    }

    /// The value, if it is a string.
    pub fn as_str(&self) -> Option<&str> {
        if let Val::String(text) = &self.0 { Some(text) } else { None }
    }

    /// The result of a `messageExpression`, if it is fit to be shown: one line of at most 5 KiB.
    pub fn as_message(&self) -> Option<&str> {
        self.as_str().map(str::trim).filter(|text| (1..=5 << 10).contains(&text.len()) && !text.contains('\n'))
    }
}

/// A mistake in an expression, and the offset at which it is.
struct Fault(usize, String);

impl Fault {
    /// A longer line is not quoted.
    const MAX_QUOTED_BYTES: usize = 2048;

    fn show(&self, source: &str) -> String {
        let before = &source[..source.floor_char_boundary(self.0)];
        let start = before.rfind('\n').map_or(0, |end| end + 1);
        let (row, column) = (before.matches('\n').count() + 1, before[start..].chars().count());
        let summary = format!("ERROR: <input>:{row}:{}: {}", column + 1, self.1);
        match source[start..].lines().next() {
            Some(line) if line.len() <= Self::MAX_QUOTED_BYTES => {
                format!("{summary}\n | {line}\n | {}^", ".".repeat(column))
            }
            _ => summary,
        }
    }
}

/// Runs one level of a recursion whose depth is limited, but whose frames may be large.
fn deeper<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(512 << 10, 2 << 20, work)
}
