use std::{cmp::Ordering, fmt, ops::Add, str::FromStr};

use crate::DecodeError;

const DECIMAL_SUFFIXES: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
const BINARY_SUFFIXES: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
const NANO: i32 = -9;
/// Far beyond any real amount, and it bounds the work for one value.
const MAX_DIGITS: usize = 128;
const MAX_EXPONENT: u32 = 1_000_000;

/// An amount such as `250m` or `1.5Gi`. It prints in canonical form and compares by value.
///
/// ```
/// # use coracle_schema::Quantity;
/// let amount: Quantity = "1.5Gi".parse()?;
/// assert_eq!(amount.to_string(), "1536Mi");
/// assert!(amount > "1600M".parse()?);
/// # Ok::<(), coracle_schema::DecodeError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Quantity {
    negative: bool,
    /// ASCII digits with no zero at either end; none for zero.
    digits: Vec<u8>,
    exponent: i32,
    notation: Notation,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Notation {
    Decimal,
    Binary,
    Exponent,
}

/// The parts of a quantity as it was written.
struct Spelling<'a> {
    negative: bool,
    whole: &'a str,
    fraction: &'a str,
    notation: Notation,
    /// A power of 1024 in binary notation, otherwise of ten.
    power: i32,
}

impl<'a> Spelling<'a> {
    fn read(text: &'a str) -> Result<Self, DecodeError> {
        let digits = |text: &'a str| text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
        let (whole, rest) = digits(text.strip_prefix(['+', '-']).unwrap_or(text));
        let (fraction, suffix) = rest.strip_prefix('.').map_or(("", rest), digits);
        let position = |suffixes: &[&str]| suffixes.iter().position(|known| *known == suffix).map(|index| index as i32);
        let exponent =
            || suffix.strip_prefix(['e', 'E'])?.parse().ok().filter(|n: &i32| n.unsigned_abs() <= MAX_EXPONENT);
        let scale = (position(&DECIMAL_SUFFIXES).map(|index| (Notation::Decimal, index * 3 + NANO)))
            .or_else(|| position(&BINARY_SUFFIXES).map(|index| (Notation::Binary, index)))
            .or_else(|| exponent().map(|power| (Notation::Exponent, power)));
        // Printing moves zeros between the digits and the exponent, and what is printed must pass these limits too.
        let counted = if fraction.is_empty() { whole.trim_end_matches('0') } else { whole };
        let whole = whole.trim_start_matches('0');
        match scale {
            _ if counted.len() + fraction.len() > MAX_DIGITS => {
                Err(DecodeError::new(format!("a quantity may have at most {MAX_DIGITS} digits")))
            }
            Some((_, power)) if whole.len() as i64 + i64::from(power) > MAX_EXPONENT.into() => {
                Err(DecodeError::new(format!("a quantity must be less than 1e{MAX_EXPONENT}")))
            }
            Some((notation, power)) if !text.is_empty() => {
                Ok(Self { negative: text.starts_with('-'), whole, fraction, notation, power })
            }
            _ => Err(DecodeError::new(
                "quantities must match the regular expression '^([+-]?[0-9.]+)([eEinumkKMGTP]*[-+]?[0-9]*)$'",
            )),
        }
    }

    /// Kubernetes echoes a short spelling that passes its quick test for canonical form, even one like `1.234`.
    fn is_echoed(&self) -> bool {
        if self.notation == Notation::Binary {
            let short = self.whole.len() as i32 + self.power * 3 <= 14;
            return short && self.fraction.is_empty() && self.whole.parse().is_ok_and(|n: u64| !n.is_multiple_of(8));
        }
        let scale = self.power - self.fraction.len() as i32;
        let round = if self.fraction.is_empty() { self.whole } else { self.fraction }.ends_with("000");
        let short = self.whole.len() + self.fraction.len() <= 18;
        short && !self.whole.is_empty() && scale >= NANO && scale % 3 == 0 && !round
    }

    fn value(&self) -> Quantity {
        // With room for what a binary suffix adds.
        let mut digits = Vec::with_capacity(32);
        [self.whole, self.fraction].iter().for_each(|part| digits.extend_from_slice(part.as_bytes()));
        let mut exponent = -(self.fraction.len() as i32);
        match self.notation {
            Notation::Binary => (0..self.power).for_each(|_| multiply_add(&mut digits, 1024, 0)),
            _ => exponent += self.power,
        }
        if exponent < NANO {
            let dropped = digits.split_off(digits.len().saturating_sub(exponent.abs_diff(NANO) as usize));
            multiply_add(&mut digits, 1, dropped.iter().any(|digit| *digit != b'0').into());
            exponent = NANO;
        }
        let amount = Quantity::new(self.negative, &digits, exponent, self.notation);
        if self.notation == Notation::Binary && amount.magnitude() >= 19 {
            let cap = Quantity::new(self.negative, i64::MAX.to_string().as_bytes(), 0, self.notation);
            return std::cmp::min_by(amount, cap, Quantity::compare_magnitude);
        }
        amount
    }
}

fn multiply_add(digits: &mut Vec<u8>, factor: u32, mut carry: u32) {
    for digit in digits.iter_mut().rev() {
        carry += u32::from(*digit - b'0') * factor;
        *digit = b'0' + (carry % 10) as u8;
        carry /= 10;
    }
    while carry > 0 {
        digits.insert(0, b'0' + (carry % 10) as u8);
        carry /= 10;
    }
}

impl Quantity {
    fn new(negative: bool, digits: &[u8], exponent: i32, notation: Notation) -> Self {
        let significant = |digit: &u8| *digit != b'0';
        match digits.iter().position(significant).zip(digits.iter().rposition(significant)) {
            Some((first, last)) => {
                let exponent = exponent + (digits.len() - 1 - last) as i32;
                Self { negative, digits: digits[first..=last].to_vec(), exponent, notation }
            }
            None => Self { negative: false, digits: Vec::new(), exponent: 0, notation },
        }
    }

    /// The text that Kubernetes returns for a quantity sent as `text`.
    pub(crate) fn canonical(text: &str) -> Result<String, DecodeError> {
        let text = text.trim();
        let spelling = Spelling::read(text)?;
        Ok(if spelling.is_echoed() { text.into() } else { spelling.value().to_string() })
    }

    /// Whether the amount is below zero.
    pub fn is_negative(&self) -> bool {
        self.negative
    }

    /// The amount rounded away from zero to a multiple of ten to the power of `exponent`; -3 gives thousandths.
    pub fn rounded_up(&self, exponent: i32) -> Self {
        if self.digits.is_empty() || self.exponent >= exponent {
            return self.clone();
        }
        let kept = self.digits.len().saturating_sub(self.exponent.abs_diff(exponent) as usize);
        let mut digits = self.digits[..kept].to_vec();
        multiply_add(&mut digits, 1, 1);
        Self::new(self.negative, &digits, exponent, self.notation)
    }

    /// The amount in thousandths, rounded away from zero. It stops at the limits of the type.
    pub fn as_millis(&self) -> i128 {
        self.rounded_up(-3).in_units_of(-3)
    }

    /// `exponent` must not be above that of the amount.
    fn in_units_of(&self, exponent: i32) -> i128 {
        let push = |sum: i128, digit: &u8| sum.saturating_mul(10).saturating_add((digit - b'0').into());
        let size =
            self.digits.iter().fold(0, push).saturating_mul(10i128.saturating_pow(self.exponent.abs_diff(exponent)));
        if self.negative { -size } else { size }
    }

    /// The number of digits before the decimal point.
    fn magnitude(&self) -> i32 {
        if self.digits.is_empty() { i32::MIN } else { self.digits.len() as i32 + self.exponent }
    }

    fn compare_magnitude(&self, other: &Self) -> Ordering {
        (self.magnitude(), &self.digits).cmp(&(other.magnitude(), &other.digits))
    }
}

/// The sum is written as the first amount that is not zero. It is exact up to 10^29, and stops there.
impl Add for Quantity {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let sum = self.in_units_of(NANO).saturating_add(other.in_units_of(NANO));
        let notation = if self.digits.is_empty() { other.notation } else { self.notation };
        Self::new(sum < 0, sum.unsigned_abs().to_string().as_bytes(), NANO, notation)
    }
}

impl FromStr for Quantity {
    type Err = DecodeError;

    fn from_str(text: &str) -> Result<Self, DecodeError> {
        Spelling::read(text).map(|spelling| spelling.value())
    }
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.digits.is_empty() {
            return f.write_str("0");
        }
        let sign = if self.negative { "-" } else { "" };
        let digits = String::from_utf8_lossy(&self.digits);
        if self.notation == Notation::Binary
            && let Ok(exponent) = u32::try_from(self.exponent)
            && let Some(whole) = digits.parse::<u64>().ok().and_then(|n| n.checked_mul(10u64.checked_pow(exponent)?))
            // Anything larger would be capped when it is read again.
            && (1024..=i64::MAX as u64).contains(&whole)
        {
            let power = whole.trailing_zeros() / 10;
            return write!(f, "{sign}{}{}", whole >> (power * 10), BINARY_SUFFIXES[power as usize]);
        }
        let padding = self.exponent.rem_euclid(3);
        let exponent = self.exponent - padding;
        write!(f, "{sign}{digits}{}", &"00"[..padding as usize])?;
        match DECIMAL_SUFFIXES.get(((exponent - NANO) / 3) as usize) {
            Some(suffix) if self.notation != Notation::Exponent || exponent == 0 => f.write_str(suffix),
            _ => write!(f, "e{exponent}"),
        }
    }
}

impl Ord for Quantity {
    fn cmp(&self, other: &Self) -> Ordering {
        match (self.negative, other.negative) {
            (false, false) => self.compare_magnitude(other),
            (true, true) => other.compare_magnitude(self),
            (mine, theirs) => theirs.cmp(&mine),
        }
    }
}

impl PartialOrd for Quantity {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Quantity {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Quantity {}
