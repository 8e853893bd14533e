//! The other names of a product: its SKU and its barcodes.

use std::{fmt, str::FromStr, sync::Arc};

use uuid::Uuid;

use super::{Fingerprint, Id, ProductId, ids::MAX_ID_CHARS, replace_product_ids, text::fold};

/// What a SKU or barcode is looked up by. All its spellings have the same one. It is stored, so
/// what goes into it may never change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Alias(pub Uuid);

/// As it was written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sku(Arc<str>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Barcode(String);

#[derive(Debug, thiserror::Error)]
#[error("expected 1 to {MAX_ID_CHARS} printable characters that are not a GUID")]
pub struct NotAnAlias;

/// The products that a message or an order calls by their SKUs, in the order of their ids. Thousands
/// of these are in hand at once, and a map of three would take three times the room.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Skus(Vec<(ProductId, Sku)>);

impl Alias {
    fn of(kind: &str, text: &str) -> Self {
        Self(Uuid::new_v8(Fingerprint::of([kind, &fold(text)]).short()))
    }
}

fn checked(text: &str) -> Result<Arc<str>, NotAnAlias> {
    match text.parse() {
        // .NET writes these two among an order's products, where they mean nothing.
        Ok(Id::Text(text))
            if ["$id", "$type"].iter().any(|own| own.eq_ignore_ascii_case(&text)) =>
        {
            Err(NotAnAlias)
        }
        Ok(Id::Text(text)) if !text.contains(char::is_control) => Ok(text),
        Ok(Id::Text(_) | Id::Guid(_)) | Err(_) => Err(NotAnAlias),
    }
}

impl Sku {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn alias(&self) -> Alias {
        Alias::of("sku", &self.0)
    }

    /// The id that a command has for it until it is looked up. No product has that id, so a SKU that
    /// is unknown is treated just as an unknown id is.
    pub fn stand_in(&self) -> ProductId {
        ProductId(self.alias().0)
    }
}

impl Barcode {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// A UPC is an EAN with a zero in front, and spreadsheets drop such zeros.
    pub fn alias(&self) -> Alias {
        let is_digits = self.0.bytes().all(|byte| byte.is_ascii_digit());
        Alias::of("barcode", if is_digits { self.0.trim_start_matches('0') } else { &self.0 })
    }
}

impl FromStr for Sku {
    type Err = NotAnAlias;

    fn from_str(text: &str) -> Result<Self, NotAnAlias> {
        checked(text).map(Self)
    }
}

impl FromStr for Barcode {
    type Err = NotAnAlias;

    fn from_str(text: &str) -> Result<Self, NotAnAlias> {
        checked(text).map(|text| Self(text.as_ref().into()))
    }
}

impl fmt::Display for Sku {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Display for Barcode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Skus {
    /// Reads a product's id or SKU. For a SKU it gives the stand-in, and remembers the spelling.
    pub fn read(&mut self, name: &str) -> Option<ProductId> {
        name.parse().ok().or_else(|| {
            let sku: Sku = name.parse().ok()?;
            let stand_in = sku.stand_in();
            if let Err(place) = self.place_of(stand_in) {
                self.0.insert(place, (stand_in, sku));
            }
            Some(stand_in)
        })
    }

    pub fn get(&self, product: ProductId) -> Option<&Sku> {
        self.place_of(product).ok().map(|place| &self.0[place].1)
    }

    fn place_of(&self, product: ProductId) -> Result<usize, usize> {
        self.0.binary_search_by_key(&product, |(own, _)| *own)
    }

    /// Its SKU if it has one here, and otherwise its id.
    pub fn name(&self, product: ProductId) -> Id {
        self.get(product).map_or(product.into(), |sku| Id::Text(sku.0.clone()))
    }

    /// With `None` the product is called by its id.
    pub fn set(&mut self, product: ProductId, sku: Option<&Sku>) {
        match (self.place_of(product), sku.cloned()) {
            (Ok(place), Some(sku)) => self.0[place].1 = sku,
            (Ok(place), None) => drop(self.0.remove(place)),
            (Err(place), Some(sku)) => self.0.insert(place, (product, sku)),
            (Err(_), None) => {}
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (ProductId, &Sku)> {
        self.0.iter().map(|(product, sku)| (*product, sku))
    }

    /// Replaces the id of each of these products in `sentence` with its SKU.
    pub fn respell(&self, sentence: &mut String) {
        if !self.is_empty() {
            *sentence = replace_product_ids(sentence, |product| self.get(product));
        }
    }
}

impl FromIterator<(ProductId, Sku)> for Skus {
    fn from_iter<I: IntoIterator<Item = (ProductId, Sku)>>(skus: I) -> Self {
        let mut skus = Vec::from_iter(skus);
        skus.sort_by_key(|(product, _)| *product);
        skus.dedup_by_key(|(product, _)| *product);
        Self(skus)
    }
}
