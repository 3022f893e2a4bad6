//! The signatures of functions, written like `list<A>, A -> int`.
//!
//! `A` and `B` stand for any type, and `C` for one that has an order. `int|uint` is either. A simple type goes by the
//! name of its variant, in any case.

use crate::cel::{
    Type,
    types::{Kind, Listing, Simple},
    value::Val,
};

const VARIABLES: [(&str, Option<&str>); 3] =
    [("A", None), ("B", None), ("C", Some("int|uint|double|bool|string|bytes|duration|timestamp"))];

type Bound = [Option<Type>; VARIABLES.len()];

pub(in crate::cel) struct Signature {
    parameters: Vec<Shape>,
    result: Shape,
}

enum Shape {
    Dyn,
    OneOf(Vec<Simple>),
    Variable(usize, Box<Shape>),
    List(Box<Shape>),
    Map(Box<[Shape; 2]>),
    Optional(Box<Shape>),
}

impl Signature {
    pub(super) fn parse(text: &str) -> Self {
        let (parameters, result) = text.split_once("->").expect("a signature in the library has a result");
        let parameters = parameters.trim().split(", ").filter(|parameter| !parameter.is_empty());
        Self { parameters: parameters.map(Shape::parse).collect(), result: Shape::parse(result.trim()) }
    }

    /// The type of the result, if arguments of these types may fit.
    pub(in crate::cel) fn result(&self, arguments: &[&Type]) -> Option<Type> {
        let mut bound = Bound::default();
        let fits = self.parameters.len() == arguments.len()
            && self.parameters.iter().zip(arguments).all(|(shape, argument)| shape.bind(argument, &mut bound));
        fits.then(|| self.result.resolve(&bound))
    }

    /// Does not look inside the values.
    pub(in crate::cel) fn accepts(&self, values: &[Val<'_>]) -> bool {
        self.parameters.iter().zip(values).all(|(shape, value)| shape.accepts(value))
    }
}

impl Shape {
    fn parse(text: &str) -> Self {
        let simple = |name: &str| {
            let found = Simple::ALL.iter().find(|simple| format!("{simple:?}").eq_ignore_ascii_case(name));
            *found.expect("a signature in the library names only types that exist")
        };
        match text.strip_suffix('>').and_then(|text| text.split_once('<')) {
            Some(("list", items)) => Self::List(Box::new(Self::parse(items))),
            Some(("optional", inner)) => Self::Optional(Box::new(Self::parse(inner))),
            Some(("map", entry)) if let Some((keys, values)) = entry.split_once(':') => {
                Self::Map(Box::new([Self::parse(keys), Self::parse(values)]))
            }
            _ if text == "dyn" => Self::Dyn,
            _ => match VARIABLES.iter().position(|(name, _)| *name == text) {
                Some(slot) => Self::Variable(slot, Box::new(VARIABLES[slot].1.map_or(Self::Dyn, Self::parse))),
                None => Self::OneOf(text.split('|').map(simple).collect()),
            },
        }
    }

    fn bind(&self, argument: &Type, bound: &mut Bound) -> bool {
        match (self, &argument.kind) {
            (Self::Dyn, _) => true,
            (Self::Variable(slot, allowed), _) => {
                let joined = bound[*slot].take().unwrap_or(Type::FREE).join(argument);
                bound[*slot] = joined;
                bound[*slot].is_some() && allowed.bind(argument, bound)
            }
            (Self::OneOf(allowed), Kind::Simple(simple)) => allowed.contains(simple),
            (Self::List(shape), Kind::List(inner, _)) | (Self::Optional(shape), Kind::Optional(inner)) => {
                shape.bind(inner, bound)
            }
            (Self::Map(shapes), Kind::Map(entry)) => {
                shapes[0].bind(&entry[0], bound) && shapes[1].bind(&entry[1], bound)
            }
            (Self::List(shape) | Self::Optional(shape), Kind::Dyn) => shape.bind(argument, bound),
            _ => argument.is_open(),
        }
    }

    fn resolve(&self, bound: &Bound) -> Type {
        match self {
            Self::OneOf(only) if only.len() == 1 => Type::simple(only[0]),
            Self::Dyn | Self::OneOf(_) => Type::DYN,
            Self::Variable(slot, _) => bound[*slot].clone().unwrap_or(Type::FREE),
            Self::List(items) => Type::list(items.resolve(bound), Listing::Atomic),
            Self::Map(entry) => Type::map(entry[0].resolve(bound), entry[1].resolve(bound)),
            Self::Optional(inner) => inner.resolve(bound).optional(),
        }
    }

    fn accepts(&self, value: &Val<'_>) -> bool {
        match (self, value) {
            (Self::Variable(_, allowed), _) => allowed.accepts(value),
            (Self::OneOf(allowed), _) => value.simple_type().is_some_and(|simple| allowed.contains(&simple)),
            (Self::Dyn, _)
            | (Self::List(_), Val::List(_))
            | (Self::Map(_), Val::Map(_))
            | (Self::Optional(_), Val::Optional(_)) => true,
            _ => false,
        }
    }
}
