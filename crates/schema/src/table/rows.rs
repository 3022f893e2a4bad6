//! The syntax that all the generated tables share.

/// One line of a table: positional words, then `flag` and `name=value` words.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Row(&'static str);

impl Row {
    pub(crate) fn word(self, index: usize) -> &'static str {
        self.0.split(' ').nth(index).unwrap_or_default()
    }

    pub(crate) fn flag(self, name: &str) -> bool {
        self.0.split(' ').skip(1).any(|word| word == name)
    }

    pub(crate) fn value(self, name: &str) -> Option<&'static str> {
        self.0.split(' ').find_map(|word| word.strip_prefix(name)?.strip_prefix('='))
    }

    pub(crate) fn list(self, name: &str) -> impl Iterator<Item = &'static str> + use<> {
        self.value(name).into_iter().flat_map(|value| value.split(','))
    }
}

/// Each unindented line of a table, with the indented lines below it.
pub(crate) fn blocks(table: &'static str) -> impl Iterator<Item = (Row, &'static str)> {
    let mut rest = table;
    std::iter::from_fn(move || {
        let (header, below) = rest.split_once('\n')?;
        let length = below.split_inclusive('\n').take_while(|line| line.starts_with(' ')).map(str::len).sum();
        let body;
        (body, rest) = below.split_at(length);
        Some((Row(header.trim_end()), body))
    })
    .filter(|(header, _)| !header.0.starts_with('#'))
}

pub(crate) fn rows(body: &'static str) -> impl Iterator<Item = Row> {
    body.lines().map(|line| Row(line.trim_start()))
}
