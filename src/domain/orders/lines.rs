//! What an order asks for, in canonical form.

use crate::domain::{Code, Fingerprint, ProductId, Refusal};

/// DShop stores quantities as signed 32-bit numbers.
pub const MAX_UNITS: i64 = i32::MAX as i64;

/// Sorted by product, each product once, each with 1 to [`MAX_UNITS`] units.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Lines(Vec<(ProductId, u32)>);

impl Lines {
    /// Sums the entries of a product that is listed twice.
    pub fn new(mut entries: Vec<(ProductId, i64)>) -> Result<Self, Refusal> {
        entries.sort_unstable();
        let line = |entries: &[(ProductId, i64)]| {
            let (product, least) = entries[0];
            let sum = entries.iter().fold(0_i64, |sum, entry| sum.saturating_add(entry.1));
            if least > 0 && sum <= MAX_UNITS {
                return Ok((product, sum as u32));
            }
            Err(Refusal::new(
                Code::InvalidProductQuantity,
                format!("The quantity of product {product} must be from 1 to {MAX_UNITS}."),
            ))
        };
        let lines = entries.chunk_by(|a, b| a.0 == b.0).map(line);
        lines.collect::<Result<_, _>>().map(Self)
    }

    /// For lines that come from the ledger, which has each product once. Empty ones are left out.
    pub(super) fn recorded(lines: impl Iterator<Item = (ProductId, u32)>) -> Self {
        let mut lines: Vec<_> = lines.filter(|(_, units)| *units > 0).collect();
        lines.sort_unstable();
        Self(lines)
    }

    pub(in crate::domain) fn with_products(
        &self,
        replace: impl Fn(ProductId) -> ProductId,
    ) -> Result<Self, Refusal> {
        Self::new(self.iter().map(|(product, units)| (replace(product), units.into())).collect())
    }

    /// Zero for a product that it does not list.
    pub fn units_of(&self, product: ProductId) -> u32 {
        self.0.binary_search_by_key(&product, |line| line.0).map_or(0, |place| self.0[place].1)
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (ProductId, u32)> {
        self.0.iter().copied()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn fingerprint(&self) -> Fingerprint {
        Fingerprint::of(self.iter().map(|(product, units)| {
            let mut line = [0; 20];
            line[..16].copy_from_slice(product.0.as_bytes());
            line[16..].copy_from_slice(&units.to_le_bytes());
            line
        }))
    }
}
