use std::fmt;

/// Longer than any valid key. Many complaints can share a path, so a huge key would make a reply many times its size.
const MAX_SHOWN: usize = 320;

/// Where a value sits in an object, such as `spec.containers[0].name`.
///
/// Each step borrows its parent, so walking an object allocates nothing until a path is printed.
#[derive(Clone, Copy, Debug)]
pub struct Path<'a>(Option<(&'a Path<'a>, Step<'a>)>);

#[derive(Clone, Copy, Debug)]
enum Step<'a> {
    Field(&'a str),
    Key(&'a str),
    Index(usize),
}

impl<'a> Path<'a> {
    /// The object itself.
    pub const ROOT: Path<'static> = Path(None);

    /// A field of this struct.
    pub fn field(&'a self, name: &'a str) -> Path<'a> {
        Path(Some((self, Step::Field(name))))
    }

    /// An entry of this map.
    pub fn key(&'a self, key: &'a str) -> Path<'a> {
        Path(Some((self, Step::Key(key))))
    }

    /// An item of this list.
    pub fn index(&'a self, index: usize) -> Path<'a> {
        Path(Some((self, Step::Index(index))))
    }
}

impl fmt::Display for Path<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            None => Ok(()),
            Some((Path(None), Step::Field(name))) => write!(f, "{name:.MAX_SHOWN$}"),
            Some((parent, Step::Field(name))) => write!(f, "{parent}.{name:.MAX_SHOWN$}"),
            Some((parent, Step::Key(key))) => write!(f, "{parent}[{key:.MAX_SHOWN$}]"),
            Some((parent, Step::Index(index))) => write!(f, "{parent}[{index}]"),
        }
    }
}
