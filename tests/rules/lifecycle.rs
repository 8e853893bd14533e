//! Every message in an order's life, in any order and any number of times, against the model.

use std::{cell::RefCell, collections::VecDeque};

use proptest::{collection::vec, prelude::*, sample::Index};

use super::{lifecycle_model::Model, properties::check_books, *};

const SKUS: [&str; 2] = ["sku-0", "sku-1"];

/// The last is not sellable.
const LOCATIONS: [&str; 4] = ["main", "north", "south", "transit"];

type Entries = Vec<(u8, i64)>;

/// An order's reserve, three revisions, three shipments and two returns.
fn scripts() -> impl Strategy<Value = Vec<(Vec<Entries>, Vec<Entries>)>> {
    vec((vec(vec((0..2_u8, 1..4_i64), 1..3), 4), vec(vec((0..2_u8, 1..3_i64), 1), 5)), 3)
}

fn pool(scripts: &[(Vec<Entries>, Vec<Entries>)], name: impl Fn(u8) -> ProductId) -> Vec<Command> {
    let named = |entries: &Entries| {
        entries.iter().map(|(number, units)| (name(*number), *units)).collect::<Vec<_>>()
    };
    let mut pool = Vec::new();
    for (number, (versions, parcels)) in (0..).zip(scripts) {
        for (revision, entries) in (0..).zip(versions) {
            let lines = lines(&named(entries));
            let terms = Terms {
                expires_in: (revision % 2 == u32::from(number % 2)).then_some(2),
                location: None,
            };
            let action = match revision {
                0 => OrderAction::Reserve { lines, terms },
                _ => OrderAction::Amend { revision, lines, terms },
            };
            pool.extend(vec![about(number, action); if revision == 0 { 8 } else { 2 }]);
        }
        for (place, entries) in parcels.iter().enumerate() {
            let (id, entries) = (place.to_string(), named(entries));
            pool.extend(vec![
                if place == 0 {
                    set_force(ship(number, &id, &entries))
                } else if place < 3 {
                    ship(number, &id, &entries)
                } else {
                    take_back(number, &id, &entries, true)
                };
                2
            ]);
        }
        pool.extend(vec![about(number, OrderAction::Expire); 6]);
        pool.extend(vec![about(number, OrderAction::Confirm); 2]);
        pool.extend(match number {
            0 => [release(number), fulfil(number)],
            1 => [forced_release(number), says(OrdersEvent::Approved, number)],
            _ => [says(OrdersEvent::Canceled, number), says(OrdersEvent::Completed, number)],
        });
    }
    pool
}

/// Each command, with its action by id. A draw is a redelivery or is sent anew, under either name.
fn traffic(
    scripts: &[(Vec<Entries>, Vec<Entries>)],
    draws: &[(Index, bool, bool)],
) -> Vec<(Command, Action)> {
    let (mut by_id, mut by_sku) =
        (pool(scripts, product), pool(scripts, |number| sku(SKUS[usize::from(number)])));
    let location = |number: u8| LOCATIONS[usize::from(number) % LOCATIONS.len()];
    let deliveries = (0..6)
        .map(|number| at(location(number % 3), adjust(product(number % 2), Change::delta(2))));
    let transfers = (0..12).map(|number| {
        transfer(
            location(number),
            location(number + 1 + number / 4),
            &[(product(number % 3 % 2), 2)],
        )
    });
    for work in deliveries.chain(transfers) {
        by_id.push(work.clone());
        by_sku.push(work);
    }
    let draw = |(draw, anew, named): &(Index, bool, bool)| {
        let (plain, other) = (draw.get(&by_id), draw.get(&by_sku));
        let action = if *named { &other.action } else { &plain.action }.clone();
        let command =
            if *anew { send(action) } else { Command::new(action, plain.message_id.clone()) };
        (with_skus(&SKUS, command), plain.action.clone())
    };
    draws.iter().map(draw).collect()
}

fn open(stores: Stores, opening: &[i64], limits: &[u32]) -> World {
    let mut world = World::in_stores(stores, opening);
    world.decide(&[
        define("north", 1, true),
        define("south", 200, true),
        define("transit", 1, false),
    ]);
    for (number, limit) in (0..).zip(limits) {
        world.decide(&[
            give_sku(product(number), SKUS[usize::from(number)]),
            allow_backorders(product(number), *limit),
        ]);
    }
    world
}

fn shop() -> impl Strategy<Value = (Vec<i64>, Vec<u32>)> {
    (vec(0..9_i64, 2), vec(prop_oneof![Just(0), 1..7_u32], 2))
}

fn draws() -> impl Strategy<Value = Vec<(Index, bool, bool)>> {
    vec(any::<(Index, bool, bool)>(), 0..80)
}

#[test]
fn any_batching_of_changes_gives_what_one_message_at_a_time_does() {
    let heard = RefCell::new(Set::default());
    for_all(
        (shop(), scripts(), draws(), vec(1..8_usize, 80)),
        |stores, ((opening, limits), scripts, draws, sizes)| {
            let mut world = open(stores, &opening, &limits);
            let mut model = Model::with(&opening, &limits, world.now);
            let mut traffic = traffic(&scripts, &draws).into_iter();
            for size in sizes {
                let (batch, actions): (Vec<_>, Vec<_>) = traffic.by_ref().take(size).unzip();
                if batch.is_empty() {
                    break;
                }
                for ((command, action), outcome) in
                    batch.iter().zip(actions).zip(world.decide(&batch))
                {
                    if let Action::Transfer(transfer) = &action {
                        let is_transit = |code| i64::from(code == super::code("transit"));
                        let inward = is_transit(transfer.from) - is_transit(transfer.to);
                        for (product, units) in
                            transfer.lines.iter().filter(|_| outcome == "transferred")
                        {
                            model.supply(product, inward * i64::from(units));
                            prop_assert!(
                                inward >= 0 || model.balance(product) >= 0,
                                "it took what was promised"
                            );
                        }
                        continue;
                    }
                    let said = model.apply(
                        &action,
                        &command.message_id,
                        outcome.trim_end_matches(" again"),
                    );
                    prop_assert_eq!(outcome.split(' ').next(), Some(said), "{:?}", action);
                    heard.borrow_mut().insert(said);
                }
                let [mut filled, mut expected] = [world.fill_backorders(), model.fill_backorders()];
                filled.sort();
                expected.sort();
                heard.borrow_mut().extend(filled.first().map(|_| "filled"));
                prop_assert_eq!(filled, expected);
                check_books(&world, &opening);
                for product in [MUG, PEN] {
                    prop_assert_eq!(world.stocks[&product].balance, model.balance(product));
                    for (id, entry) in &world.ledger {
                        prop_assert_eq!(entry.state(), model.state(id));
                        prop_assert_eq!(
                            i64::from(entry.owed().units_of(product)),
                            model.owed(id, product)
                        );
                    }
                }
                world.now += 1;
                model.now += 1;
            }
            Ok(())
        },
    );
    // Some seeds never ship between a delivery and the filling of its backorders.
    heard.borrow_mut().remove("waits");
    assert_eq!(heard.borrow().len(), 20, "the cases must reach every outcome: {heard:?}");
}

#[test]
fn changes_are_whole_while_products_are_set_aside_and_wherever_they_name() {
    let locks = vec((1..8_usize, proptest::option::of(0..2_u8)), 0..40);
    for_all(
        (shop(), scripts(), draws(), locks),
        |stores, ((opening, limits), scripts, draws, locks)| {
            let mut world = open(stores, &opening, &limits);
            let mut queue: VecDeque<_> = traffic(&scripts, &draws)
                .into_iter()
                .map(|drawn| somewhere(drawn.0, &drawn.1))
                .collect();
            for (size, locked) in locks.into_iter().chain(std::iter::repeat_n((7, None), 80)) {
                let batch: Vec<_> = queue.drain(..size.min(queue.len())).collect();
                if batch.is_empty() {
                    break;
                }
                world.obstacles = locked
                    .map(|number| (Key::Product(product(number)), Obstacle::SetAside))
                    .into_iter()
                    .collect();
                let before = world.stocks.clone();
                for (command, outcome) in batch.iter().zip(world.plan(&batch)) {
                    prop_assert!(
                        !matches!(outcome, Outcome::Invalid(_) | Outcome::Failed(_)),
                        "{:?}",
                        outcome
                    );
                    queue.extend(matches!(outcome, Outcome::Wait(_)).then(|| command.clone()));
                }
                prop_assert!(
                    locked
                        .map(product)
                        .is_none_or(|locked| world.stocks[&locked] == before[&locked])
                );
                check_books(&world, &opening);
                for order in world.ledger.values().filter(|order| !order.has_pending_lines()) {
                    let is_there = |held: &(_, LocationCode, _)| {
                        order.location.is_none_or(|named| named == held.1)
                    };
                    prop_assert!(order.allocations().iter().all(is_there), "{:?}", order);
                    prop_assert!(order.location.is_none() || order.backorders.is_empty());
                }
                world.obstacles.clear();
                world.fill_backorders();
                world.now += 1;
            }
            prop_assert!(queue.is_empty() && !world.ledger.values().any(Order::has_pending_lines));
            Ok(())
        },
    );
}

/// Half of the commands about orders name a location, and every copy of one the same.
fn somewhere(command: Command, by_id: &Action) -> Command {
    let units: u32 =
        by_id.lines().into_iter().flat_map(|lines| lines.iter()).map(|line| line.1).sum();
    let location = LOCATIONS.get(units as usize % 7).filter(|_| by_id.order().is_some());
    location.map_or(command.clone(), |location| at(location, command))
}
