//! Finds the products that a command's SKUs mean.
//!
//! A SKU can pass to another product. So what it meant to this message the first time, or to this
//! order, counts before what the catalogue says now.

use std::borrow::Cow;

use super::{Action, Alias, Books, Command, Map, ProductAction, ProductId, Refusal, Skus};

/// The same command, with products in place of the stand-ins that have one. It fails where one
/// product, under two names, comes to too many units.
pub fn resolve<'a>(books: &Books, command: &'a Command) -> Result<Cow<'a, Command>, Refusal> {
    if command.skus.is_empty() {
        return Ok(Cow::Borrowed(command));
    }
    let meaning = meaning(books, command);
    let action = command.action.with_products(&meaning)?;
    Ok(Cow::Owned(Command {
        fingerprint: action.fingerprint(),
        action,
        skus: command.skus.iter().map(|(product, sku)| (meaning(product), sku.clone())).collect(),
        message_id: command.message_id.clone(),
        actor: command.actor.clone(),
        ..*command
    }))
}

/// Its action alone, for less work.
pub fn resolve_action<'a>(books: &Books, command: &'a Command) -> Option<Cow<'a, Action>> {
    if command.skus.is_empty() {
        return Some(Cow::Borrowed(&command.action));
    }
    command.action.with_products(&meaning(books, command)).ok().map(Cow::Owned)
}

fn meaning<'a>(books: &'a Books, command: &'a Command) -> impl Fn(ProductId) -> ProductId {
    let first_time = product_of_first_time(books, command);
    let order = command.action.order().and_then(|order| books.ledger.peek(order));
    let in_order: Map<_, _> = order
        .into_iter()
        .flat_map(|order| {
            order.skus.iter().chain(order.former_skus.iter().map(|(product, sku)| (*product, sku)))
        })
        .map(|(product, sku)| (sku.stand_in(), product))
        .filter(|(stand_in, product)| stand_in != product)
        .collect();
    move |product| {
        let in_catalogue = || books.aliases.peek(&Alias(product.0)).copied();
        let known = || first_time.or_else(|| in_order.get(&product).copied()).or_else(in_catalogue);
        command.skus.get(product).and_then(|_| known()).unwrap_or(product)
    }
}

/// For the repeat of a command about one product.
fn product_of_first_time(books: &Books, command: &Command) -> Option<ProductId> {
    let as_written = Some(command.fingerprint);
    if let Action::Product(_, ProductAction::Adjust(adjustment)) = &command.action {
        let record = books.adjustments.peek(&adjustment.id);
        if let Some(record) = record.filter(|record| record.content.as_written == as_written) {
            return Some(record.product);
        }
    }
    let record = books.inbox.peek(&command.inbox_key?)?;
    record.product.filter(|_| record.content.as_written == as_written)
}

/// How the answer to a resolved command names products: as the command did, or else as its order does.
pub fn skus_of_answer(books: &Books, command: &Command) -> Skus {
    let order = command.action.order().and_then(|order| books.ledger.peek(order));
    let Some(mut skus) = order.map(|order| order.skus.clone()).filter(|skus| !skus.is_empty())
    else {
        return command.skus.clone();
    };
    for (product, _) in command.action.lines().into_iter().flat_map(|lines| lines.iter()) {
        skus.set(product, command.skus.get(product));
    }
    skus
}
