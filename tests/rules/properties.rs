use std::{collections::VecDeque, time::Duration};

use proptest::{collection::vec, prelude::*, sample::Index, test_runner::TestCaseResult};

use super::{model::Model, *};

const PRODUCTS: u8 = 3;
const ORDERS: u8 = 6;
const ADOPTED_AT: i64 = 3;

type OrderLines = Vec<(ProductId, i64)>;

fn order_lines() -> impl Strategy<Value = Vec<OrderLines>> {
    vec(vec(((0..PRODUCTS).prop_map(product), 1..4_i64), 1..4), ORDERS as usize)
}

/// Deltas, counts and updates. Their dates are few, so that they often fall together.
fn warehouse_work() -> impl Strategy<Value = Vec<Command>> {
    let one = ((0..PRODUCTS).prop_map(product), -4..6_i32, 0..8_u8, 0..12_i64);
    let make = |(price, (product, units, kind, time)): (i64, (_, i32, _, _))| match kind {
        0 => adjust(product, Change::delta(units)),
        1 | 2 => dated(time, adjust(product, Change::delta(units))),
        3 if time < 4 => count(product, units.unsigned_abs(), None),
        3..=5 => count(product, units.unsigned_abs(), Some(time)),
        _ => {
            let (name, description, vendor) = Default::default();
            let details = Box::new(Details { name, description, vendor, price: price.into() });
            let (stated, keep) = (Some(units.unsigned_abs()), Some(false));
            let quantity = QuantityUpdate { stated, keep, ..QuantityUpdate::default() };
            dated(time, send(Action::Product(product, ProductAction::Update { details, quantity })))
        }
    };
    vec(one, 0..9).prop_map(move |work| (1..).zip(work).map(make).collect())
}

/// Every order's messages and the warehouse's, drawn from in any order and any number of times,
/// each draw a redelivery or a command sent anew.
fn traffic(orders: &[OrderLines], work: &[Command], draws: &[(Index, bool)]) -> Vec<Command> {
    let mut pool: Vec<_> = work.iter().flat_map(|command| vec![command.clone(); 3]).collect();
    for (number, entries) in (0..).zip(orders) {
        pool.extend(std::iter::repeat_n(reserve(number, entries), 6));
        pool.extend([release(number), release(number)]);
        pool.extend([says(OrdersEvent::Approved, number), says(OrdersEvent::Approved, number)]);
        pool.push(match number % 3 {
            0 => says(OrdersEvent::Canceled, number),
            1 => says(OrdersEvent::Revoked, number),
            _ => forced_release(number),
        });
        let by_hand = !work.is_empty() && number % 2 == 0;
        let shipment =
            if by_hand { set_force(fulfil(number)) } else { says(OrdersEvent::Completed, number) };
        pool.extend([dated(2 * i64::from(number), shipment.clone()), send(shipment.action)]);
    }
    let draw = |(draw, anew): &(Index, bool)| {
        let command: &Command = draw.get(&pool);
        if *anew {
            Command { sent_at: command.sent_at, ..send(command.action.clone()) }
        } else {
            command.clone()
        }
    };
    draws.iter().map(draw).collect()
}

fn draws() -> impl Strategy<Value = Vec<(Index, bool)>> {
    vec((any::<Index>(), any::<bool>()), 0..70)
}

/// What Orders says of each order at the cut-over, if there is one.
fn adoption() -> impl Strategy<Value = Option<Vec<Option<OrdersStatus>>>> {
    use OrdersStatus::*;
    let status = proptest::sample::select(vec![Created, Approved, Completed, Canceled]);
    proptest::option::of(vec(proptest::option::of(status), ORDERS as usize))
}

fn adopt(
    world: &mut World,
    model: &mut Model,
    orders: &[OrderLines],
    statuses: &[Option<OrdersStatus>],
) {
    let record = |(number, (entries, status)): (u8, (&OrderLines, &Option<_>))| {
        Some(OrdersRecord {
            id: order(number),
            status: (*status)?,
            lines: lines(entries),
            placed_at: None,
            changed_at: None,
        })
    };
    let records: Vec<_> = (0..).zip(orders.iter().zip(statuses)).filter_map(record).collect();
    let entry = |record: &OrdersRecord| {
        let mut entry = Order::new(record.id.clone());
        stockroom::adoption::adopt(&mut entry, record, second(ADOPTED_AT), second(ADOPTED_AT));
        entry
    };
    world.adopt(&records.iter().map(entry).collect::<Vec<_>>(), ADOPTED_AT);
    model.adopt(&records, ADOPTED_AT);
}

fn opening() -> impl Strategy<Value = Vec<i64>> {
    vec(0..9_i64, PRODUCTS as usize)
}

pub fn check_books(world: &World, opening: &[i64]) {
    for (product, opening) in (0..).map(product).zip(opening) {
        let (stock, journal) = (&world.stocks[&product], world.journal(product));
        assert_eq!(stock.held, world.units(product, |_, line| line.held));
        assert_eq!(stock.owed, world.units(product, |order, _| order.owed().units_of(product)));
        assert_eq!(stock.journal_total(), journal.iter().map(JournalEntry::change).sum::<i64>());

        let shipments = journal.iter().filter(|entry| entry.kind == EntryKind::Shipped);
        let shipped_by_us = |order: &Order, line: &Line| {
            line.shipped * u32::from(order.shipped_at.is_some() || order.facts().has(Fact::Shipped))
        };
        assert_eq!(
            -shipments.map(|entry| entry.units).sum::<i64>(),
            world.units(product, shipped_by_us)
        );

        let of_no_order =
            |entry: &&JournalEntry| entry.order.is_none() && entry.kind != EntryKind::Opening;
        let mut replayed = Stock::of(*opening);
        let location = |code| world.locations.find(code).unwrap();
        for entry in journal.iter().filter(of_no_order) {
            replayed.shift(
                location(entry.location),
                entry.change(),
                (Place::Outside, Place::Available),
            );
        }
        for order in world.ledger.values() {
            let moves = order.steps.iter().flat_map(|step| &step.moves);
            for moved in moves.filter(|moved| order.lines[moved.line].product == product) {
                replayed.shift(location(moved.location), moved.units.into(), moved.made.places());
            }
        }
        assert_eq!(stock.balance, replayed.balance, "the history must explain the stock");
        for Location { code, .. } in world.locations.iter() {
            let held = world.units(product, |order, line| {
                line.share(code, order.owed().units_of(product)).held
            });
            assert_eq!(stock.held_at(code), held, "at {code}");
            assert!(
                code.is_main() || stock.on_hand_at(code) == replayed.on_hand_at(code),
                "at {code}"
            );
        }
    }
}

#[test]
fn any_batching_gives_the_answers_and_stock_of_one_message_at_a_time() {
    let cases =
        (opening(), order_lines(), adoption(), warehouse_work(), draws(), vec(1..12_usize, 70));
    for_all(cases, |stores, (opening, orders, adoption, work, draws, sizes)| {
        let mut world = World::in_stores(stores, &opening);
        let mut model = Model::with(&opening, world.now);
        if let Some(statuses) = adoption {
            adopt(&mut world, &mut model, &orders, &statuses);
        }
        let (mut rest, mut sizes) = (&traffic(&orders, &work, &draws)[..], sizes.into_iter());
        while let Some(size) = sizes.next().filter(|_| !rest.is_empty()) {
            let batch;
            (batch, rest) = rest.split_at(size.min(rest.len()));
            for (command, outcome) in batch.iter().zip(world.decide(batch)) {
                prop_assert_eq!(outcome.split(' ').next(), Some(model.apply(command)));
            }
            check_books(&world, &opening);
            for product in (0..PRODUCTS).map(product) {
                prop_assert_eq!(world.stocks[&product].balance, model.balance(product));
            }
        }
        Ok(())
    });
}

/// Products and ledger entries that are locked, or that the database has refused too often.
fn obstacles() -> impl Strategy<Value = Vec<(Key, Obstacle)>> {
    let key = prop_oneof![
        2 => (0..PRODUCTS).prop_map(|number| Key::Product(product(number))),
        1 => (0..PRODUCTS).prop_map(|number| Key::Stock(product(number))),
        1 => (0..ORDERS).prop_map(|number| Key::Order(order(number))),
    ];
    vec((key, prop_oneof![3 => Just(Obstacle::SetAside), 1 => Just(Obstacle::GivenUp)]), 0..4)
}

#[test]
fn the_promises_hold_while_documents_are_set_aside_or_given_up() {
    let cases = (opening(), order_lines(), draws(), vec((1..8_usize, obstacles()), 0..30));
    for_all(cases, |stores, (opening, orders, draws, rounds)| {
        let mut world = World::in_stores(stores, &opening);
        let mut model = Model::with(&opening, world.now);
        world.rules.release_grace = Duration::from_secs(3);
        let mut queue = VecDeque::from(traffic(&orders, &[], &draws));
        queue.iter().for_each(|command| _ = model.apply(command));
        for (size, obstacles) in rounds.into_iter().chain(std::iter::repeat_n((7, Vec::new()), 70))
        {
            world.obstacles = obstacles.into_iter().collect();
            let batch: Vec<_> = queue.drain(..size.min(queue.len())).collect();
            if batch.is_empty() {
                break;
            }
            let (stocks, ledger) = (world.stocks.clone(), world.ledger.clone());
            let outcomes = world.plan(&batch);

            check_books(&world, &opening);
            for key in world.obstacles.keys() {
                match key {
                    Key::Order(id) => prop_assert_eq!(world.ledger.get(id), ledger.get(id)),
                    Key::Product(id) | Key::Stock(id) => {
                        prop_assert_eq!(&world.stocks[id], &stocks[id])
                    }
                    other => panic!("no obstacle is {other}"),
                }
            }
            for (product, opening) in (0..).map(product).zip(&opening) {
                check_not_oversold(&world, product, *opening)?;
            }
            for (index, (command, outcome)) in batch.iter().zip(outcomes).enumerate() {
                let subject = command.action.subject();
                // One that has failed comes back too, when its dead letter is replayed.
                if matches!(outcome, Outcome::Wait(_) | Outcome::Failed(_)) {
                    let waited = command.waited + Duration::from_secs(1);
                    queue.push_back(Command { waited, ..command.clone() });
                } else if batch[index + 1..].iter().all(|later| later.action.subject() != subject) {
                    let entry = &world.ledger[&OrderId(subject)];
                    let keeps = entry.state().is_granted();
                    for line in &entry.lines {
                        let taken = line.held + line.shipped;
                        prop_assert_eq!(
                            taken,
                            if keeps { line.wanted } else { 0 },
                            "all or nothing"
                        );
                    }
                    if command.action.kind() == Kind::ReserveProducts {
                        prop_assert_eq!(word(&outcome).starts_with("reserved"), keeps);
                    }
                }
            }
        }

        prop_assert!(queue.is_empty());
        for entry in world.ledger.values() {
            prop_assert!(!entry.has_pending_lines());
            prop_assert_eq!(entry.state(), model.ruling(&entry.id).unwrap_or(entry.state()));
        }
        Ok(())
    });
}

fn check_not_oversold(world: &World, product: ProductId, opening: i64) -> TestCaseResult {
    let sold =
        |order: &Order| order.facts().has(Fact::Approved) || order.facts().has(Fact::Completed);
    let lists_it = |order: &Order| order.lines.iter().any(|line| line.product == product);
    let was_sold = world.ledger.values().any(|order| sold(order) && lists_it(order));
    let unsold = world.units(product, |order, line| if sold(order) { 0 } else { line.held });
    prop_assert!(unsold <= opening);
    prop_assert!(world.stocks[&product].shortfall() == 0 || was_sold);
    Ok(())
}

/// Things happen on a real shelf, unreported losses among them, and word of it comes in any order.
#[test]
fn on_hand_ends_as_the_shelf_does() {
    let happenings = vec((0..3_u8, 1..9_u8, any::<u32>(), any::<u32>()), 1..14);
    for_all((happenings, 1..6_usize), |stores, (happenings, size)| {
        let (mut world, mut shelf) = (World::in_stores(stores, &[1_000]), 1_000_u32);
        let mut reports = Vec::new();
        for (time, (what, units, delay, repeat_delay)) in (0..).zip(happenings) {
            let report = match what {
                0 => {
                    shelf += u32::from(units);
                    dated(time.into(), adjust(MUG, Change::delta(units.into())))
                }
                1 => {
                    shelf -= u32::from(units);
                    count(MUG, shelf, Some(time.into()))
                }
                _ => {
                    shelf -= u32::from(units);
                    reports.push((repeat_delay, reserve(time, &[(MUG, units.into())])));
                    dated(time.into(), says(OrdersEvent::Completed, time))
                }
            };
            reports.extend([(delay, report.clone()), (repeat_delay, report)]);
        }
        reports.sort_by_key(|report| report.0);
        for batch in reports.into_iter().map(|report| report.1).collect::<Vec<_>>().chunks(size) {
            world.decide(batch);
        }
        prop_assert_eq!(world.stock(MUG), (shelf.into(), 0, 0));
        Ok(())
    });
}
