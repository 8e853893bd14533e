//! The rules, tried on the planner with no broker. Each batch is planned twice, on books in memory
//! and on books in MongoDB, and the two must agree.

mod adjustments;
mod adoption;
mod asking_orders;
mod backorders;
mod catalogue;
mod changes;
mod lifecycle;
mod lifecycle_model;
mod locations;
mod memory;
mod model;
mod mongodb;
mod orders;
mod properties;
mod shipping;
mod skus;
mod world;

use proptest::{
    strategy::Strategy,
    test_runner::{Config, TestCaseResult, TestRunner},
};
use stockroom::domain::*;
use uuid::Uuid;
use world::{Stores, World};

const MUG: ProductId = product(0);
const PEN: ProductId = product(1);

const fn product(number: u8) -> ProductId {
    ProductId(Uuid::from_u128(0x100 + number as u128))
}

fn order(number: u8) -> OrderId {
    Uuid::from_u128(number.into()).into()
}

fn lines(entries: &[(ProductId, i64)]) -> Lines {
    Lines::new(entries.to_vec()).unwrap()
}

/// Each under a message id of its own. A clone is a redelivery.
fn send(action: Action) -> Command {
    Command::new(action, Some(Uuid::new_v4().to_string()))
}

fn second(second: i64) -> jiff::Timestamp {
    jiff::Timestamp::from_second(second).unwrap()
}

fn dated(at: i64, command: Command) -> Command {
    Command { sent_at: Some(second(at)), ..command }
}

fn reserve(number: u8, entries: &[(ProductId, i64)]) -> Command {
    send(Action::Order(order(number), OrderAction::reserve(lines(entries))))
}

fn release(number: u8) -> Command {
    send(Action::Order(order(number), OrderAction::release(false)))
}

fn forced_release(number: u8) -> Command {
    send(Action::Order(order(number), OrderAction::release(true)))
}

fn fulfil(number: u8) -> Command {
    send(Action::Order(order(number), OrderAction::fulfil(false)))
}

fn set_force(mut command: Command) -> Command {
    if let Action::Order(_, OrderAction::Ship { force, .. } | OrderAction::Fulfil { force, .. }) =
        &mut command.action
    {
        *force = true;
    }
    command
}

fn says(event: OrdersEvent, number: u8) -> Command {
    send(Action::Order(order(number), OrderAction::Event(event)))
}

fn about(number: u8, action: OrderAction) -> Command {
    send(Action::Order(order(number), action))
}

fn amend(number: u8, revision: u32, entries: &[(ProductId, i64)]) -> Command {
    about(number, OrderAction::Amend { revision, lines: lines(entries), terms: Terms::default() })
}

fn parcel(id: &str, entries: &[(ProductId, i64)]) -> Box<Parcel> {
    Box::new(Parcel {
        id: id.parse().unwrap(),
        lines: lines(entries),
        location: None,
        happened_at: None,
    })
}

fn ship(number: u8, id: &str, entries: &[(ProductId, i64)]) -> Command {
    about(number, OrderAction::Ship { parcel: parcel(id, entries), force: false })
}

fn take_back(number: u8, id: &str, entries: &[(ProductId, i64)], restock: bool) -> Command {
    about(number, OrderAction::Return { parcel: parcel(id, entries), restock })
}

fn configure(product: ProductId, change: SettingsChange) -> Command {
    send(Action::Product(product, ProductAction::Configure(Box::new(change))))
}

fn give_sku(product: ProductId, sku: &str) -> Command {
    configure(product, SettingsChange { sku: Some(sku.parse().ok()), ..SettingsChange::default() })
}

fn allow_backorders(product: ProductId, limit: u32) -> Command {
    configure(product, SettingsChange { backorder_limit: Some(limit), ..SettingsChange::default() })
}

/// What a command has for a product that it calls by this SKU. See `with_skus`.
fn sku(text: &str) -> ProductId {
    text.parse::<Sku>().unwrap().stand_in()
}

fn with_skus(skus: &[&str], command: Command) -> Command {
    let listed = |id: ProductId| {
        command.action.product() == Some(id)
            || command.action.lines().is_some_and(|lines| lines.units_of(id) > 0)
    };
    let skus = skus.iter().map(|text| (sku(text), text.parse().unwrap()));
    Command { skus: skus.filter(|(id, _)| listed(*id)).collect(), ..command.clone() }
}

fn code(text: &str) -> LocationCode {
    text.parse().unwrap()
}

fn define(text: &str, priority: i32, sellable: bool) -> Command {
    send(Action::Define(Definition {
        code: code(text),
        priority: Some(priority),
        sellable: Some(sellable),
    }))
}

fn transfer(from: &str, to: &str, entries: &[(ProductId, i64)]) -> Command {
    let (id, from, to) = (Id::Guid(Uuid::new_v4()), code(from), code(to));
    send(Action::Transfer(Box::new(Transfer {
        id,
        from,
        to,
        lines: lines(entries),
        happened_at: None,
    })))
}

/// The same command, naming a location.
fn at(text: &str, mut command: Command) -> Command {
    let location = match &mut command.action {
        Action::Order(_, OrderAction::Reserve { terms, .. } | OrderAction::Amend { terms, .. }) => {
            &mut terms.location
        }
        Action::Order(_, OrderAction::Ship { parcel, .. } | OrderAction::Return { parcel, .. }) => {
            &mut parcel.location
        }
        Action::Product(_, ProductAction::Adjust(adjustment)) => &mut adjustment.location,
        _ => return command,
    };
    *location = Some(code(text));
    Command {
        sent_at: command.sent_at,
        skus: command.skus,
        ..Command::new(command.action, command.message_id)
    }
}

fn answer(outcome: &Outcome) -> &Answer {
    let Outcome::Answered { answer, .. } = outcome else { panic!("{outcome:?} is no answer") };
    answer
}

fn adjust(product: ProductId, change: Change) -> Command {
    let adjustment = Adjustment {
        id: Uuid::new_v4().into(),
        location: None,
        change,
        expected_quantity: None,
        reason: None,
    };
    send(Action::Product(product, ProductAction::Adjust(Box::new(adjustment))))
}

fn count(product: ProductId, on_hand: u32, counted_at: Option<i64>) -> Command {
    adjust(product, Change::Count { on_hand, counted_at: counted_at.map(second) })
}

/// An outcome in a word or two, so that tests can list them.
fn word(outcome: &Outcome) -> String {
    let said = match outcome {
        Outcome::Answered { answer: Answer::Refused(refusal), .. } => refusal.code.to_string(),
        Outcome::Answered { answer: Answer::Released { lines, .. }, .. } if lines.is_empty() => {
            "released nothing".into()
        }
        Outcome::Answered { answer, .. } => {
            format!("{answer:?}").split([' ', '(']).next().unwrap().to_lowercase()
        }
        Outcome::Noted { .. } => "noted".into(),
        Outcome::Wait(_) => "waits".into(),
        Outcome::Invalid(refusal) => format!("invalid: {}", refusal.code),
        Outcome::Failed(refusal) => format!("failed: {}", refusal.code),
    };
    if outcome.is_replay() { said + " again" } else { said }
}

/// A property test: many cases in memory, and a few in MongoDB too. Unlike the body of `proptest!`,
/// a closure is formatted by rustfmt.
fn for_all<S: Strategy>(cases: S, property: impl Fn(Stores, S::Value) -> TestCaseResult) {
    for (stores, count) in [(Stores::Memory, 400), (Stores::Both, 6)] {
        let config = Config { failure_persistence: None, ..Config::with_cases(count) };
        if let Err(failure) = TestRunner::new(config).run(&cases, |case| property(stores, case)) {
            panic!("{stores:?}: {failure}");
        }
    }
}
