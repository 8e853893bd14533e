//! One type for each kind of id, so that they cannot be mixed up.

use std::{fmt, str::FromStr, sync::Arc};

use uuid::{Uuid, fmt::Hyphenated};

pub const MAX_ID_CHARS: usize = 128;

#[derive(Debug, thiserror::Error)]
#[error("expected a GUID, such as 3c34cfa6-71c7-411a-b1a7-601567e5e11f")]
pub struct NotAGuid;

#[derive(Debug, thiserror::Error)]
#[error("expected text of 1 to {MAX_ID_CHARS} characters")]
pub struct NotAnId;

/// An id that a sender chooses. A GUID is the same in any spelling, and other text is exact.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Id {
    Guid(Uuid),
    Text(Arc<str>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ProductId(pub Uuid);

impl Id {
    pub fn guid(&self) -> Option<Uuid> {
        match self {
            Self::Guid(guid) => Some(*guid),
            Self::Text(_) => None,
        }
    }

    /// .NET's unset id, under which every sender's mistakes would meet.
    pub fn is_unset(&self) -> bool {
        self.guid().is_some_and(|guid| guid.is_nil())
    }

    pub(super) fn as_bytes(&self) -> &[u8] {
        match self {
            Self::Guid(guid) => guid.as_bytes(),
            Self::Text(text) => text.as_bytes(),
        }
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Guid(guid) => guid.fmt(f),
            Self::Text(text) => text.fmt(f),
        }
    }
}

impl FromStr for Id {
    type Err = NotAnId;

    fn from_str(text: &str) -> Result<Self, NotAnId> {
        let text = text.trim();
        let fits = || (1..=MAX_ID_CHARS).contains(&text.chars().count());
        let as_text = || fits().then(|| Self::Text(text.into()));
        parse_guid(text).map(Self::Guid).or_else(as_text).ok_or(NotAnId)
    }
}

impl fmt::Display for ProductId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for ProductId {
    type Err = NotAGuid;

    fn from_str(text: &str) -> Result<Self, NotAGuid> {
        parse_guid(text.trim()).map(Self).ok_or(NotAGuid)
    }
}

impl From<ProductId> for Id {
    fn from(product: ProductId) -> Self {
        Self::Guid(product.0)
    }
}

macro_rules! id {
    ($name:ident) => {
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub Id);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }

        impl FromStr for $name {
            type Err = NotAnId;

            fn from_str(text: &str) -> Result<Self, NotAnId> {
                text.parse().map(Self)
            }
        }

        impl From<Uuid> for $name {
            fn from(guid: Uuid) -> Self {
                Self(Id::Guid(guid))
            }
        }
    };
}

id!(OrderId);
id!(AdjustmentId);

/// Replaces each hyphenated product id in `text` for which `find_name` returns a name. It makes one
/// pass and never scans its own output, since a name may itself contain an id.
pub fn replace_product_ids<N: fmt::Display>(
    text: &str,
    find_name: impl Fn(ProductId) -> Option<N>,
) -> String {
    let (mut output, mut rest) = (String::with_capacity(text.len()), text.chars());
    loop {
        let replacement =
            rest.as_str().split_at_checked(Hyphenated::LENGTH).and_then(|(id, after)| {
                Some((find_name(ProductId(Uuid::try_parse(id).ok()?))?, after))
            });
        if let Some((name, after)) = replacement {
            output.push_str(&name.to_string());
            rest = after.chars();
        } else if let Some(character) = rest.next() {
            output.push(character);
        } else {
            return output;
        }
    }
}

/// `Uuid` alone takes braces only around the form with hyphens.
fn parse_guid(text: &str) -> Option<Uuid> {
    let unbraced = text.strip_prefix('{').and_then(|rest| rest.strip_suffix('}'));
    Uuid::try_parse(unbraced.unwrap_or(text)).ok()
}
