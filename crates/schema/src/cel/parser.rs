//! From tokens to a syntax tree of limited depth.

use super::{
    Fault, deeper,
    lexer::{self, Lexeme, Literal, Token},
};

const MAX_CODE_POINTS: usize = 100_000;
const MAX_DEPTH: usize = 250;

/// From the loosest to the tightest.
const BINARY: [&[&str]; 3] = [&["<", "<=", ">", ">=", "==", "!=", "in"], &["+", "-"], &["*", "/", "%"]];

pub(super) const RESERVED: [&str; 21] = [
    "as",
    "break",
    "const",
    "continue",
    "else",
    "false",
    "for",
    "function",
    "if",
    "import",
    "in",
    "let",
    "loop",
    "namespace",
    "null",
    "package",
    "return",
    "true",
    "var",
    "void",
    "while",
];

pub(super) struct Tree<'s> {
    pub(super) at: usize,
    pub(super) syntax: Syntax<'s>,
    /// What the syntax applies to, in the order in which it is written.
    pub(super) operands: Vec<Tree<'s>>,
    depth: usize,
}

pub(super) enum Syntax<'s> {
    Literal(Literal),
    Name(&'s str),
    Select {
        field: &'s str,
        optional: bool,
    },
    Index {
        optional: bool,
    },
    /// A function or an operator. The first operand of a method is its receiver.
    Call {
        name: &'s str,
        is_method: bool,
    },
    /// Which items are marked with `?`.
    List(Vec<bool>),
    /// Which entries are marked with `?`. Keys and values alternate.
    Map(Vec<bool>),
    /// Any number of terms joined by `||` if `decisive` is true, and otherwise by `&&`.
    Logic {
        decisive: bool,
    },
    Conditional,
}

type Parsed<'s> = Result<Tree<'s>, Fault>;

pub(super) fn parse(source: &str) -> Parsed<'_> {
    let size = source.chars().count();
    if size > MAX_CODE_POINTS {
        return Err(Fault(
            0,
            format!("expression code point size exceeds limit: size: {size}, limit {MAX_CODE_POINTS}"),
        ));
    }
    let mut parser = Parser { lexemes: lexer::tokens(source)?, next: 0, depth: 0 };
    let tree = parser.expression()?;
    if parser.peek().token == Token::End { Ok(tree) } else { Err(parser.unexpected("<EOF>")) }
}

fn too_deep(at: usize) -> Fault {
    Fault(at, format!("expression recursion limit exceeded: {MAX_DEPTH}"))
}

fn tree<'s>(at: usize, syntax: Syntax<'s>, operands: Vec<Tree<'s>>) -> Parsed<'s> {
    let depth = operands.iter().map(|operand| operand.depth + 1).max().unwrap_or(0);
    if depth > MAX_DEPTH { Err(too_deep(at)) } else { Ok(Tree { at, syntax, operands, depth }) }
}

struct Parser<'s> {
    lexemes: Vec<Lexeme<'s>>,
    /// Never past the `End` token.
    next: usize,
    depth: usize,
}

impl<'s> Parser<'s> {
    fn peek(&self) -> &Lexeme<'s> {
        &self.lexemes[self.next]
    }

    /// Takes the next token if it is this symbol, and says where it was.
    fn take(&mut self, symbol: &'static str) -> Option<usize> {
        let at = Some(self.peek()).filter(|next| next.token == Token::Symbol(symbol))?.at;
        self.next += 1;
        Some(at)
    }

    fn unexpected(&self, wanted: &str) -> Fault {
        let Lexeme { at, text, .. } = self.peek();
        Fault(*at, format!("Syntax error: mismatched input '{text:.64}' expecting {wanted}"))
    }

    fn expect(&mut self, symbol: &'static str) -> Result<usize, Fault> {
        self.take(symbol).ok_or_else(|| self.unexpected(&format!("'{symbol}'")))
    }

    fn name(&mut self) -> Result<&'s str, Fault> {
        let Token::Name(name) = self.peek().token else { return Err(self.unexpected("IDENTIFIER")) };
        self.next += 1;
        Ok(name)
    }

    fn expression(&mut self) -> Parsed<'s> {
        if self.depth > MAX_DEPTH {
            return Err(too_deep(self.peek().at));
        }
        self.depth += 1;
        let parsed = deeper(|| self.conditional());
        self.depth -= 1;
        parsed
    }

    fn conditional(&mut self) -> Parsed<'s> {
        let condition = self.logic(true)?;
        let Some(at) = self.take("?") else { return Ok(condition) };
        let then = self.logic(true)?;
        self.expect(":")?;
        tree(at, Syntax::Conditional, vec![condition, then, self.expression()?])
    }

    fn logic(&mut self, decisive: bool) -> Parsed<'s> {
        let term = |parser: &mut Self| if decisive { parser.logic(false) } else { parser.binary(0) };
        let symbol = if decisive { "||" } else { "&&" };
        let first = term(self)?;
        let Some(at) = self.take(symbol) else { return Ok(first) };
        let mut terms = vec![first, term(self)?];
        while self.take(symbol).is_some() {
            terms.push(term(self)?);
        }
        tree(at, Syntax::Logic { decisive }, terms)
    }

    fn binary(&mut self, level: usize) -> Parsed<'s> {
        let Some(symbols) = BINARY.get(level) else { return self.unary() };
        let mut left = self.binary(level + 1)?;
        while let Some((name, at)) = symbols.iter().find_map(|symbol| Some((*symbol, self.take(symbol)?))) {
            left = tree(at, Syntax::Call { name, is_method: false }, vec![left, self.binary(level + 1)?])?;
        }
        Ok(left)
    }

    fn unary(&mut self) -> Parsed<'s> {
        let at = self.peek().at;
        let name = if self.peek().token == Token::Symbol("!") { "!" } else { "-" };
        let is_odd = std::iter::from_fn(|| self.take(name)).count() % 2 == 1;
        // The sign belongs to the literal, or the least int could not be written.
        if is_odd && name == "-" && matches!(self.peek().token, Token::Magnitude(_)) {
            self.next -= 1;
            return self.member();
        }
        let operand = self.member()?;
        if is_odd { tree(at, Syntax::Call { name, is_method: false }, vec![operand]) } else { Ok(operand) }
    }

    fn member(&mut self) -> Parsed<'s> {
        let mut operand = self.primary()?;
        loop {
            operand = if let Some(dot) = self.take(".") {
                let (optional, name) = (self.take("?").is_some(), self.name()?);
                match if optional { None } else { self.take("(") } {
                    Some(at) => tree(at, Syntax::Call { name, is_method: true }, self.arguments(vec![operand])?),
                    None => tree(dot, Syntax::Select { field: name, optional }, vec![operand]),
                }
            } else if let Some(at) = self.take("[") {
                let (optional, index) = (self.take("?").is_some(), self.expression()?);
                self.expect("]")?;
                tree(at, Syntax::Index { optional }, vec![operand, index])
            } else {
                return Ok(operand);
            }?;
        }
    }

    fn arguments(&mut self, mut operands: Vec<Tree<'s>>) -> Result<Vec<Tree<'s>>, Fault> {
        if self.take(")").is_none() {
            operands.push(self.expression()?);
            while self.take(",").is_some() {
                operands.push(self.expression()?);
            }
            self.expect(")")?;
        }
        Ok(operands)
    }

    fn primary(&mut self) -> Parsed<'s> {
        let at = self.peek().at;
        if self.take("(").is_some() {
            let inner = self.expression()?;
            return self.expect(")").map(|_| inner);
        } else if self.take("[").is_some() {
            return self.collection(at, "]");
        } else if self.take("{").is_some() {
            return self.collection(at, "}");
        } else if self.take(".").is_some() || matches!(self.peek().token, Token::Name(_)) {
            return self.reference(at);
        }
        let sign = if self.take("-").is_some() { -1 } else { 1 };
        let literal = match &self.peek().token {
            Token::Magnitude(magnitude) => {
                let value = i64::try_from(sign * i128::from(*magnitude));
                Literal::Int(value.map_err(|_| Fault(at, "invalid int literal".into()))?)
            }
            Token::Literal(Literal::Double(value)) => Literal::Double(sign as f64 * value),
            Token::Literal(literal) if sign == 1 => literal.clone(),
            _ => return Err(self.unexpected("an expression")),
        };
        self.next += 1;
        tree(at, Syntax::Literal(literal), Vec::new())
    }

    fn reference(&mut self, at: usize) -> Parsed<'s> {
        let name = self.name()?;
        if RESERVED.contains(&name) {
            return Err(Fault(at, format!("reserved identifier: {name}")));
        }
        match self.take("(") {
            Some(at) => tree(at, Syntax::Call { name, is_method: false }, self.arguments(Vec::new())?),
            None => tree(at, Syntax::Name(name), Vec::new()),
        }
    }

    fn collection(&mut self, at: usize, close: &'static str) -> Parsed<'s> {
        let (mut optional, mut operands, is_map) = (Vec::new(), Vec::new(), close == "}");
        while self.take(close).is_none() {
            optional.push(self.take("?").is_some());
            operands.push(self.expression()?);
            if is_map {
                self.expect(":")?;
                operands.push(self.expression()?);
            }
            if self.take(",").is_none() {
                self.expect(close)?;
                break;
            }
        }
        tree(at, if is_map { Syntax::Map(optional) } else { Syntax::List(optional) }, operands)
    }
}
