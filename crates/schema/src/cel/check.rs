//! From a syntax tree to a program: resolves names, checks types and estimates the cost as Kubernetes does.

use super::{
    Environment, Fault, Pattern, Program, deeper,
    lexer::Literal,
    library::{self, Cost},
    node::{Call, Lookup, Node},
    parser::{Syntax, Tree},
    pattern,
    types::{Kind, Listing, Simple, Type, unescape},
};

pub(super) struct Typed {
    pub(super) node: Node,
    pub(super) result: Type,
    pub(super) cost: u64,
}

pub(super) type Checked = Result<Typed, Fault>;

pub(super) struct Checker<'s> {
    environment: &'s Environment,
    pub(super) locals: Vec<(&'s str, Type)>,
    variables: Vec<String>,
    /// The arguments of `format` are the one list whose items may differ in type.
    allows_mixed: bool,
    /// Of all the literal patterns together, which no budget pays for.
    pattern_weight: usize,
}

pub(super) fn program<'s>(tree: &Tree<'s>, environment: &'s Environment) -> Result<Program, Fault> {
    let mut checker =
        Checker { environment, locals: Vec::new(), variables: Vec::new(), allows_mixed: false, pattern_weight: 0 };
    let Typed { node, result, cost } = checker.check(tree)?;
    Ok(Program { root: node, result, cost, variables: checker.variables })
}

pub(super) fn total<'t>(parts: impl IntoIterator<Item = &'t Typed>, own: u64) -> u64 {
    parts.into_iter().fold(own, |sum, part| sum.saturating_add(part.cost))
}

pub(super) fn no_overload(at: usize, name: &str, is_method: bool, types: &[&Type]) -> Fault {
    let mut types: Vec<_> = types.iter().take(16).map(ToString::to_string).collect();
    let receiver = if is_method { types.remove(0) + "." } else { String::new() };
    let name = match name {
        "in" => "@in".into(),
        _ if name.starts_with(|c: char| c == '_' || c.is_ascii_alphabetic()) => name.into(),
        _ if types.len() == 1 => format!("{name}_"),
        _ => format!("_{name}_"),
    };
    Fault(at, format!("found no matching overload for '{name}' applied to '{receiver}({})'", types.join(", ")))
}

fn undeclared(at: usize, name: &str) -> Fault {
    Fault(at, format!("undeclared reference to '{name}' (in container '')"))
}

fn mismatch(at: usize, wanted: &Type, found: &Type) -> Fault {
    Fault(at, format!("expected type '{wanted}' but found '{found}'"))
}

/// What an optional holds, if the type can be one.
pub(super) fn content(optional: &Type) -> Option<Type> {
    match &optional.kind {
        Kind::Optional(inner) => Some(Type::clone(inner)),
        _ => optional.is_open().then(|| optional.clone()),
    }
}

/// A lookup in an optional is itself optional.
fn through_optional(operand: &Type) -> (&Type, bool) {
    if let Kind::Optional(inner) = &operand.kind { (inner, true) } else { (operand, false) }
}

impl<'s> Checker<'s> {
    pub(super) fn check(&mut self, tree: &Tree<'s>) -> Checked {
        deeper(|| match (&tree.syntax, &tree.operands[..]) {
            (Syntax::Literal(literal), _) => Ok(constant(literal)),
            (Syntax::Name(name), _) => self.name(name).ok_or_else(|| undeclared(tree.at, name)),
            (&Syntax::Select { field, optional }, [operand]) => match self.dotted_variable(tree)? {
                Some(variable) => Ok(variable),
                None => {
                    self.select(tree.at, operand, field, if optional { Lookup::Optional } else { Lookup::Required })
                }
            },
            (&Syntax::Index { optional }, [operand, index]) => self.index(tree.at, operand, index, optional),
            (&Syntax::Call { name, is_method }, operands) => match self.expand(tree.at, name, is_method, operands) {
                Some(expanded) => expanded,
                None => self.call(tree.at, name, is_method, operands),
            },
            (Syntax::List(optional), items) => self.list(optional, items),
            (Syntax::Map(optional), entries) => self.map(optional, entries),
            (&Syntax::Logic { decisive }, terms) => {
                let terms = terms.iter().map(|term| self.condition(term)).collect::<Result<Vec<_>, _>>()?;
                let cost = total(&terms, 0);
                let terms = terms.into_iter().map(|term| term.node).collect();
                Ok(Typed { node: Node::Logic { decisive, terms }, result: Type::BOOL, cost })
            }
            (Syntax::Conditional, [condition, then, otherwise]) => {
                self.conditional(tree.at, condition, then, otherwise)
            }
            _ => Err(Fault(tree.at, "malformed expression".into())),
        })
    }

    pub(super) fn condition(&mut self, tree: &Tree<'s>) -> Checked {
        let term = self.check(tree)?;
        if Type::BOOL.join(&term.result).is_some() {
            Ok(term)
        } else {
            Err(mismatch(tree.at, &Type::BOOL, &term.result))
        }
    }

    fn name(&mut self, name: &str) -> Option<Typed> {
        let (node, result) = if let Some(slot) = self.locals.iter().rposition(|(local, _)| *local == name) {
            (Node::Local(slot), self.locals[slot].1.clone())
        } else if let Some(declared) = self.environment.0.get(name) {
            if !self.variables.iter().any(|known| known == name) {
                self.variables.push(name.into());
            }
            (Node::Variable(name.into()), declared.clone())
        } else {
            let named = Simple::ALL.iter().map(|simple| simple.name()).filter(|name| !name.starts_with("kubernetes."));
            let found = named.chain(["list", "map", "optional_type"]).find(|known| *known == name)?;
            (Node::TypeName(found), Type::simple(Simple::Type))
        };
        Some(Typed { node, result, cost: 1 })
    }

    /// The tree as a name of up to three parts, unless it starts with the variable of a macro.
    fn dotted(&self, mut tree: &Tree<'s>) -> Option<String> {
        let mut parts = Vec::new();
        while let (Syntax::Select { field, optional: false }, [operand], ..2) =
            (&tree.syntax, &tree.operands[..], parts.len())
        {
            parts.insert(0, *field);
            tree = operand;
        }
        let Syntax::Name(root) = tree.syntax else { return None };
        parts.insert(0, root);
        self.locals.iter().all(|(local, _)| *local != root).then(|| parts.join("."))
    }

    pub(super) fn dotted_variable(&mut self, tree: &Tree<'s>) -> Result<Option<Typed>, Fault> {
        let Some(name) = self.dotted(tree) else { return Ok(None) };
        let (found, declared) = (self.name(&name), &self.environment.0);
        if found.is_none()
            && let Some((root, field)) = name.split_once('.').filter(|(_, field)| !field.contains('.'))
            && !declared.contains_key(root)
            && declared.keys().any(|other| other.split('.').next() == Some(root))
        {
            return Err(Fault(tree.at, format!("undefined field '{field}'")));
        }
        Ok(found)
    }

    pub(super) fn select(&mut self, at: usize, operand: &Tree<'s>, field: &str, lookup: Lookup) -> Checked {
        let operand = self.check(operand)?;
        let (holder, is_optional) = through_optional(&operand.result);
        let found = match &holder.kind {
            Kind::Object(fields) => {
                fields.get(&*unescape(field)).ok_or_else(|| Fault(at, format!("undefined field '{field}'")))?.clone()
            }
            Kind::Map(entry) => entry[1].clone(),
            Kind::Dyn | Kind::Free => Type::DYN,
            _ => return Err(Fault(at, format!("type '{holder}' does not support field selection"))),
        };
        let result = match lookup {
            Lookup::Presence => Type::BOOL,
            Lookup::Required if !is_optional => found,
            _ => found.optional(),
        };
        let cost = total([&operand], (lookup != Lookup::Presence && !holder.is_open()).into());
        let field = Node::Literal(Literal::String(field.into()));
        Ok(Typed { node: Node::Lookup(Box::new([operand.node, field]), lookup), result, cost })
    }

    fn index(&mut self, at: usize, operand: &Tree<'s>, index: &Tree<'s>, optional: bool) -> Checked {
        let (operand, index) = (self.check(operand)?, self.check(index)?);
        let (holder, is_optional) = through_optional(&operand.result);
        let found = match &holder.kind {
            Kind::List(items, _) if index.result.join(&Type::simple(Simple::Int)).is_some() => Type::clone(items),
            Kind::Map(entry) if index.result.join(&entry[0]).is_some() => entry[1].clone(),
            Kind::Dyn | Kind::Free => Type::DYN,
            _ => {
                let name = if optional { "_[?_]" } else { "_[_]" };
                return Err(no_overload(at, name, false, &[&operand.result, &index.result]));
            }
        };
        let result = if optional || is_optional { found.optional() } else { found };
        let (cost, lookup) = (total([&operand, &index], 1), if optional { Lookup::Optional } else { Lookup::Required });
        Ok(Typed { node: Node::Lookup(Box::new([operand.node, index.node]), lookup), result, cost })
    }

    fn conditional(&mut self, at: usize, condition: &Tree<'s>, then: &Tree<'s>, otherwise: &Tree<'s>) -> Checked {
        let parts = [self.check(condition)?, self.check(then)?, self.check(otherwise)?];
        let [condition, then, otherwise] = &parts;
        let result = Type::BOOL.join(&condition.result).and(then.result.join(&otherwise.result));
        let result =
            result.ok_or_else(|| no_overload(at, "_?_:_", false, &parts.each_ref().map(|part| &part.result)))?;
        let cost = total([condition], then.cost.max(otherwise.cost));
        Ok(Typed { node: Node::Conditional(Box::new(parts.map(|part| part.node))), result, cost })
    }

    /// Checks an item, key or value of a literal against those before it, whose type is `common`.
    fn element(&mut self, tree: &Tree<'s>, optional: bool, common: &mut Type, cost: &mut u64) -> Result<Node, Fault> {
        let Typed { node, mut result, cost: own } = self.check(tree)?;
        if optional {
            result = content(&result).ok_or_else(|| mismatch(tree.at, &result.clone().optional(), &result))?;
        }
        if !self.allows_mixed && !common.agrees(&result, true) {
            return Err(mismatch(tree.at, common, &result));
        }
        *common = common.join(&result).unwrap_or(Type::DYN);
        *cost = cost.saturating_add(own);
        Ok(node)
    }

    fn list(&mut self, optional: &[bool], trees: &[Tree<'s>]) -> Checked {
        let (mut items, mut common, mut cost) = (Vec::new(), Type::FREE, 10);
        for (&optional, item) in optional.iter().zip(trees) {
            items.push((optional, self.element(item, optional, &mut common, &mut cost)?));
        }
        let result = Type::list(common, Listing::Atomic).sized(items.len() as u64);
        Ok(Typed { node: Node::List(items), result, cost })
    }

    fn map(&mut self, optional: &[bool], trees: &[Tree<'s>]) -> Checked {
        let (mut entries, mut keys, mut values, mut cost) = (Vec::new(), Type::FREE, Type::FREE, 30);
        for (&optional, [key, value]) in optional.iter().zip(trees.as_chunks().0) {
            let key = self.element(key, false, &mut keys, &mut cost)?;
            entries.push((optional, key, self.element(value, optional, &mut values, &mut cost)?));
        }
        let result = Type::map(keys, values).sized(entries.len() as u64);
        Ok(Typed { node: Node::Map(entries), result, cost })
    }

    fn call(&mut self, at: usize, name: &str, is_method: bool, operands: &[Tree<'s>]) -> Checked {
        if is_method && let [receiver, arguments @ ..] = operands {
            let qualified = self.dotted(receiver).map(|namespace| format!("{namespace}.{name}"));
            if let Some(qualified) = qualified.filter(|qualified| !library::overloads(qualified).is_empty()) {
                return self.call(at, &qualified, false, arguments);
            }
        }
        let allowed_mixed = self.allows_mixed;
        self.allows_mixed |= name == "format";
        let arguments = operands.iter().map(|operand| self.check(operand)).collect::<Result<Vec<_>, _>>()?;
        self.allows_mixed = allowed_mixed;

        let (declared, types) = (library::overloads(name), Vec::from_iter(arguments.iter().map(|typed| &typed.result)));
        if declared.is_empty() {
            return Err(undeclared(at, name));
        }
        let styled = declared.iter().filter(|overload| overload.is_method == is_method);
        let (overloads, results): (Vec<_>, Vec<_>) =
            styled.filter_map(|overload| Some((overload, overload.signature.result(&types)?))).unzip();
        let (Some(first), Some(result)) = (overloads.first(), results.first()) else {
            return Err(no_overload(at, name, is_method, &types));
        };
        let (own, size) = first.cost.estimate(&types);
        let result = if results.iter().all(|other| other == result) { result.clone() } else { Type::DYN };
        let result = if size > 0 { result.sized(size) } else { result };
        let (cost, pattern) = (total(&arguments, own), literal_argument(name, first.cost, operands)?);
        self.pattern_weight += pattern.as_ref().map_or(0, Pattern::weight);
        if self.pattern_weight > 2 * pattern::MAX_WEIGHT {
            return Err(Fault(at, "the patterns are too costly; use fewer or shorter repetitions".into()));
        }
        let arguments = arguments.into_iter().map(|argument| argument.node).collect();
        Ok(Typed { node: Node::Call(Box::new(Call { overloads, arguments, pattern })), result, cost })
    }
}

pub(super) fn constant(literal: &Literal) -> Typed {
    let result = match literal {
        Literal::Null => Type::NULL,
        Literal::Bool(_) => Type::BOOL,
        Literal::Int(_) => Type::simple(Simple::Int),
        Literal::Uint(_) => Type::simple(Simple::Uint),
        Literal::Double(_) => Type::simple(Simple::Double),
        Literal::String(text) => Type::STRING.sized(text.chars().count() as u64),
        Literal::Bytes(bytes) => Type::simple(Simple::Bytes).sized(bytes.len() as u64),
    };
    Typed { node: Node::Literal(literal.clone()), result, cost: 0 }
}

/// Refuses a literal duration, timestamp, template or regular expression that is malformed. Returns the last of these.
fn literal_argument(name: &str, cost: Cost, operands: &[Tree<'_>]) -> Result<Option<Pattern>, Fault> {
    let is_search = cost == Cost::Search;
    let Some(Tree { at, syntax: Syntax::Literal(Literal::String(text)), .. }) = operands.get(usize::from(is_search))
    else {
        return Ok(None);
    };
    let invalid = || Fault(*at, format!("invalid {name} argument"));
    match name {
        _ if is_search => Pattern::new(text).map(Some).map_err(|_| invalid()),
        "duration" if library::time::duration(text).is_none() => Err(invalid()),
        "timestamp" if library::time::timestamp(text).is_none() => Err(invalid()),
        "format"
            if let [_, Tree { syntax: Syntax::List(optional), .. }] = operands
                && !optional.contains(&true) =>
        {
            library::printf::check(text, optional.len()).map(|()| None).map_err(|error| Fault(*at, error.to_string()))
        }
        _ => Ok(None),
    }
}
