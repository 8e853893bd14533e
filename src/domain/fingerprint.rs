//! SHA-256 over canonical content, to tell a repeat from an id that was used again.

use sha2::{Digest, Sha256};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Fingerprint(pub [u8; 32]);

impl Fingerprint {
    pub fn of<P: AsRef<[u8]>>(parts: impl IntoIterator<Item = P>) -> Self {
        let mut hasher = Sha256::new();
        for part in parts {
            // The length keeps ["ab", "c"] apart from ["a", "bc"].
            hasher.update((part.as_ref().len() as u64).to_le_bytes());
            hasher.update(part);
        }
        Self(hasher.finalize().into())
    }

    /// The first half, for where an id is wanted.
    pub fn short(self) -> [u8; 16] {
        std::array::from_fn(|index| self.0[index])
    }
}

/// A part that is empty where the number is absent.
pub(super) fn optional(number: Option<impl Into<i64>>) -> Vec<u8> {
    number.map(|number| number.into().to_le_bytes().to_vec()).unwrap_or_default()
}

/// What is kept of something that names products, so as to know its repeats: under either of a
/// product's names, and after a SKU has passed to another product.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Content {
    /// With every product by its id.
    pub fingerprint: Fingerprint,
    /// With its SKUs, if it had any.
    pub as_written: Option<Fingerprint>,
}

impl Content {
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.fingerprint == other.fingerprint
            || (self.as_written.is_some() && self.as_written == other.as_written)
    }
}

impl From<Fingerprint> for Content {
    fn from(fingerprint: Fingerprint) -> Self {
        Self { fingerprint, as_written: None }
    }
}
