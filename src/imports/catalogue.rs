//! Creates and updates products from a sheet. The stock of an existing product is never touched.

use std::{path::Path, time::Duration};

pub use super::product_change::Imported;
use super::{
    matching::{Mentioned, aliases},
    new_ids,
    product_change::{create, update},
    rehearsal::rehearse,
};
use crate::{
    client::{BULK_WINDOW, Sender, Servers, progress},
    domain::{Action, Code, Kind, Map, Outcome, ProductId, Set, name_key},
    error::Result,
    sheets::{CatalogueRow, Choices, Problem, Sheet, about_rows, read_catalogue},
};

/// Reads the whole file and compares it with the catalogue. Nothing is sent. Also gives the number
/// of rows that change nothing.
pub async fn check(
    servers: &Servers,
    file: &Path,
    choices: &Choices,
) -> Result<(Sheet<Imported>, usize)> {
    let (Sheet { rows, mut problems, mut notices }, defaults) = read_catalogue(file, choices)?;
    let mentioned = Mentioned::load(&servers.store, rows.iter().map(|row| &row.naming)).await?;
    let (mut first_rows, mut first_aliases) = (Map::default(), Map::default());
    let (mut changes, mut totals, mut unchanged, mut stock_ignored) =
        (Vec::new(), Vec::new(), 0, 0);
    let mut plan = |row: CatalogueRow| {
        let found = mentioned.find(row.row, &row.naming)?;
        let id = found.map(|(product, _)| product.id.0).or(row.naming.id);
        let by_id = id.map(|id| (*first_rows.entry(id).or_insert(row.row), row.naming.column()));
        let by_alias = aliases(&row.naming)
            .map(|(alias, by)| (*first_aliases.entry(alias).or_insert(row.row), by));
        if let Some((first, by)) =
            by_id.into_iter().chain(by_alias).find(|(first, _)| *first != row.row)
        {
            return Err(Problem::new(
                row.row,
                by.heading(),
                format!("this product is also in row {first}"),
            ));
        }
        match found {
            Some((product, by)) => {
                let available = product.stock.as_ref().map(|stock| stock.available());
                let differs = |units: &Result<u32, _>| {
                    units.as_ref().ok().map(|units| i64::from(*units)) != available
                };
                stock_ignored +=
                    usize::from(row.values.opening_stock.as_ref().is_some_and(differs));
                let change = update(row, product, by)?;
                unchanged += usize::from(change.is_none());
                changes.extend(change);
            }
            None if row.is_total => totals.push(row.row),
            None => changes.push(create(row, &defaults)?),
        }
        Ok(())
    };
    problems.extend(rows.into_iter().filter_map(|row| plan(row).err()));
    notices.extend(about_rows("Rows of totals, which are left out", &totals));
    if stock_ignored > 0 {
        notices.push(format!(
            "Quantities of existing products that were not imported: {stock_ignored}. An import \
             never overwrites live stock. For a delivery use `stockroom stock receive`, and for \
             all that is on the shelf, `stockroom stock count`."
        ));
    }

    problems.extend(name_clashes(&changes, &mentioned));
    problems.extend(new_ids::choose(&servers.store, &mut changes).await?);
    // A rename may free the name that a new product takes.
    changes.sort_by_key(|change| change.created);
    if problems.is_empty() {
        problems = refusals(servers, &changes).await?;
    }
    problems.sort_by_key(|problem| problem.row);
    Ok((Sheet { rows: changes, problems, notices }, unchanged))
}

/// Rows that would give two products one name. Those that share one already may go on doing so.
fn name_clashes(changes: &[Imported], mentioned: &Mentioned) -> Vec<Problem> {
    let takes_a_name = |change: &&Imported| {
        let product = mentioned.get(ProductId(change.id));
        product.is_none_or(|product| name_key(&product.details.name) != name_key(&change.name))
    };
    let renamed: Set<_> = changes.iter().filter(takes_a_name).map(|change| change.id).collect();
    let mut first_rows = Map::default();
    let clash = |change: &Imported| {
        let first = *first_rows.entry(name_key(&change.name)).or_insert(change.row);
        let cause =
            match mentioned.bearers(&change.name).find(|bearer| !renamed.contains(&bearer.id.0)) {
                Some(bearer) => format!("product {} already has this name", bearer.id),
                None if first != change.row => format!("this name is also in row {first}"),
                None => return None,
            };
        Some(Problem::new(change.row, "name", cause))
    };
    changes.iter().filter(|change| renamed.contains(&change.id)).filter_map(clash).collect()
}

fn actions(change: &Imported) -> impl Iterator<Item = Action> {
    change.actions.iter().map(|action| Action::Product(ProductId(change.id), action.clone()))
}

async fn refusals(servers: &Servers, changes: &[Imported]) -> Result<Vec<Problem>> {
    let mut problems = Vec::new();
    for chunk in changes.chunks(BULK_WINDOW) {
        let each =
            chunk.iter().flat_map(|change| actions(change).map(|action| (change.row, action)));
        let take = |(row, _): &mut (u32, Action), outcome: Outcome| {
            // Names have been checked against the whole file, of which the rehearsal sees a part.
            let refusal = outcome.refusal().filter(|why| why.code != Code::ProductAlreadyExists);
            problems.extend(refusal.map(|why| Problem::new(*row, "product", why.reason.clone())));
        };
        rehearse(servers, &mut each.collect::<Vec<_>>(), |(_, action)| action.clone(), take)
            .await?;
    }
    Ok(problems)
}

/// Sends the changes, and fills in which were refused.
pub async fn apply(servers: &Servers, changes: &mut [Imported], patience: Duration) -> Result<()> {
    let kinds = [Kind::CreateProduct, Kind::UpdateProduct, Kind::ConfigureProduct];
    let mut sender = Sender::connect(servers, &kinds, patience).await?;
    let bar = progress("Importing products", changes.len() as u64);
    for chunk in changes
        .chunk_by_mut(|a, b| a.created == b.created)
        .flat_map(|alike| alike.chunks_mut(BULK_WINDOW))
    {
        let asked: Vec<_> = chunk.iter().flat_map(actions).map(Into::into).collect();
        let mut replies = sender.ask(&asked).await?.into_iter().map(|answered| answered.reply);
        for change in chunk.iter_mut() {
            let own = replies.by_ref().take(change.actions.len());
            change.refusal =
                own.filter(|reply| reply.code.is_some()).last().map(|reply| reply.reason);
        }
        bar.inc(chunk.len() as u64);
    }
    sender.close().await;
    Ok(())
}
