//! `PRODUCT=UNITS` arguments.

use super::send::use_names;
use crate::{
    client::{Answered, Servers},
    contract::Asked,
    domain::{Action, Lines, ProductId, Sku, Skus},
    error::Result,
    views::find_product,
};

#[derive(clap::Args)]
pub struct LineArguments {
    /// A product's id, SKU, barcode or name, and how many
    #[arg(required = true, value_name = "PRODUCT=UNITS", value_parser = line)]
    lines: Vec<(String, i64)>,
}

fn line(text: &str) -> Result<(String, i64), &'static str> {
    let (product, units) = text.rsplit_once('=').ok_or("expected PRODUCT=UNITS, such as mug=2")?;
    Ok((product.into(), units.trim().parse().map_err(|_| "the units must be a whole number")?))
}

/// What the user called each product.
#[derive(Default)]
pub struct Typed {
    names: Vec<(ProductId, String)>,
    skus: Skus,
}

impl Typed {
    /// A SKU is sent as it is, for the order to go by. An id needs no look at MongoDB.
    pub async fn read(&mut self, servers: &Servers, arguments: LineArguments) -> Result<Lines> {
        let mut entries = Vec::new();
        for (name, units) in arguments.lines {
            let product = match name.parse() {
                Ok(id) => id,
                Err(_) => {
                    let product = find_product(&servers.store, &name).await?;
                    let own = product.settings.sku.map(|sku| sku.alias());
                    let is_its_sku =
                        name.parse::<Sku>().is_ok_and(|typed| Some(typed.alias()) == own);
                    is_its_sku.then(|| self.skus.read(&name)).flatten().unwrap_or(product.id)
                }
            };
            entries.push((product, units));
            self.names.push((product, name));
        }
        Lines::new(entries).map_err(|mut refusal| {
            self.skus.respell(&mut refusal.reason);
            refusal.into()
        })
    }

    pub fn asking(&self, action: Action) -> Asked {
        Asked { action, skus: self.skus.clone() }
    }

    pub fn use_in(&self, answered: &mut Answered) {
        use_names(answered, self.names.iter().map(|(id, name)| (*id, name.as_str())));
    }
}
