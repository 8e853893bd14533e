//! What Stockroom knows of a product that DShop does not.

use crate::domain::{Alias, Barcode, Fingerprint, Set, Sku, fingerprint::optional};

pub const MAX_BARCODES: usize = 100;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    pub sku: Option<Sku>,
    pub barcodes: Vec<Barcode>,
    pub reorder_point: Option<u32>,
    /// How large a shortfall new orders may bring about.
    pub backorder_limit: u32,
}

/// What is `None` stays as it is.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SettingsChange {
    pub sku: Option<Option<Sku>>,
    pub barcodes: Option<Vec<Barcode>>,
    pub reorder_point: Option<Option<u32>>,
    pub backorder_limit: Option<u32>,
}

impl Settings {
    pub fn aliases(&self) -> impl Iterator<Item = Alias> {
        self.sku.iter().map(Sku::alias).chain(self.barcodes.iter().map(Barcode::alias))
    }
}

impl From<Settings> for SettingsChange {
    fn from(Settings { sku, barcodes, reorder_point, backorder_limit }: Settings) -> Self {
        Self {
            sku: Some(sku),
            barcodes: Some(barcodes),
            reorder_point: Some(reorder_point),
            backorder_limit: Some(backorder_limit),
        }
    }
}

impl SettingsChange {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// A barcode that is listed twice is kept once.
    pub fn applied_to(&self, settings: &Settings) -> Settings {
        let mut barcodes = self.barcodes.as_ref().unwrap_or(&settings.barcodes).clone();
        let mut seen = Set::default();
        barcodes.retain(|barcode| seen.insert(barcode.alias()));
        Settings {
            sku: self.sku.as_ref().unwrap_or(&settings.sku).clone(),
            barcodes,
            reorder_point: self.reorder_point.unwrap_or(settings.reorder_point),
            backorder_limit: self.backorder_limit.unwrap_or(settings.backorder_limit),
        }
    }

    pub(super) fn fingerprint(&self) -> Fingerprint {
        let Self { sku, barcodes, reorder_point, backorder_limit } = self;
        let given = [sku.is_some(), barcodes.is_some(), reorder_point.is_some()].map(u8::from);
        let sku = sku.iter().flatten().flat_map(|sku| sku.as_str().bytes()).collect();
        let barcodes = barcodes.iter().flatten().map(|barcode| barcode.as_str().into());
        let parts =
            [given.into(), sku, optional(reorder_point.flatten()), optional(*backorder_limit)];
        Fingerprint::of(parts.into_iter().chain(barcodes))
    }
}
