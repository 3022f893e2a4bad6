//! Runs a checked expression.

use super::{
    Bindings, Budget, Error,
    budget::{Result, STEP},
    deeper,
    lexer::Literal,
    library::{Arguments, conversions},
    node::{Call, Fold, Lookup, Loop, Node},
    value::{Entries, Text, Val},
};

pub(super) fn run<'a>(root: &'a Node, bindings: &dyn Bindings<'a>, budget: &mut Budget) -> Result<Val<'a>> {
    Machine { bindings, budget, locals: Vec::new() }.evaluate(root)
}

struct Machine<'m, 'a> {
    bindings: &'m dyn Bindings<'a>,
    budget: &'m mut Budget,
    locals: Vec<Val<'a>>,
}

/// The state of `&&`, `||`, `all` or `exists`, in which a decisive term outweighs any that fails.
struct Verdict {
    decisive: bool,
    outcome: Result<bool>,
}

impl Verdict {
    fn new(decisive: bool) -> Self {
        Self { decisive, outcome: Ok(!decisive) }
    }

    /// Returns whether further terms could change it.
    fn hear(&mut self, term: Result<bool>) -> bool {
        let is_final = match &term {
            Ok(value) => *value == self.decisive,
            Err(error) => !matches!(error, Error::Failed(_)),
        };
        if is_final || self.outcome.is_ok() {
            self.outcome = term;
        }
        !is_final
    }
}

impl<'a> Machine<'_, 'a> {
    fn evaluate(&mut self, node: &'a Node) -> Result<Val<'a>> {
        match node {
            Node::Literal(literal) => self.literal(literal),
            Node::TypeName(name) => self.budget.spend(1).map(|()| Val::Type(name)),
            Node::Local(slot) => self.budget.spend(STEP).map(|()| self.locals[*slot].clone()),
            Node::Variable(name) => {
                self.budget.spend(STEP + name.len() / 32)?;
                self.bindings.get(name, self.budget).map(|value| value.0)
            }
            Node::Lookup(operands, lookup) => self.nested(|machine| machine.lookup(operands, *lookup)),
            Node::Call(call) => self.nested(|machine| machine.call(call)),
            Node::List(items) => self.nested(|machine| machine.list(items)),
            Node::Map(entries) => self.nested(|machine| machine.map(entries)),
            Node::Logic { decisive, terms } => self.nested(|machine| {
                let mut verdict = Verdict::new(*decisive);
                terms.iter().all(|term| verdict.hear(machine.test(term)));
                verdict.outcome.map(Val::Bool)
            }),
            Node::Conditional(parts) => self.nested(|machine| {
                let branch = if machine.test(&parts[0])? { &parts[1] } else { &parts[2] };
                machine.evaluate(branch)
            }),
            Node::Fallback { operands, unwraps } => self.nested(|machine| match machine.optional(&operands[0])? {
                Some(value) if *unwraps => Ok(value),
                Some(value) => Val::optional(Some(value)),
                None => machine.evaluate(&operands[1]),
            }),
            Node::MapOptional { operands, wraps } => self.nested(|machine| {
                let Some(value) = machine.optional(&operands[0])? else { return Ok(Val::Optional(None)) };
                let made = machine.binding([value], |machine| machine.evaluate(&operands[1]))?;
                if *wraps { Val::optional(Some(made)) } else { Ok(made) }
            }),
            Node::Loop(comprehension) => self.nested(|machine| machine.comprehension(comprehension)),
        }
    }

    fn nested(&mut self, work: impl FnOnce(&mut Self) -> Result<Val<'a>>) -> Result<Val<'a>> {
        self.budget.spend(1)?;
        deeper(|| work(self))
    }

    fn binding<T>(&mut self, values: impl IntoIterator<Item = Val<'a>>, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.locals.len();
        self.locals.extend(values);
        let outcome = work(self);
        self.locals.truncate(outer);
        outcome
    }

    fn literal(&mut self, literal: &'a Literal) -> Result<Val<'a>> {
        self.budget.spend(1)?;
        Ok(match literal {
            Literal::Null => Val::Null,
            Literal::Bool(value) => Val::Bool(*value),
            Literal::Int(value) => Val::Int(*value),
            Literal::Uint(value) => Val::Uint(*value),
            Literal::Double(value) => Val::Double(*value),
            Literal::String(text) => Val::String(Text::Borrowed(text)),
            Literal::Bytes(bytes) => self.budget.spend(bytes.len()).map(|()| Val::Bytes(bytes[..].into()))?,
        })
    }

    fn test(&mut self, node: &'a Node) -> Result<bool> {
        if let Val::Bool(value) = self.evaluate(node)? { Ok(value) } else { Err(Error::no_overload()) }
    }

    fn optional(&mut self, node: &'a Node) -> Result<Option<Val<'a>>> {
        let Val::Optional(value) = self.evaluate(node)? else { return Err(Error::no_overload()) };
        Ok(value.as_deref().cloned())
    }

    /// An item or a value of a literal, which is absent if it is marked as optional and is empty.
    fn element(&mut self, node: &'a Node, optional: bool) -> Result<Option<Val<'a>>> {
        if optional { self.optional(node) } else { self.evaluate(node).map(Some) }
    }

    fn list(&mut self, items: &'a [(bool, Node)]) -> Result<Val<'a>> {
        let items = items.iter().filter_map(|(optional, item)| self.element(item, *optional).transpose());
        Val::list(items.collect::<Result<_>>()?)
    }

    fn map(&mut self, entries: &'a [(bool, Node, Node)]) -> Result<Val<'a>> {
        let mut made = Entries::default();
        for (optional, key, value) in entries {
            if let (key, Some(value)) = (self.evaluate(key)?, self.element(value, *optional)?) {
                made.insert(key, value, self.budget)?;
            }
        }
        made.finish()
    }

    fn lookup(&mut self, [holder, key]: &'a [Node; 2], lookup: Lookup) -> Result<Val<'a>> {
        let (holder, key) = (self.evaluate(holder)?, self.evaluate(key)?);
        self.budget.spend(STEP / 2 + key.bulk() / 32)?;
        let (holder, is_required) = match &holder {
            Val::Optional(inner) => (inner.as_deref(), false),
            holder => (Some(holder), lookup == Lookup::Required),
        };
        let found = match holder {
            Some(Val::Map(map)) => map.get(&key, self.budget)?,
            Some(Val::List(list)) => {
                let unsupported = || Error::new(format_args!("unsupported index type '{}' in list", key.type_name()));
                let index = key.whole_number().ok_or_else(unsupported)?;
                match usize::try_from(index).ok().filter(|index| *index < list.len()) {
                    Some(index) => Some(list.get(index, self.budget)?),
                    None if is_required => return Err(Error::new(format_args!("index out of bounds: {index}"))),
                    None => None,
                }
            }
            _ => None,
        };
        match found {
            _ if lookup == Lookup::Presence => Ok(found.is_some().into()),
            _ if !is_required => Val::optional(found),
            Some(found) => Ok(found),
            None => Err(Error::new(format_args!("no such key: {:.256}", conversions::text(&key).unwrap_or_default()))),
        }
    }

    fn call(&mut self, call: &'a Call) -> Result<Val<'a>> {
        let values = call.arguments.iter().map(|argument| self.evaluate(argument)).collect::<Result<Vec<_>>>()?;
        let overload = call.overloads.iter().find(|overload| overload.signature.accepts(&values));
        let overload = overload.ok_or_else(Error::no_overload)?;
        self.budget.spend(overload.cost.upfront(&values))?;
        let Self { bindings, budget, .. } = self;
        (overload.run)(&mut Arguments { values: &values, pattern: call.pattern.as_ref(), bindings: *bindings, budget })
    }

    /// Calls `round` for each item that passes the filter, with the variables bound, until it returns false. It is
    /// given the first variable.
    fn rounds(&mut self, of: &'a Loop, mut round: impl FnMut(&mut Self, Val<'a>) -> Result<bool>) -> Result<()> {
        let range = self.evaluate(&of.range)?;
        let mut bound = |machine: &mut Self, first: Val<'a>, second: Option<Val<'a>>| {
            machine.budget.spend(STEP)?;
            machine.binding([first.clone()].into_iter().chain(second), |machine| match &of.filter {
                Some(filter) if !machine.test(filter)? => Ok(true),
                _ => round(machine, first),
            })
        };
        match &range {
            Val::List(list) => {
                for index in 0..list.len() {
                    let item = list.get(index, self.budget)?;
                    let (first, second) = if of.binds_two { (index.into(), Some(item)) } else { (item, None) };
                    if !bound(self, first, second)? {
                        break;
                    }
                }
            }
            Val::Map(map) => {
                for key in map.keys() {
                    let value = if of.binds_two { map.entry(&key, self.budget)? } else { None };
                    if !bound(self, key, value)? {
                        break;
                    }
                }
            }
            other => return Err(Error::new(format_args!("got '{}', expected iterable type", other.type_name()))),
        }
        Ok(())
    }

    fn comprehension(&mut self, of: &'a Loop) -> Result<Val<'a>> {
        let (mut items, mut entries) = (Vec::new(), Entries::default());
        let mut verdict = Verdict::new(of.fold == Fold::Exists);
        self.rounds(of, |machine, first| {
            match of.fold {
                Fold::All | Fold::Exists => return Ok(verdict.hear(machine.test(&of.body))),
                Fold::ExistsOne | Fold::Filter => items.extend(machine.test(&of.body)?.then_some(first)),
                Fold::ToList => items.push(machine.evaluate(&of.body)?),
                Fold::ToMap => drop(entries.insert(first, machine.evaluate(&of.body)?, machine.budget)?),
                Fold::ToEntries => machine.add_entries(&of.body, &mut entries)?,
            }
            Ok(true)
        })?;
        match of.fold {
            Fold::All | Fold::Exists => verdict.outcome.map(Val::Bool),
            Fold::ExistsOne => Ok((items.len() == 1).into()),
            Fold::Filter | Fold::ToList => Val::list(items),
            Fold::ToMap | Fold::ToEntries => entries.finish(),
        }
    }

    fn add_entries(&mut self, body: &'a Node, entries: &mut Entries<'a>) -> Result<()> {
        let Val::Map(more) = self.evaluate(body)? else { return Err(Error::no_overload()) };
        more.keys().try_for_each(|key| {
            let value = more.entry(&key, self.budget)?.unwrap_or(Val::Null);
            if entries.insert(key.clone(), value, self.budget)? {
                return Ok(());
            }
            let key = conversions::text(&key).unwrap_or_default();
            Err(Error::new(format_args!("insert failed: key {key:.256} already exists")))
        })
    }
}
