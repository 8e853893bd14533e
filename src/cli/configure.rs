//! `product configure`

use std::str::FromStr;

use super::{
    output::{Output, say},
    send::{Patience, ask, print_answer, product_id, use_names},
};
use crate::{
    client::Servers,
    domain::{Action, Barcode, MAX_BARCODES, ProductAction, SettingsChange, Sku},
    error::{Error, Result},
    views::{ProductView, find_product},
};

/// Set a product's SKU, barcodes, reorder point or backorder limit. An empty value clears one
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  stockroom product configure mug --sku MUG-RED --barcode 5901234123457\n  \
                        stockroom product configure MUG-RED --backorder-limit 50 --reorder-point ''"
)]
#[command(group(clap::ArgGroup::new("change").required(true).multiple(true)))]
pub struct Configure {
    /// Its id, SKU, barcode or name
    product: String,
    /// Serves wherever its id does
    #[arg(long, group = "change")]
    sku: Option<Clearable<Sku>>,
    /// All its barcodes: repeat this, or put commas between them
    #[arg(
        long = "barcode",
        alias = "barcodes",
        value_name = "BARCODE",
        value_delimiter = ',',
        group = "change"
    )]
    barcodes: Option<Vec<Clearable<Barcode>>>,
    /// It is low on stock when no more than this many are available
    #[arg(long, value_name = "UNITS", group = "change")]
    reorder_point: Option<Clearable<u32>>,
    /// How many units may be sold beyond those that are there
    #[arg(long, value_name = "UNITS", group = "change")]
    backorder_limit: Option<Clearable<u32>>,
    #[command(flatten)]
    patience: Patience,
}

#[derive(Clone)]
struct Clearable<T>(Option<T>);

impl<T: FromStr> FromStr for Clearable<T> {
    type Err = T::Err;

    fn from_str(text: &str) -> Result<Self, T::Err> {
        (!text.trim().is_empty()).then(|| text.trim().parse()).transpose().map(Self)
    }
}

impl Configure {
    pub async fn run(self, servers: &Servers, output: Output) -> Result<()> {
        let change = SettingsChange {
            sku: self.sku.map(|sku| sku.0),
            barcodes: self.barcodes.map(|all| all.into_iter().filter_map(|one| one.0).collect()),
            reorder_point: self.reorder_point.map(|units| units.0),
            backorder_limit: self.backorder_limit.map(|units| units.0.unwrap_or(0)),
        };
        if change.barcodes.as_ref().is_some_and(|all| all.len() > MAX_BARCODES) {
            return Err(Error::Usage(format!(
                "a product may have {MAX_BARCODES} barcodes at most"
            )));
        }
        let product = product_id(servers, &self.product).await?;
        let action = Action::Product(product, ProductAction::Configure(Box::new(change)));
        let mut answered = ask(servers, action, self.patience, false).await?;
        use_names(&mut answered, [(product, &*self.product)]);
        // The one other product that a refusal can name has the SKU or barcode.
        let other = answered.reply.reason.split(' ').find_map(|word| word.parse().ok());
        if let (Some(other), false) = (other, output.json)
            && let Some(other) = servers.store.product(other).await?
        {
            use_names(&mut answered, [(other.id, &*other.details.name)]);
        }
        if answered.reply.code.is_some() || output.json {
            return print_answer(output, &answered, |_| Ok(()));
        }
        let product: ProductView = find_product(&servers.store, &product.to_string()).await?.into();
        let settings = settings_of(&product);
        say(format!("{}: {}", product.name, settings.as_deref().unwrap_or("nothing is set.")))
    }
}

/// `None` where none is set.
pub fn settings_of(product: &ProductView) -> Option<String> {
    let said = [
        product.sku.as_ref().map(|sku| format!("SKU {sku}")),
        (!product.barcodes.is_empty()).then(|| format!("barcodes {}", product.barcodes.join(" "))),
        product.reorder_point.map(|units| format!("reorder point {units}")),
        (product.backorder_limit > 0)
            .then(|| format!("backorder limit {}", product.backorder_limit)),
    ];
    said.into_iter().flatten().reduce(|all, next| format!("{all}, {next}"))
}
