//! The columns that a sheet can have, and the headings under which people and programs write them.

use std::sync::LazyLock;

use strum::{EnumIter, IntoEnumIterator};

use crate::domain::{Map, name_key};

pub const EXPORTED: [Column; 12] = {
    use Column::*;
    [
        Id,
        Name,
        Description,
        Vendor,
        Price,
        Quantity,
        Held,
        OnHand,
        Sku,
        Barcodes,
        ReorderPoint,
        BackorderLimit,
    ]
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, EnumIter)]
pub enum Column {
    Id,
    Sku,
    /// Some of a product's barcodes.
    Barcode,
    /// All of them.
    Barcodes,
    Name,
    /// Any of the above.
    Product,
    Description,
    Vendor,
    Price,
    ReorderPoint,
    BackorderLimit,
    Quantity,
    Held,
    OnHand,
    Count,
    Received,
    Location,
    /// What tells rows of one product at one location apart. A sheet may have several.
    Bin,
    /// Shopify's: what a product's variants share, and what tells them apart.
    Handle,
    Option1,
    Option2,
    Option3,
    /// WooCommerce's: whether a row only stands for its variants, and whose variant it is.
    Type,
    Parent,
}

/// Words that say what a column with an unknown heading may hold.
pub struct Words(&'static str);

pub const COUNT_WORDS: Words = Words("count counted counts recount physical actual");
pub const STOCK_WORDS: Words =
    Words("stock qty quantity quantities units inventory available hand qoh soh pcs pieces");
pub const LOCATION_WORDS: Words =
    Words("location warehouse site store depot branch facility outlet");
pub const BIN_WORDS: Words =
    Words("bin aisle shelf rack bay zone slot pallet lot batch serial expiry expiration");
/// What else the heading of such a column may say.
pub const LABEL_WORDS: Words = Words("no nr number code id name date location position storage");
const TOTAL_WORDS: Words = Words("total totals subtotal sum summe gesamt razem");
pub const TIME_WORDS: Words = Words("date time timestamp scanned");
/// Beside any of the above, these say that the column holds no units of stock.
pub const OTHER_WORDS: Words = Words(
    "price cost value vat tax discount weight grams kg length width height size year date time by \
     line pos position row no number code id phone min minimum max maximum variance difference",
);

/// Shop systems with ids of their own export these.
pub const SIGNS_OF_FOREIGN_IDS: [&str; 2] = ["regularprice", "handle"];

impl Column {
    /// Its own heading comes first. Where a sheet has several of them, the earliest is read.
    fn headings(self) -> impl Iterator<Item = &'static str> {
        let headings = match self {
            Self::Id => "id, product id",
            Self::Sku => {
                "sku, variant sku, product sku, product code, item code, article code, stock code, \
                 item number, item no, article number, article no, part number, part no, code"
            }
            Self::Barcode => {
                "barcode, variant barcode, ean, ean13, ean code, gtin, upc, upc code, isbn, \
                 gtin upc ean or isbn"
            }
            Self::Barcodes => "barcodes",
            Self::Name => "name, product name, item name, article name, title, product title",
            Self::Product => "product, item, article",
            Self::Description => {
                "description, product description, item description, body html, short description"
            }
            Self::Vendor => {
                "vendor, vendor name, supplier, supplier name, brand, brands, manufacturer"
            }
            Self::Price => {
                "price, variant price, regular price, selling price, sales price, retail price, \
                 unit price, price eur, price usd, price gbp"
            }
            Self::ReorderPoint => "reorder point, reorder level, low stock amount",
            Self::BackorderLimit => "backorder limit",
            Self::Quantity => {
                "quantity, qty, units, pcs, pieces, opening stock, variant inventory qty, \
                 inventory quantity"
            }
            Self::Held => "held",
            Self::OnHand => {
                "on hand, quantity on hand, qty on hand, on hand quantity, stock on hand, qoh, \
                 on hand current, ob qoh, stock, in stock, stock quantity, stock qty, stock level"
            }
            Self::Count => {
                "count, counted, counted quantity, counted qty, quantity counted, qty counted, \
                 stock count, shelf count, physical count, physical qoh, on hand new, on shelf"
            }
            Self::Received => {
                "received, quantity received, qty received, received quantity, received qty, \
                 delivered, quantity delivered, qty delivered, delivered quantity, delivered qty, \
                 shipped, quantity shipped, qty shipped"
            }
            Self::Location => "location, location code, warehouse, warehouse code",
            Self::Bin => "bin",
            Self::Handle => "handle, url handle",
            Self::Option1 => "option1 value",
            Self::Option2 => "option2 value",
            Self::Option3 => "option3 value",
            Self::Type => "type",
            Self::Parent => "parent",
        };
        headings.split(", ")
    }

    pub fn heading(self) -> &'static str {
        self.headings().next().unwrap_or_default()
    }

    /// The column that a heading stands for, and the heading's place among that column's.
    pub fn headed(key: &str) -> Option<(Self, usize)> {
        static KNOWN: LazyLock<Map<String, (Column, usize)>> = LazyLock::new(|| {
            let of = |column: Column| {
                let ranked = column.headings().enumerate();
                ranked.map(move |(rank, heading)| (heading_key(heading), (column, rank)))
            };
            Column::iter().flat_map(of).collect()
        });
        KNOWN.get(key).copied()
    }

    pub fn holds_units(self) -> bool {
        matches!(self, Self::Quantity | Self::OnHand | Self::Count | Self::Received)
    }

    pub fn is_numeric(self) -> bool {
        self.holds_units()
            || matches!(self, Self::Price | Self::ReorderPoint | Self::BackorderLimit)
    }
}

/// A question mark is kept, because `In stock?` is answered with yes or no.
pub fn heading_key(heading: &str) -> String {
    name_key(heading).chars().filter(|c| c.is_alphanumeric() || *c == '?').collect()
}

/// Such as `total`, `Sub-total:` or `- grand total`.
pub fn says_total(text: &str) -> bool {
    let key = name_key(text);
    let label = key.trim_matches([' ', ':', '-']);
    TOTAL_WORDS.has(label.trim_start_matches("grand ").trim_start_matches("sub-"))
}

impl Words {
    pub fn has(&self, word: &str) -> bool {
        self.0.split(' ').any(|known| known.eq_ignore_ascii_case(word))
    }

    pub fn are_in(&self, text: &str) -> bool {
        text.split(|c: char| !c.is_alphabetic()).any(|word| self.has(word))
    }
}
