//! Decides a batch of commands, in order of arrival, against the books in memory.

use jiff::Timestamp;

use super::{
    Action, Books, Bug, Command, InboxRecord, Key, Kind, Outcome, ProductAction, ProductId, Rules,
    books::{Totals, apply},
    catalogue::{configure_product, create_product, delete_product, update_product},
    decision::{Decided, Decision, Stop},
    orders::{fill_backorders, handle_order},
    request::Request,
    resolve::{resolve, skus_of_answer},
    stock::{adjust_stock, define_location, transfer_stock},
};

/// Gives one outcome for each command. Each sees what those before it did to the books. After an
/// error the books must not be stored.
pub fn plan(
    books: &mut Books,
    commands: &[&Command],
    rules: Rules,
    now: Timestamp,
) -> Result<Vec<Outcome>, Bug> {
    // Instances know the time to within a round trip. What comes now is after every count so far.
    let last_count = books.stocks.iter().filter_map(|(_, stock)| stock.counted_at()).max();
    let now = last_count.map_or(now, |counted_at| now.max(counted_at));
    let before = Totals::of(books);
    let decide = |as_written: &&Command| match resolve(books, as_written) {
        Ok(command) => {
            let request = Request { command: &command, as_written, now, rules, seen: None };
            Ok(decide(books, request)?.with_skus(skus_of_answer(books, &command)))
        }
        Err(refusal) => Ok(refusal.into()),
    };
    let outcomes = commands.iter().map(decide).collect::<Result<_, Bug>>()?;
    before.check(books)?;
    Ok(outcomes)
}

fn decide(books: &mut Books, mut request: Request) -> Result<Outcome, Bug> {
    let (command, content) = (request.command, request.content());
    if let Some(outcome) = obstructed(books, command)? {
        return Ok(outcome);
    }
    request.seen =
        command.inbox_key.map(|key| books.inbox.get(&key)).transpose()?.flatten().cloned();
    if let Some(Err(conflict)) = request.seen.as_ref().map(|record| record.check(&content)) {
        return Ok(Outcome::Invalid(conflict));
    }

    let Decision { outcome, effect } = match handle(books, &request) {
        Ok(decision) => decision,
        Err(Stop::Refused(refusal)) => Decision { outcome: refusal.into(), effect: None },
        Err(Stop::With(outcome)) => Decision { outcome: *outcome, effect: None },
        Err(Stop::Bug(bug)) => return Err(bug),
    };

    // The ledger remembers why these were refused. Any other is entered only once it is decided,
    // so that its refusal is entered with it.
    let kind = command.action.kind();
    let in_ledger = kind.is_orders_event()
        || matches!(kind, Kind::ReserveProducts | Kind::AmendOrder | Kind::ReleaseProducts);
    let is_final = matches!(outcome, Outcome::Answered { .. } | Outcome::Noted { .. });
    if let (Some(key), None, true) =
        (command.inbox_key, &request.seen, is_final || (in_ledger && effect.is_some()))
    {
        let refusal = outcome.refusal().filter(|_| !in_ledger).cloned();
        let product = command.action.product().filter(|_| content.as_written.is_some());
        *books.inbox.edit(&key)? = Some(InboxRecord { content, product, refusal });
    }
    if let Some(effect) = effect {
        apply(books, &request, effect)?;
    }
    Ok(outcome)
}

fn handle(books: &Books, request: &Request) -> Decided {
    match &request.command.action {
        Action::Order(order, action) => handle_order(books, request, order, action),
        Action::Product(product, action) => handle_product(books, request, *product, action),
        Action::Transfer(transfer) => transfer_stock(books, request, transfer),
        Action::Define(definition) => define_location(books, request, *definition),
    }
}

fn handle_product(
    books: &Books,
    request: &Request,
    product: ProductId,
    action: &ProductAction,
) -> Decided {
    match action {
        ProductAction::Create { details, quantity, location, settings } => {
            create_product(books, request, product, details, (*quantity, *location), settings)
        }
        ProductAction::Update { details, quantity } => {
            update_product(books, request, product, details, *quantity)
        }
        ProductAction::Configure(change) => configure_product(books, request, product, change),
        ProductAction::Delete => delete_product(books, request, product),
        ProductAction::Adjust(adjustment) => adjust_stock(books, request, product, adjustment),
        ProductAction::FillBackorders => fill_backorders(books, request, product),
    }
}

/// What becomes of a command one of whose own documents cannot be read or written.
fn obstructed(books: &Books, command: &Command) -> Result<Option<Outcome>, Bug> {
    if books.obstacles.is_empty() {
        return Ok(None);
    }
    let own = match &command.action {
        Action::Order(order, _) => vec![Key::Order(order.clone())],
        Action::Product(product, ProductAction::Adjust(adjustment)) => {
            vec![Key::Product(*product), Key::Adjustment(adjustment.id.clone())]
        }
        Action::Product(product, ProductAction::FillBackorders) => {
            vec![Key::Product(*product), Key::Stock(*product)]
        }
        Action::Product(product, _) => vec![Key::Product(*product), Key::Record(*product)],
        Action::Transfer(transfer) => vec![Key::Transfer(transfer.id.clone())],
        Action::Define(_) => vec![Key::Shared],
    };
    let kind = command.action.kind();
    let writes_shared = matches!(kind, Kind::CreateProduct | Kind::ConfigureProduct)
        || (kind == Kind::OrderApproved && !books.approves()?);
    let mut keys = own
        .into_iter()
        .chain(command.inbox_key.map(Key::Message))
        .chain(writes_shared.then_some(Key::Shared));
    Ok(keys.find_map(|key| Some(books.obstacles.get(&key)?.outcome(&key))))
}
