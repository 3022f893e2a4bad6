//! Calls that do not just evaluate their arguments: `has`, the comprehensions, and the lazy methods of optionals.

use super::{
    Fault,
    check::{Checked, Checker, Typed, constant, content, no_overload, total},
    lexer::Literal,
    node::{Fold, Lookup, Loop, Node},
    parser::{Syntax, Tree},
    types::{Kind, Listing, Simple, Type},
};

fn variable<'s>(tree: &Tree<'s>) -> Result<&'s str, Fault> {
    match tree.syntax {
        Syntax::Name(name) => Ok(name),
        _ => Err(Fault(tree.at, "argument must be a simple name".into())),
    }
}

impl<'s> Checker<'s> {
    /// `None` for an ordinary call.
    pub(super) fn expand(&mut self, at: usize, name: &str, is_method: bool, operands: &[Tree<'s>]) -> Option<Checked> {
        let (first, arguments) = operands.split_first()?;
        let (fold, variables) = match (name, arguments) {
            ("has", []) if !is_method => return Some(self.presence(at, first)),
            _ if !is_method => return None,
            ("or" | "orValue", [other]) => return Some(self.fallback(at, name, first, other)),
            ("optMap" | "optFlatMap", [bound, body]) => return Some(self.map_optional(at, name, first, bound, body)),
            ("all", [_, _] | [_, _, _]) => (Fold::All, arguments.len() - 1),
            ("exists", [_, _] | [_, _, _]) => (Fold::Exists, arguments.len() - 1),
            ("exists_one", [_, _] | [_, _, _]) | ("existsOne", [_, _, _]) => (Fold::ExistsOne, arguments.len() - 1),
            ("filter", [_, _]) => (Fold::Filter, 1),
            ("map", [_, _] | [_, _, _]) => (Fold::ToList, 1),
            ("transformList", [_, _, _] | [_, _, _, _]) => (Fold::ToList, 2),
            ("transformMap", [_, _, _] | [_, _, _, _]) => (Fold::ToMap, 2),
            ("transformMapEntry", [_, _, _] | [_, _, _, _]) => (Fold::ToEntries, 2),
            _ => return None,
        };
        let (bound, rest) = arguments.split_at(variables);
        let (body, filter) = rest.split_last()?;
        Some(self.comprehension(fold, first, bound, filter.first(), body))
    }

    fn presence(&mut self, at: usize, argument: &Tree<'s>) -> Checked {
        match (&argument.syntax, &argument.operands[..]) {
            (Syntax::Select { field, optional: false }, [operand]) => match self.dotted_variable(argument)? {
                Some(_) => Ok(constant(&Literal::Bool(true))),
                None => self.select(at, operand, field, Lookup::Presence),
            },
            _ => Err(Fault(argument.at, "invalid argument to has() macro".into())),
        }
    }

    fn fallback(&mut self, at: usize, name: &str, optional: &Tree<'s>, other: &Tree<'s>) -> Checked {
        let (optional, other, unwraps) = (self.check(optional)?, self.check(other)?, name == "orValue");
        let inner = if optional.result.is_open() { Some(Type::FREE) } else { content(&optional.result) };
        let result = inner.and_then(|inner| if unwraps { inner } else { inner.optional() }.join(&other.result));
        let result = result.ok_or_else(|| no_overload(at, name, true, &[&optional.result, &other.result]))?;
        let cost = total([&optional, &other], 1);
        Ok(Typed { node: Node::Fallback { operands: Box::new([optional.node, other.node]), unwraps }, result, cost })
    }

    fn map_optional(
        &mut self,
        at: usize,
        name: &str,
        optional: &Tree<'s>,
        bound: &Tree<'s>,
        body: &Tree<'s>,
    ) -> Checked {
        let (optional, wraps) = (self.check(optional)?, name == "optMap");
        let inner = content(&optional.result).ok_or_else(|| no_overload(at, name, true, &[&optional.result]))?;
        self.locals.push((variable(bound)?, inner));
        let body = self.check(body)?;
        self.locals.pop();
        let made = if wraps { Some(body.result.clone()) } else { content(&body.result) };
        let result = made.ok_or_else(|| no_overload(at, name, true, &[&optional.result, &body.result]))?.optional();
        let cost = total([&optional, &body], 1);
        Ok(Typed { node: Node::MapOptional { operands: Box::new([optional.node, body.node]), wraps }, result, cost })
    }

    fn comprehension(
        &mut self,
        fold: Fold,
        range: &Tree<'s>,
        bound: &[Tree<'s>],
        filter: Option<&Tree<'s>>,
        body: &Tree<'s>,
    ) -> Checked {
        let (range_at, range, binds_two) = (range.at, self.check(range)?, bound.len() == 2);
        let [first, second] = match &range.result.kind {
            Kind::List(items, _) if binds_two => [Type::simple(Simple::Int), Type::clone(items)],
            Kind::List(items, _) => [Type::clone(items), Type::DYN],
            Kind::Map(entry) => (**entry).clone(),
            Kind::Dyn | Kind::Free => [Type::DYN, Type::DYN],
            _ => {
                let problem = "cannot be range of a comprehension (must be list, map, or dynamic)";
                return Err(Fault(range_at, format!("expression of type '{}' {problem}", range.result)));
            }
        };
        let outer = self.locals.len();
        for (tree, declared) in bound.iter().zip([first.clone(), second]) {
            let name = variable(tree)?;
            if self.locals[outer..].iter().any(|(other, _)| *other == name) {
                return Err(Fault(tree.at, format!("duplicate variable name: {name}")));
            }
            self.locals.push((name, declared));
        }
        let filter = filter.map(|filter| self.condition(filter)).transpose()?;
        let is_test = matches!(fold, Fold::All | Fold::Exists | Fold::ExistsOne | Fold::Filter);
        let (body_at, body) = (body.at, if is_test { self.condition(body) } else { self.check(body) }?);
        self.locals.truncate(outer);

        let (size, made) = (range.result.size, body.result.clone());
        // What Kubernetes counts for the accumulator, in each round.
        let (result, overhead) = match fold {
            Fold::All => (Type::BOOL, 3),
            Fold::Exists => (Type::BOOL, 4),
            Fold::ExistsOne => (Type::BOOL, 2),
            Fold::Filter => (Type::list(first, Listing::Atomic).sized(size), 13),
            Fold::ToList => (Type::list(made, Listing::Atomic).sized(size), 12),
            Fold::ToMap => (Type::map(first, made).sized(size), 3),
            Fold::ToEntries => match Type::map(Type::FREE, Type::FREE).join(&made) {
                Some(entries) => (entries.sized(size), 2),
                None => return Err(Fault(body_at, format!("expected type 'map(dyn, dyn)' but found '{made}'"))),
            },
        };
        let rounds = size.saturating_mul(total(filter.iter().chain([&body]), overhead));
        let cost = total([&range], rounds.saturating_add(1));
        let filter = filter.map(|filter| filter.node);
        let node = Node::Loop(Box::new(Loop { fold, range: range.node, binds_two, filter, body: body.node }));
        Ok(Typed { node, result, cost })
    }
}
