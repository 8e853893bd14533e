//! Parses a catch-up file, and infers from its later lines how each line must be replayed.
//!
//! The file may overlap the backup, or have been run before. So the database can already have the
//! effects of later lines, which a line without an id of its own cannot detect.

use std::collections::hash_map::Entry;

use jiff::Timestamp;
use uuid::Uuid;

use super::replay::{BATCH, LeftOut, Lost};
use crate::{
    clock,
    contract::{Asked, decode_historical},
    domain::{
        Action, Change, Fingerprint, Map, Order, OrderAction, OrderId, OrdersEvent, ProductAction,
        ProductId, Set, Sku,
    },
    store::{Result, Store},
};

/// How a line changes what is on hand, with the time that it states.
#[derive(Clone, Copy)]
enum OnHandChange {
    Movement(Option<Timestamp>),
    Count(Option<Timestamp>),
}

/// Returns the commands, and the lines that cannot be decoded.
pub async fn read_file(
    store: &Store,
    text: &str,
    backup_ends_at: Option<Timestamp>,
) -> Result<(Vec<Lost>, Vec<LeftOut>)> {
    let (mut commands, invalid_lines) = parse_lines(text);
    let reservations = load_reservations(store, &commands).await?;
    flag_superseded_expiries(&mut commands, &reservations);
    flag_superseded_product_commands(store, &mut commands).await?;
    flag_missing_dates(store, &mut commands, &reservations).await?;
    backdate_creates(&mut commands, backup_ends_at);
    Ok((commands, invalid_lines))
}

fn parse_lines(text: &str) -> (Vec<Lost>, Vec<LeftOut>) {
    let (mut commands, mut invalid_lines) = (Vec::new(), Vec::new());
    // Each message id hashes the file up to its line, so the inbox recognises a second run.
    let mut prefix_hash = Fingerprint([0; 32]);
    let lines = (1..).zip(text.trim_start_matches('\u{feff}').lines().map(str::trim));
    for (number, text) in lines.filter(|(_, text)| !text.is_empty()) {
        prefix_hash = Fingerprint::of([&prefix_hash.0[..], text.as_bytes()]);
        let (line, id) = (Some(number), Uuid::new_v8(prefix_hash.short()));
        match parse_line(text) {
            Ok(asked) => commands.push(Lost { line, id, ..Lost::new(asked, None) }),
            Err(reason) => invalid_lines.push(LeftOut { line, subject: None, reason }),
        }
    }
    (commands, invalid_lines)
}

fn parse_line(text: &str) -> Result<Asked, String> {
    let (name, body) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    let kind = name.parse().map_err(|_| "It does not begin with a command's name and a space.")?;
    decode_historical(kind, body.as_bytes(), clock::now()).map_err(|error| error.refusal.reason)
}

/// Those of the orders that the file expires or fulfils.
async fn load_reservations(store: &Store, commands: &[Lost]) -> Result<Map<OrderId, Order>> {
    let get_order = |command: &Lost| match &command.asked.action {
        Action::Order(order, action) if *action == OrderAction::Expire || ships_all(action) => {
            Some(order.clone())
        }
        Action::Order(..) | Action::Product(..) | Action::Transfer(_) | Action::Define(_) => None,
    };
    let mut reservations = Map::default();
    for ids in commands.iter().filter_map(get_order).collect::<Vec<_>>().chunks(BATCH) {
        reservations.extend(store.orders_by_id(ids).await?);
    }
    Ok(reservations)
}

fn ships_all(action: &OrderAction) -> bool {
    matches!(action, OrderAction::Fulfil { .. } | OrderAction::Event(OrdersEvent::Completed))
}

/// An order must not expire again once the ledger has the amendment that revived it.
fn flag_superseded_expiries(commands: &mut [Lost], reservations: &Map<OrderId, Order>) {
    let mut revived = Set::default();
    for command in commands.iter_mut().rev() {
        match &command.asked.action {
            Action::Order(id, OrderAction::Amend { revision, .. })
                if reservations.get(id).is_some_and(|order| order.revision() >= *revision) =>
            {
                revived.insert(id.clone());
            }
            Action::Order(id, OrderAction::Expire) => command.is_superseded = revived.contains(id),
            Action::Order(..) | Action::Product(..) | Action::Transfer(_) | Action::Define(_) => {}
        }
    }
}

/// An update, configure or delete by SKU meant an earlier product, if the SKU's current product gets
/// it only in a later line.
async fn flag_superseded_product_commands(store: &Store, commands: &mut [Lost]) -> Result<()> {
    let mut first_create_lines = Map::default();
    for command in commands.iter() {
        if let Action::Product(product, ProductAction::Create { .. }) = &command.asked.action {
            first_create_lines.entry(*product).or_insert(command.line);
        }
    }
    // All three hold a SKU as its placeholder id.
    let (mut assigned, mut reassigned, mut deleted) =
        (Set::default(), Set::default(), Set::default());
    for command in commands.iter_mut().rev() {
        let Action::Product(product, action) = &command.asked.action else { continue };
        if *action == ProductAction::Delete {
            deleted.insert(*product);
            reassigned.extend(assigned.get(product).copied());
        }
        if matches!(
            action,
            ProductAction::Update { .. } | ProductAction::Configure(_) | ProductAction::Delete
        ) {
            command.is_superseded = reassigned.contains(product);
            command.is_product_deleted_later = deleted.contains(product);
        }
        if let Some(sku) = get_assigned_sku(action)
            && store.bearer_of_sku(sku).await? == Some(*product)
        {
            assigned.insert(sku.stand_in());
            // A configure can repeat the SKU that its product already has.
            if first_create_lines.get(product).is_some_and(|line| *line == command.line) {
                reassigned.insert(sku.stand_in());
            }
        }
    }
    Ok(())
}

fn get_assigned_sku(action: &ProductAction) -> Option<&Sku> {
    match action {
        ProductAction::Create { settings, .. } | ProductAction::Configure(settings) => {
            settings.sku.as_ref()?.as_ref()
        }
        ProductAction::Update { .. }
        | ProductAction::Delete
        | ProductAction::Adjust(_)
        | ProductAction::FillBackorders => None,
    }
}

fn get_on_hand_change(action: &Action) -> Option<OnHandChange> {
    Some(match action {
        Action::Order(_, OrderAction::Ship { parcel, .. } | OrderAction::Return { parcel, .. }) => {
            OnHandChange::Movement(parcel.happened_at)
        }
        Action::Order(_, OrderAction::Fulfil { happened_at, .. }) => {
            OnHandChange::Movement(*happened_at)
        }
        Action::Order(_, OrderAction::Event(OrdersEvent::Completed)) => {
            OnHandChange::Movement(None)
        }
        Action::Transfer(transfer) => OnHandChange::Movement(transfer.happened_at),
        Action::Product(_, ProductAction::Adjust(adjustment)) => match adjustment.change {
            Change::Delta { happened_at, .. } => OnHandChange::Movement(happened_at),
            Change::Count { counted_at, .. } => OnHandChange::Count(counted_at),
        },
        Action::Order(..) | Action::Product(..) | Action::Define(_) => return None,
    })
}

/// An undated line is dated now, which is after every time that the file states. A movement before
/// a dated count would then apply twice, and a dated movement after a count not at all. A count can
/// be entered late, so the order of the lines does not say what it saw.
async fn flag_missing_dates(
    store: &Store,
    commands: &mut [Lost],
    reservations: &Map<OrderId, Order>,
) -> Result<()> {
    let is_count = |command: &Lost| {
        matches!(get_on_hand_change(&command.asked.action), Some(OnHandChange::Count(_)))
    };
    if !commands.iter().any(is_count) {
        return Ok(());
    }
    let products_by_command = resolve_products(store, commands, reservations).await?;
    let (mut dated_counts, mut dated_movements) = (Map::default(), Map::default());
    for (command, products) in commands.iter_mut().zip(products_by_command).rev() {
        let own_line = products.iter().map(|product| (*product, command.line.unwrap_or_default()));
        let find_line = |lines: &Map<ProductId, usize>| {
            products.iter().find_map(|product| lines.get(product).copied())
        };
        match get_on_hand_change(&command.asked.action) {
            Some(OnHandChange::Count(Some(_))) => dated_counts.extend(own_line),
            Some(OnHandChange::Movement(Some(_))) => dated_movements.extend(own_line),
            Some(OnHandChange::Count(None)) => {
                command.missing_date = find_line(&dated_movements).map(|line| {
                    format!("It needs `countedAt`, to tell whether it includes the units of line {line}.")
                });
            }
            Some(OnHandChange::Movement(None)) => {
                command.missing_date = find_line(&dated_counts).map(|line| {
                    format!("It needs `happenedAt`, to tell whether the count in line {line} includes it.")
                });
            }
            None => {}
        }
    }
    Ok(())
}

/// The ids of the products that each command may move.
async fn resolve_products(
    store: &Store,
    commands: &[Lost],
    reservations: &Map<OrderId, Order>,
) -> Result<Vec<Vec<ProductId>>> {
    let mut ids_by_placeholder = Map::<ProductId, ProductId>::default();
    let mut products_by_order = Map::<&OrderId, Set<ProductId>>::default();
    let mut products_by_command = Vec::with_capacity(commands.len());
    for Asked { action, skus } in commands.iter().map(|command| &command.asked) {
        for (placeholder, sku) in skus.iter() {
            if let Entry::Vacant(entry) = ids_by_placeholder.entry(placeholder) {
                entry.insert(store.bearer_of_sku(sku).await?.unwrap_or(placeholder));
            }
        }
        let listed = action.lines().into_iter().flat_map(|lines| lines.iter().map(|line| line.0));
        let mut products: Vec<_> = listed
            .chain(action.product())
            .map(|product| ids_by_placeholder.get(&product).copied().unwrap_or(product))
            .collect();
        match action {
            Action::Product(_, action) => {
                let placeholder = get_assigned_sku(action).map(Sku::stand_in);
                ids_by_placeholder.extend(placeholder.zip(products.first().copied()));
            }
            Action::Order(id, action) => {
                let ordered = products_by_order.entry(id).or_default();
                ordered.extend(&products);
                if ships_all(action) {
                    let stored = reservations.get(id).into_iter().flat_map(|order| &order.lines);
                    products = stored.map(|line| line.product).chain(ordered.clone()).collect();
                }
            }
            Action::Transfer(_) | Action::Define(_) => {}
        }
        products_by_command.push(products);
    }
    Ok(products_by_command)
}

/// A create states no time. Dated now, it would make the file's counts of that product stale, so it gets
/// the earliest time at which it can have been lost.
fn backdate_creates(commands: &mut [Lost], backup_ends_at: Option<Timestamp>) {
    let mut earliest_time = backup_ends_at;
    for command in commands.iter_mut().rev() {
        if let Some(OnHandChange::Movement(time) | OnHandChange::Count(time)) =
            get_on_hand_change(&command.asked.action)
        {
            earliest_time = earliest_time.into_iter().chain(time).min();
        } else if matches!(command.asked.action, Action::Product(_, ProductAction::Create { .. })) {
            command.dated = earliest_time;
        }
    }
}
