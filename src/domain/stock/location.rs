//! The places where stock is kept.

use std::{fmt, str::FromStr};

use arrayvec::ArrayString;

use crate::domain::{Code, Refusal};

pub const MAX_LOCATIONS: usize = 50;
const DEFAULT_PRIORITY: i32 = 100;

/// A location's code, in lower case. That of `main` is empty, so that it is the default.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LocationCode(ArrayString<32>);

#[derive(Debug, thiserror::Error)]
#[error("expected up to 32 letters, digits, - or _")]
pub struct NotALocation;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location {
    pub code: LocationCode,
    /// Lower ones go first.
    pub priority: i32,
    pub sellable: bool,
}

/// By priority, and then in the order in which they got it. `main` is always among them.
#[derive(Clone, Debug, PartialEq)]
pub struct Locations(Vec<Location>);

impl LocationCode {
    pub const MAIN: Self = Self(ArrayString::new_const());

    pub fn is_main(&self) -> bool {
        self.0.is_empty()
    }

    pub fn as_str(&self) -> &str {
        if self.is_main() { "main" } else { &self.0 }
    }

    /// `None` for `main`, which is left unsaid wherever something is stored.
    pub fn away(&self) -> Option<&str> {
        (!self.is_main()).then_some(&self.0)
    }
}

impl FromStr for LocationCode {
    type Err = NotALocation;

    fn from_str(text: &str) -> Result<Self, NotALocation> {
        let mut code = ArrayString::from(text.trim()).map_err(|_| NotALocation)?;
        code.make_ascii_lowercase();
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
        match code.as_str() {
            "main" => Ok(Self::MAIN),
            text if !text.is_empty() && text.bytes().all(is_allowed) => Ok(Self(code)),
            _ => Err(NotALocation),
        }
    }
}

impl fmt::Display for LocationCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}

impl fmt::Debug for LocationCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Location {
    pub const MAIN: Self = Self::new(LocationCode::MAIN);

    pub const fn new(code: LocationCode) -> Self {
        Self { code, priority: DEFAULT_PRIORITY, sellable: true }
    }
}

impl Default for Locations {
    fn default() -> Self {
        Self(vec![Location::MAIN])
    }
}

impl Locations {
    /// With this one added, or in place of the one that has its code.
    pub fn with(mut self, location: Location) -> Self {
        self.0.retain(|other| other.code != location.code);
        let place = self.0.partition_point(|other| other.priority <= location.priority);
        self.0.insert(place, location);
        self
    }

    pub fn are_several(&self) -> bool {
        self.0.len() > 1
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Location> + ExactSizeIterator {
        self.0.iter().copied()
    }

    pub fn sellable(&self) -> impl DoubleEndedIterator<Item = Location> {
        self.iter().filter(|location| location.sellable)
    }

    pub fn find(&self, code: LocationCode) -> Result<Location, Refusal> {
        let unknown =
            || Refusal::new(Code::LocationNotFound, format!("There is no location {code}."));
        self.iter().find(|location| location.code == code).ok_or_else(unknown)
    }

    /// For a command that may name one.
    pub fn named(&self, code: Option<LocationCode>) -> Result<Option<Location>, Refusal> {
        code.map(|code| self.find(code)).transpose()
    }
}
