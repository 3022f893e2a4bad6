//! From text to tokens.

use super::Fault;

/// Longer ones first.
const SYMBOLS: [&str; 24] = [
    "&&", "||", "==", "!=", "<=", ">=", "<", ">", "!", "+", "-", "*", "/", "%", "?", ":", ".", ",", "(", ")", "[", "]",
    "{", "}",
];

#[derive(Clone, PartialEq)]
pub(super) enum Literal {
    Null,
    Bool(bool),
    Int(i64),
    Uint(u64),
    Double(f64),
    String(String),
    Bytes(Vec<u8>),
}

#[derive(Clone, PartialEq)]
pub(super) enum Token<'s> {
    Symbol(&'static str),
    Name(&'s str),
    /// An int without its sign, which decides whether it fits.
    Magnitude(u64),
    Literal(Literal),
    End,
}

pub(super) struct Lexeme<'s> {
    pub(super) token: Token<'s>,
    pub(super) at: usize,
    pub(super) text: &'s str,
}

/// The last token is `End`.
pub(super) fn tokens(source: &str) -> Result<Vec<Lexeme<'_>>, Fault> {
    let (mut lexemes, mut rest) = (Vec::new(), source);
    loop {
        rest = rest.trim_start_matches([' ', '\t', '\r', '\n', '\x0c']);
        let at = source.len() - rest.len();
        if rest.is_empty() {
            lexemes.push(Lexeme { token: Token::End, at, text: "<EOF>" });
            return Ok(lexemes);
        } else if rest.starts_with("//") {
            rest = rest.trim_start_matches(|c| c != '\n');
            continue;
        }
        let (token, length) = token(rest).map_err(|problem| Fault(at, format!("Syntax error: {problem}")))?;
        lexemes.push(Lexeme { token, at, text: &rest[..length] });
        rest = &rest[length..];
    }
}

fn run_of(text: &str, wanted: fn(&u8) -> bool) -> usize {
    text.bytes().take_while(wanted).count()
}

/// The token with which `text` starts, and its length.
fn token(text: &str) -> Result<(Token<'_>, usize), String> {
    if let [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] = text.as_bytes() {
        return number(text);
    }
    let (word, after) = text.split_at(run_of(text, |byte| byte.is_ascii_alphanumeric() || *byte == b'_'));
    if after.starts_with(['"', '\'']) && matches!(&*word.to_ascii_lowercase(), "" | "r" | "b" | "br") {
        let (literal, length) = quoted(after, word.contains(['r', 'R']), word.contains(['b', 'B']))?;
        return Ok((Token::Literal(literal), word.len() + length));
    }
    let token = match word {
        "" => {
            let symbol = SYMBOLS.into_iter().find(|symbol| text.starts_with(symbol));
            let symbol = symbol.ok_or_else(|| format!("token recognition error at: '{text:.1}'"))?;
            return Ok((Token::Symbol(symbol), symbol.len()));
        }
        "in" => Token::Symbol("in"),
        "null" => Token::Literal(Literal::Null),
        "true" | "false" => Token::Literal(Literal::Bool(word == "true")),
        name => Token::Name(name),
    };
    Ok((token, word.len()))
}

fn number(text: &str) -> Result<(Token<'_>, usize), String> {
    let digits = |from: usize| run_of(&text[from..], u8::is_ascii_digit);
    let (start, radix, whole) = match text.strip_prefix("0x") {
        Some(hex) => (2, 16, 2 + run_of(hex, u8::is_ascii_hexdigit)),
        None => (0, 10, digits(0)),
    };
    let mut end = whole;
    if radix == 10 && text[end..].starts_with('.') && digits(end + 1) > 0 {
        end += 1 + digits(end + 1);
    }
    if text[end..].starts_with(['e', 'E']) {
        let exponent = end + 1 + usize::from(text[end + 1..].starts_with(['+', '-']));
        if digits(exponent) > 0 {
            end = exponent + digits(exponent);
        }
    }
    if end > whole {
        let value = text[..end].parse().ok().filter(|value: &f64| value.is_finite());
        return Ok((Token::Literal(Literal::Double(value.ok_or("invalid double literal")?)), end));
    }
    let magnitude = u64::from_str_radix(&text[start..end], radix).map_err(|_| "invalid int literal")?;
    Ok(if text[end..].starts_with(['u', 'U']) {
        (Token::Literal(Literal::Uint(magnitude)), end + 1)
    } else {
        (Token::Magnitude(magnitude), end)
    })
}

fn quoted(text: &str, is_raw: bool, is_bytes: bool) -> Result<(Literal, usize), String> {
    let quote = &text[..if text.starts_with("'''") || text.starts_with(r#"""""#) { 3 } else { 1 }];
    let (mut content, mut rest) = (Vec::new(), &text[quote.len()..]);
    while !rest.starts_with(quote) {
        let next = rest.chars().next().filter(|c| quote.len() == 3 || !matches!(c, '\n' | '\r'));
        let mut next = next.ok_or("token recognition error: the string does not end")?;
        rest = &rest[next.len_utf8()..];
        if next == '\\' && !is_raw {
            let invalid = || format!("token recognition error at: '\\{rest:.1}'");
            let (code, length) = escape(rest, is_bytes).ok_or_else(invalid)?;
            next = char::from_u32(code).ok_or_else(invalid)?;
            rest = &rest[length..];
            if is_bytes {
                content.push(code as u8);
                continue;
            }
        }
        content.extend(next.encode_utf8(&mut [0; 4]).bytes());
    }
    let literal =
        if is_bytes { Literal::Bytes(content) } else { Literal::String(String::from_utf8_lossy(&content).into()) };
    Ok((literal, text.len() - rest.len() + quote.len()))
}

/// The code that the text after a backslash stands for, and its length.
fn escape(text: &str, is_bytes: bool) -> Option<(u32, usize)> {
    let code = |start: usize, end: usize, radix: u32| {
        let code = text.get(start..end)?.chars().try_fold(0, |code, digit| Some(code * radix + digit.to_digit(radix)?));
        Some((code?, end))
    };
    let plain = match *text.as_bytes().first()? {
        b'x' | b'X' => return code(1, 3, 16),
        b'u' if !is_bytes => return code(1, 5, 16),
        b'U' if !is_bytes => return code(1, 9, 16),
        b'0'..=b'3' => return code(0, 3, 8),
        b'a' => 0x07,
        b'b' => 0x08,
        b'f' => 0x0c,
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        b'v' => 0x0b,
        same @ (b'\\' | b'\'' | b'"' | b'`' | b'?') => same,
        _ => return None,
    };
    Some((plain.into(), 1))
}
