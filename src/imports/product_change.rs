//! What one row of a catalogue does to its product.

use serde::Serialize;
use uuid::Uuid;

use super::lost_letters::lost_letters;
use crate::{
    domain::{
        Barcode, Details, MAX_BARCODES, Product, ProductAction, QuantityUpdate, Settings,
        SettingsChange,
    },
    sheets::{CatalogueRow, Column, Problem, Values, split_barcodes},
};

/// One row that changes something.
#[derive(Serialize)]
pub struct Imported {
    pub row: u32,
    /// Nil for a new product, until one is chosen.
    pub id: Uuid,
    pub name: String,
    pub created: bool,
    /// For an update, each field that differs.
    pub changes: Vec<String>,
    /// Why it was refused, if it was.
    pub refusal: Option<String>,
    #[serde(skip)]
    pub(super) actions: Vec<ProductAction>,
}

pub fn create(row: CatalogueRow, defaults: &Values) -> Result<Imported, Problem> {
    let CatalogueRow { row, naming, values, .. } = row;
    let Values {
        description,
        vendor,
        price,
        reorder_point,
        backorder_limit,
        opening_stock,
        location,
    } = values.or(defaults);
    let by = naming.column().heading();
    let given = [
        ("name", naming.name.is_some()),
        ("description", description.is_some()),
        ("vendor", vendor.is_some()),
        ("price", price.is_some()),
    ];
    let (Some(name), Some(description), Some(vendor), Some(price)) =
        (naming.name, description, vendor, price)
    else {
        let missing: Vec<_> =
            given.iter().filter(|(_, is_given)| !is_given).map(|(field, _)| *field).collect();
        let remedy = match missing.first() {
            Some(&"name") | None => "--column name=HEADING".into(),
            Some(field) => format!("--column {field}=HEADING or --default {field}=VALUE"),
        };
        let cause = format!(
            "no product has it, and a new one needs: {}; fill that in, or use {remedy}",
            missing.join(", ")
        );
        return Err(Problem::new(row, by, cause));
    };
    if let Some(doubt) = price.doubt() {
        return Err(Problem::new(row, "price", doubt));
    }
    let quantity =
        opening_stock.transpose().map_err(|problem| Problem { row, ..*problem })?.unwrap_or(0);
    let settings = SettingsChange {
        sku: naming.sku.map(Some),
        barcodes: Some(naming.barcodes).filter(|barcodes| !barcodes.is_empty()),
        reorder_point: reorder_point.map(Some),
        backorder_limit,
    };
    let at = location.map(|code| format!(" at {code}")).unwrap_or_default();
    let mut changes =
        vec![format!("price {}", price.value), format!("opening stock {quantity}{at}")];
    changes.extend(settings.sku.iter().flatten().map(|sku| format!("SKU {sku}")));
    let details = Box::new(Details { name: name.clone(), description, vendor, price: price.value });
    check_lengths(row, &details)?;
    check_barcodes(row, &settings)?;
    let (location, settings) = (location.unwrap_or_default(), Box::new(settings));
    let actions = vec![ProductAction::Create { details, quantity, location, settings }];
    let id = naming.id.unwrap_or_default();
    Ok(Imported { row, id, name, created: true, changes, refusal: None, actions })
}

/// `by` is the column that the product was found by. `None` where nothing changes.
pub fn update(
    row: CatalogueRow,
    product: &Product,
    by: Column,
) -> Result<Option<Imported>, Problem> {
    let (old, settings) = (product.details.normalised(), settings_change(&row, &product.settings));
    let CatalogueRow { row, naming, values, .. } = row;
    let renames = !naming.is_loose && by != Column::Name;
    let new = Details {
        name: naming.name.filter(|_| renames).unwrap_or_else(|| old.name.clone()),
        description: values.description.unwrap_or_else(|| old.description.clone()),
        vendor: values.vendor.unwrap_or_else(|| old.vendor.clone()),
        price: values.price.map_or(old.price, |price| price.value),
    }
    .normalised();
    if let Some(doubt) =
        values.price.and_then(|price| price.doubt()).filter(|_| old.price != new.price)
    {
        return Err(Problem::new(row, "price", doubt));
    }
    check_no_letters_lost(row, &old, &new)?;

    let mut changes =
        Vec::from_iter((old.name != new.name).then(|| format!("name was {}", old.name)));
    changes.extend(differing("vendor", Some(&old.vendor), Some(&new.vendor)));
    changes.extend(differing("price", Some(old.price), Some(new.price)));
    // Spreadsheets rewrite the line breaks inside a cell.
    changes.extend(
        (!old.description.lines().eq(new.description.lines())).then(|| "description".into()),
    );
    let (name, mut actions) = (new.name.clone(), Vec::new());
    check_barcodes(row, &settings)?;
    if !changes.is_empty() {
        check_lengths(row, &new)?;
        let quantity = QuantityUpdate { keep: Some(true), ..QuantityUpdate::default() };
        actions.push(ProductAction::Update { details: Box::new(new), quantity });
    }

    let (was, is) = (&product.settings, settings.applied_to(&product.settings));
    changes.extend(differing("SKU", was.sku.as_ref(), is.sku.as_ref()));
    changes.extend((was.barcodes != is.barcodes).then(|| "barcodes".into()));
    changes.extend(differing("reorder point", was.reorder_point, is.reorder_point));
    changes.extend(differing(
        "backorder limit",
        Some(was.backorder_limit),
        Some(is.backorder_limit),
    ));
    actions.extend((*was != is).then(|| ProductAction::Configure(Box::new(settings))));
    let id = product.id.0;
    Ok((!actions.is_empty()).then_some(Imported {
        row,
        id,
        name,
        created: false,
        changes,
        refusal: None,
        actions,
    }))
}

fn differing<T: PartialEq + ToString>(
    field: &str,
    old: Option<T>,
    new: Option<T>,
) -> Option<String> {
    let shown = |value: &Option<T>| value.as_ref().map_or("none".into(), T::to_string);
    (old != new).then(|| format!("{field} {} → {}", shown(&old), shown(&new)))
}

/// A SKU or barcode that the product has keeps its spelling, of which a spreadsheet may have
/// dropped the first zeros.
fn settings_change(row: &CatalogueRow, old: &Settings) -> SettingsChange {
    let CatalogueRow { naming, values, lists_all_barcodes, .. } = row;
    let as_stored = |new: &Barcode| {
        old.barcodes.iter().find(|own| own.alias() == new.alias()).unwrap_or(new).clone()
    };
    let kept = old.barcodes.iter().filter(|_| !lists_all_barcodes).cloned();
    let barcodes = kept.chain(naming.barcodes.iter().map(as_stored)).collect();
    // A barcode that has a separator in it comes back from an export in pieces.
    let pieces =
        old.barcodes.iter().flat_map(|own| split_barcodes(own.as_str()).unwrap_or_default());
    let is_as_exported = pieces.eq(naming.barcodes.iter().cloned());
    let is_new_sku =
        naming.sku.as_ref().map(|sku| sku.alias()) != old.sku.as_ref().map(|sku| sku.alias());
    SettingsChange {
        sku: naming.sku.clone().filter(|_| is_new_sku).map(Some),
        barcodes: (!naming.barcodes.is_empty() && !is_as_exported).then_some(barcodes),
        reorder_point: values.reorder_point.map(Some),
        backorder_limit: values.backorder_limit,
    }
}

fn check_lengths(row: u32, details: &Details) -> Result<(), Problem> {
    details.too_long().map_or(Ok(()), |(column, limit)| {
        Err(Problem::new(row, column, format!("is longer than {limit} characters")))
    })
}

fn check_barcodes(row: u32, settings: &SettingsChange) -> Result<(), Problem> {
    if settings.barcodes.as_ref().is_some_and(|barcodes| barcodes.len() > MAX_BARCODES) {
        return Err(Problem::new(
            row,
            "barcode",
            format!("a product can have {MAX_BARCODES} at most"),
        ));
    }
    Ok(())
}

fn check_no_letters_lost(row: u32, old: &Details, new: &Details) -> Result<(), Problem> {
    for (column, old, new) in [
        ("name", &old.name, &new.name),
        ("description", &old.description, &new.description),
        ("vendor", &old.vendor, &new.vendor),
    ] {
        if old != new && lost_letters(&old.to_lowercase(), &new.to_lowercase()) {
            let cause = "has lost letters that the product has, as when a file is saved in a \
                         character set without them; save it as .xlsx, or as CSV in UTF-8";
            return Err(Problem::new(row, column, cause));
        }
    }
    Ok(())
}
