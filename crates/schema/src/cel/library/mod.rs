//! Every operator and function: its signatures, its cost and its code.

mod authorizer;
pub(super) mod conversions;
mod formats;
mod lists;
mod network;
mod operators;
mod optionals;
pub(super) mod printf;
mod quantities;
mod semver;
mod signature;
mod strings;
pub(super) mod time;
mod url;

use std::{collections::HashMap, net::IpAddr, rc::Rc, sync::LazyLock};

pub use authorizer::AccessCheck;
pub(super) use formats::NamedFormat;
use jiff::civil::DateTime;
pub(super) use network::Cidr;
pub(super) use quantities::Amount;
pub(super) use semver::Semver;
use signature::Signature;
pub(super) use url::Url;

use super::{
    Bindings, Budget, Error, Pattern, Type,
    budget::{Result, STEP},
    types::{Kind, Simple},
    value::{List, Map, Val},
};

type Run = for<'c, 'a> fn(&mut Arguments<'c, 'a>) -> Result<Val<'a>>;

struct Function {
    name: &'static str,
    is_method: bool,
    /// Separated by `;`. A method's receiver is its first parameter.
    signatures: &'static str,
    cost: Cost,
    run: Run,
}

const fn function(name: &'static str, signatures: &'static str, cost: Cost, run: Run) -> Function {
    Function { name, is_method: false, signatures, cost, run }
}

const fn method(name: &'static str, signatures: &'static str, cost: Cost, run: Run) -> Function {
    Function { name, is_method: true, signatures, cost, run }
}

pub(super) struct Overload {
    pub(super) is_method: bool,
    pub(super) signature: Signature,
    pub(super) cost: Cost,
    pub(super) run: Run,
}

pub(super) fn overloads(name: &str) -> &'static [Overload] {
    static BY_NAME: LazyLock<HashMap<&str, Vec<Overload>>> = LazyLock::new(|| {
        let libraries = [
            operators::FUNCTIONS,
            conversions::FUNCTIONS,
            optionals::FUNCTIONS,
            strings::FUNCTIONS,
            lists::FUNCTIONS,
            time::FUNCTIONS,
            url::FUNCTIONS,
            network::FUNCTIONS,
            quantities::FUNCTIONS,
            semver::FUNCTIONS,
            formats::FUNCTIONS,
            authorizer::FUNCTIONS,
        ];
        let mut by_name = HashMap::<_, Vec<_>>::new();
        for &Function { name, is_method, signatures, cost, run } in libraries.into_iter().flatten() {
            let overload = |text| Overload { is_method, signature: Signature::parse(text), cost, run };
            by_name.entry(name).or_default().extend(signatures.split(';').map(overload));
        }
        by_name
    });
    BY_NAME.get(name).map_or(&[], Vec::as_slice)
}

/// How a function's cost grows. Work on the items of lists and maps is paid for as it is done.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Cost {
    Flat,
    /// With the text of its arguments.
    Scan,
    /// As `Scan`, and its result is as large as its first argument.
    Rewrite,
    /// With one text times the other, in the estimate.
    Substring,
    /// Flat, but Kubernetes knows no bound on its result.
    Unbounded,
    /// With the shorter of two arguments.
    Compare,
    /// Its result is as large as both arguments together.
    Join,
    /// With the items of its first argument.
    Items,
    /// With the items of its second argument.
    Membership,
    /// With the items of one list times those of the other.
    Pairs,
    /// With a text times a regular expression.
    Search,
    /// A question to the authorizer.
    Authorization,
}

impl Cost {
    const AUTHORIZATION: usize = 350_000;

    /// The greatest cost of a call, and the greatest size of its result or 0.
    pub(super) fn estimate(self, types: &[&Type]) -> (u64, u64) {
        let [first, second] = [0, 1].map(|index| types.get(index).map_or(0, |argument| argument.size));
        let is_text = |argument: &Type| matches!(argument.kind, Kind::Simple(Simple::String | Simple::Bytes));
        let both = first.saturating_add(second);
        match self {
            Self::Flat => (1, 0),
            Self::Scan => (first.div_ceil(10), 0),
            Self::Rewrite => (first.div_ceil(10), first),
            Self::Substring => (first.div_ceil(10).saturating_mul(second.div_ceil(10)), 0),
            Self::Unbounded => (1, u64::MAX),
            Self::Compare => (first.min(second).div_ceil(10), 0),
            Self::Join => (if types.iter().any(|argument| is_text(argument)) { both.div_ceil(10) } else { 1 }, both),
            Self::Items => {
                let items = types.first().and_then(|list| list.items()).filter(|items| is_text(items));
                (first.saturating_mul(1 + items.map_or(0, |items| items.size.div_ceil(10))), 0)
            }
            Self::Membership => (second, 0),
            Self::Pairs => (first.saturating_mul(second), 0),
            Self::Search => ((first / 10 + 1).saturating_mul(second.div_ceil(4)), 0),
            Self::Authorization => (Self::AUTHORIZATION as u64, 0),
        }
    }

    /// What a call pays before it starts, in tenths.
    pub(super) fn upfront(self, values: &[Val<'_>]) -> usize {
        match self {
            Self::Scan | Self::Rewrite | Self::Substring | Self::Join => {
                values.iter().map(Val::bulk).sum::<usize>().max(STEP)
            }
            Self::Authorization => Self::AUTHORIZATION * STEP,
            _ => STEP,
        }
    }
}

/// What a function is called with. The values fit one of its signatures.
pub(super) struct Arguments<'c, 'a> {
    pub(super) values: &'c [Val<'a>],
    pub(super) pattern: Option<&'c Pattern>,
    pub(super) bindings: &'c dyn Bindings<'a>,
    pub(super) budget: &'c mut Budget,
}

macro_rules! accessors {
    ($($name:ident -> $result:ty { $variant:pat => $value:expr })*) => {
        impl<'c, 'a> Arguments<'c, 'a> {
            $(fn $name(&self, index: usize) -> Result<$result> {
                if let Some($variant) = self.values.get(index) { Ok($value) } else { Err(Error::no_overload()) }
            })*
        }
    };
}

accessors! {
    any -> &'c Val<'a> { value => value }
    flag -> bool { Val::Bool(flag) => *flag }
    int -> i64 { Val::Int(number) => *number }
    text -> &'c str { Val::String(text) => &**text }
    list -> &'c List<'a> { Val::List(list) => list }
    map -> &'c Map<'a> { Val::Map(map) => map }
    optional -> Option<&'c Val<'a>> { Val::Optional(value) => value.as_deref() }
    duration -> i64 { Val::Duration(nanoseconds) => *nanoseconds }
    timestamp -> DateTime { Val::Timestamp(time) => *time }
    url -> &'c Url { Val::Url(url) => &**url }
    quantity -> &'c Amount { Val::Quantity(quantity) => &**quantity }
    ip -> IpAddr { Val::Ip(ip) => *ip }
    cidr -> Cidr { Val::Cidr(cidr) => *cidr }
    semver -> &'c Semver { Val::Semver(version) => &**version }
    format -> &'static NamedFormat { Val::Format(format) => *format }
    access -> &'c Rc<AccessCheck> { Val::Access(_, check) => check }
    decision -> (bool, &'c str) { Val::Decision(allowed, reason) => (*allowed, &**reason) }
}

impl<'a> Arguments<'_, 'a> {
    fn order(&mut self) -> Result<std::cmp::Ordering> {
        super::compare::order(self.any(0)?, self.any(1)?, self.budget)
    }

    /// A list of strings, each of which is paid for.
    fn strings(&mut self, texts: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Val<'a>> {
        let item = |text| self.budget.spend(4).map(|()| Val::text(text));
        Val::list(texts.into_iter().map(item).collect::<Result<_>>()?)
    }
}
