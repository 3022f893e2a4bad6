//! A checked expression, with its names resolved and its macros recognised.

use super::{Pattern, lexer::Literal, library::Overload};

pub(super) enum Node {
    Literal(Literal),
    TypeName(&'static str),
    Variable(String),
    /// A variable of a macro, counted from the outermost.
    Local(usize),
    /// The operand and the field, index or key.
    Lookup(Box<[Node; 2]>, Lookup),
    Call(Box<Call>),
    /// An item that is marked is an optional, and is left out if it is empty.
    List(Vec<(bool, Node)>),
    Map(Vec<(bool, Node, Node)>),
    /// Is `decisive` if any term is, even if others fail.
    Logic {
        decisive: bool,
        terms: Vec<Node>,
    },
    Conditional(Box<[Node; 3]>),
    /// An optional, and what is run only if it is empty: `orValue` if `unwraps`, otherwise `or`.
    Fallback {
        operands: Box<[Node; 2]>,
        unwraps: bool,
    },
    /// An optional, and what is made of its value: `optMap` if `wraps`, otherwise `optFlatMap`.
    MapOptional {
        operands: Box<[Node; 2]>,
        wraps: bool,
    },
    Loop(Box<Loop>),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Lookup {
    Required,
    Optional,
    Presence,
}

pub(super) struct Call {
    /// Those that the types of the arguments leave possible.
    pub(super) overloads: Vec<&'static Overload>,
    pub(super) arguments: Vec<Node>,
    /// The second argument, if that is a literal regular expression.
    pub(super) pattern: Option<Pattern>,
}

pub(super) struct Loop {
    pub(super) fold: Fold,
    pub(super) range: Node,
    /// Whether it binds an index or a key, and a value.
    pub(super) binds_two: bool,
    pub(super) filter: Option<Node>,
    pub(super) body: Node,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fold {
    All,
    Exists,
    ExistsOne,
    Filter,
    ToList,
    ToMap,
    /// The body gives maps, whose entries are collected.
    ToEntries,
}
