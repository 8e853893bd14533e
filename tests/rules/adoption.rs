use stockroom::adoption::{adopt, release_was_waiting, reserve_was_waiting};

use super::*;
use OrdersStatus::{Approved, Canceled, Completed, Created};

const BEGAN: i64 = 500;

/// Adopts an order for 2 mugs, with 10 left on the old service's books.
fn adopted(status: OrdersStatus, waiting: impl FnOnce(&mut Order)) -> World {
    let mut entry = Order::new(order(1));
    assert!(adopt(&mut entry, &record(status), second(BEGAN), second(BEGAN)));
    waiting(&mut entry);
    let mut world = World::with(&[10]);
    world.adopt(&[entry], BEGAN);
    world
}

fn record(status: OrdersStatus) -> OrdersRecord {
    OrdersRecord {
        id: order(1),
        status,
        lines: lines(&[(MUG, 2)]),
        placed_at: None,
        changed_at: None,
    }
}

#[test]
fn only_what_was_surely_taken_is_ever_returned() {
    let reserve_waits =
        |handed_out| move |order: &mut Order| reserve_was_waiting(order, handed_out, second(BEGAN));
    let release_waits = |order: &mut Order| release_was_waiting(order, second(BEGAN));
    for (mut world, undecided, available_after_cancel) in [
        (adopted(Approved, |_| {}), false, 12),
        (adopted(Approved, release_waits), false, 12),
        (adopted(Approved, reserve_waits(false)), true, 10),
        (adopted(Completed, |_| {}), false, 10),
        (adopted(Created, |_| {}), true, 10),
        (adopted(Created, reserve_waits(false)), false, 10),
        (
            adopted(Created, |order| {
                [true, false].into_iter().for_each(|twin| reserve_waits(twin)(order))
            }),
            true,
            10,
        ),
        (adopted(Canceled, |_| {}), false, 10),
        (adopted(Canceled, release_waits), true, 10),
        (
            adopted(Canceled, |order| (reserve_waits(false)(order), release_waits(order)).1),
            false,
            10,
        ),
    ] {
        let entry = world.ledger[&order(1)].clone();
        world.decide(&[says(OrdersEvent::Canceled, 1), release(1)]);
        assert_eq!(
            (entry.is_undecided(), world.stock(MUG).0),
            (undecided, available_after_cancel),
            "{entry:?}"
        );
    }
}

#[test]
fn an_undecided_order_takes_its_stock_when_it_is_sold() {
    let mut world = adopted(Created, |_| {});
    world.decide(&[says(OrdersEvent::Approved, 1)]);
    assert_eq!(world.stock(MUG).0, 8);
}

#[test]
fn a_resumed_adoption_leaves_its_own_entries_alone_and_a_later_one_does_not() {
    let mut entry = adopted(Approved, |_| {}).ledger[&order(1)].clone();
    assert!(!adopt(&mut entry, &record(Canceled), second(BEGAN), second(BEGAN + 1)));
    assert!(adopt(&mut entry, &record(Canceled), second(BEGAN + 1), second(BEGAN + 1)));
    assert_eq!((entry.state(), entry.units(|line| line.held)), (State::Released, Lines::default()));
}
