//! Finds the products that a spreadsheet's rows name.

use futures_util::TryStreamExt;

use crate::{
    domain::{Alias, Barcode, Details, Map, Product, ProductId, Set, Sku, name_key},
    error::{Error, Result},
    sheets::{Column, Naming, Problem, SheetError},
    store::Store,
};

/// Those products of the catalogue that the file mentions.
#[derive(Default)]
pub struct Mentioned {
    by_id: Map<ProductId, Product>,
    by_alias: Map<Alias, ProductId>,
    by_name: Map<String, Vec<ProductId>>,
}

impl From<SheetError> for Error {
    fn from(error: SheetError) -> Self {
        Self::Refused(error.to_string())
    }
}

/// The aliases that a text would be, as a SKU and as a barcode.
fn as_aliases(text: &str) -> impl Iterator<Item = Alias> {
    let sku = text.parse().map(|sku: Sku| sku.alias());
    sku.into_iter().chain(text.parse().map(|barcode: Barcode| barcode.alias()))
}

fn loose_name(naming: &Naming) -> Option<&str> {
    naming.name.as_deref().filter(|_| naming.is_loose)
}

/// The row's SKU and barcodes, each with its column.
pub fn aliases(naming: &Naming) -> impl Iterator<Item = (Alias, Column)> {
    let sku = naming.sku.iter().map(|sku| (sku.alias(), Column::Sku));
    sku.chain(naming.barcodes.iter().map(|barcode| (barcode.alias(), Column::Barcode)))
}

impl Mentioned {
    /// Reads through the catalogue once, since no index knows names as loosely as people type them.
    pub async fn load(store: &Store, rows: impl Iterator<Item = &Naming>) -> Result<Self> {
        let (mut ids, mut wanted, mut names) = (Set::default(), Set::default(), Set::default());
        for naming in rows {
            ids.extend(
                naming.id.map(ProductId).or(loose_name(naming).and_then(|id| id.parse().ok())),
            );
            wanted.extend(aliases(naming).map(|(alias, _)| alias));
            wanted.extend(loose_name(naming).into_iter().flat_map(as_aliases));
            names.extend(naming.name.as_deref().map(name_key));
        }
        let (mut mentioned, mut products) =
            (Self::default(), store.products_by_name("", None).await?);
        while let Some(product) = products.try_next().await? {
            let (id, name) = (product.id, name_key(&product.details.name));
            if ids.contains(&id)
                || names.contains(&name)
                || product.settings.aliases().any(|alias| wanted.contains(&alias))
            {
                mentioned.by_alias.extend(product.settings.aliases().map(|alias| (alias, id)));
                mentioned.by_name.entry(name).or_default().push(id);
                mentioned.by_id.insert(id, product);
            }
        }
        Ok(mentioned)
    }

    pub fn get(&self, id: ProductId) -> Option<&Product> {
        self.by_id.get(&id)
    }

    fn bearer(&self, alias: Alias) -> Option<&Product> {
        self.get(*self.by_alias.get(&alias)?)
    }

    /// Every product whose name a person would take for this one.
    pub fn bearers(&self, name: &str) -> impl Iterator<Item = &Product> {
        self.by_name.get(&name_key(name)).into_iter().flatten().filter_map(|id| self.by_id.get(id))
    }

    /// By id where the row has one, and otherwise by SKU, barcode or name. Also says by which. The
    /// row's SKU and barcodes must not be another product's.
    pub fn find(&self, row: u32, naming: &Naming) -> Result<Option<(&Product, Column)>, Problem> {
        let by_alias = || aliases(naming).find_map(|(alias, by)| Some((self.bearer(alias)?, by)));
        let by_code = |text: &str| {
            let by_id = text.parse().ok().and_then(|id| self.get(id));
            by_id.or_else(|| as_aliases(text).find_map(|alias| self.bearer(alias)))
        };
        let found = match (naming.id, &naming.name) {
            (Some(id), _) => self.get(ProductId(id)).map(|product| (product, Column::Id)),
            _ if let Some(found) = by_alias() => Some(found),
            _ if let Some(product) = loose_name(naming).and_then(by_code) => {
                Some((product, Column::Product))
            }
            (None, Some(name)) => self.named(row, name)?.map(|product| (product, Column::Name)),
            (None, None) => None,
        };
        for (alias, column) in aliases(naming) {
            let id = found.map(|(product, _)| product.id);
            if let Some(other) = self.bearer(alias).filter(|other| Some(other.id) != id) {
                let cause = format!("belongs to another product, {:?}", other.details.name);
                return Err(Problem::new(row, column.heading(), cause));
            }
        }
        if let (Some((product, by)), Some(sku)) = (found, &naming.sku)
            && let Some(own) = &product.settings.sku
            && by != Column::Id
            && own.alias() != sku.alias()
        {
            let (by, own) = (by.heading(), own.as_str());
            let cause = format!(
                "the product with this {by} has the SKU {own:?}; to change that give its id, and to leave someone else's codes out, add --column sku="
            );
            return Err(Problem::new(row, "sku", cause));
        }
        Ok(found)
    }

    fn named(&self, row: u32, name: &str) -> Result<Option<&Product>, Problem> {
        let (alike, stored): (Vec<_>, _) = (self.bearers(name).collect(), Details::normalise(name));
        let exact: Vec<_> =
            alike.iter().copied().filter(|one| one.details.name == stored).collect();
        match (&exact[..], &alike[..]) {
            ([only], _) | ([], [only]) => Ok(Some(only)),
            (_, [first, second, ..]) => {
                let (count, first, second) = (alike.len(), first.id, second.id);
                let cause = format!(
                    "{count} products have this name ({first}, {second}); give the id instead"
                );
                Err(Problem::new(row, "name", cause))
            }
            _ => Ok(None),
        }
    }
}
