use std::time::Duration;

use super::*;
use OrdersEvent::{Approved, Canceled};

/// Order 1 holds 2 of 5 mugs.
fn world_where_orders_says(status: Option<OrdersStatus>) -> World {
    let mut world = World::with(&[5]);
    world.rules.release_grace = Duration::from_secs(30);
    world.orders_word =
        OrdersWord::Read(status.map(|status| (order(1), status)).into_iter().collect());
    world.decide(&[reserve(1, &[(MUG, 2)])]);
    world
}

fn after(seconds: u64, command: Command) -> Command {
    let time = Duration::from_secs(seconds);
    Command { age: time, waited: time, ..command }
}

#[test]
fn a_cancel_counts_after_two_seconds_unless_orders_has_sold_the_order() {
    for (status, state) in [
        (Some(OrdersStatus::Canceled), State::Released),
        (Some(OrdersStatus::Created), State::Released),
        (None, State::Released),
        (Some(OrdersStatus::Approved), State::Approved),
        (Some(OrdersStatus::Completed), State::Approved),
    ] {
        let mut world = world_where_orders_says(status);
        let commands =
            [after(1, says(Canceled, 1)), says(Approved, 1), after(2, says(Canceled, 1))];
        assert_eq!(world.decide(&commands), ["waits", "noted", "noted"]);
        assert_eq!(world.state(1), state, "{status:?}");
    }
}

#[test]
fn a_cancel_counts_once_orders_has_been_unreadable_for_a_grace() {
    let mut world = world_where_orders_says(None);
    world.orders_word = OrdersWord::Unreadable;
    assert_eq!(
        world.decide(&[29, 30].map(|age| after(age, says(Canceled, 1)))),
        ["waits", "noted"]
    );
    assert_eq!(world.state(1), State::Released);
}

#[test]
fn a_release_goes_by_what_orders_says_from_the_very_first_order() {
    for (status, approved, outcomes) in [
        (Some(OrdersStatus::Created), false, ["waits", "waits", "released"]),
        (Some(OrdersStatus::Approved), false, ["order_approved"; 3]),
        (Some(OrdersStatus::Canceled), true, ["waits", "released", "released again"]),
        (None, true, ["waits", "order_approved", "order_approved again"]),
    ] {
        let mut world = world_where_orders_says(status);
        world.decide(&Vec::from_iter(approved.then(|| says(Approved, 1))));
        assert_eq!(world.decide(&[0, 3, 30].map(|age| after(age, release(1)))), outcomes);
    }
}

#[test]
fn a_lost_cancel_is_undone_once_and_a_forced_release_never() {
    let sold = OrdersRecord {
        id: order(1),
        status: OrdersStatus::Approved,
        lines: lines(&[(MUG, 2)]),
        placed_at: None,
        changed_at: None,
    };
    let repair = |world: &World| sold.compare(world.ledger.get(&order(1))).unwrap().1;
    let (mut world, lost) = (World::with(&[5]), says(Canceled, 1));
    world.decide(&[reserve(1, &[(MUG, 2)]), lost.clone(), says(Approved, 1)]);
    let undo = repair(&world).remove(0);
    world.decide(&[send(undo.clone()), lost]);
    assert_eq!((world.state(1), world.stock(MUG)), (State::Approved, (3, 2, 0)));

    world.decide(&[says(Canceled, 1), send(undo)]);
    assert_eq!((world.state(1), world.stock(MUG)), (State::Released, (5, 0, 0)));
    let undo = repair(&world).remove(0);
    world.decide(&[forced_release(1), send(undo)]);
    assert_eq!((world.state(1), repair(&world)), (State::Released, vec![]));
}
