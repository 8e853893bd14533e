use super::*;

fn owed(world: &World) -> Vec<u32> {
    (1..=3).map(|number| world.ledger[&order(number)].owed().units_of(MUG)).collect()
}

#[test]
fn units_pay_another_shortfall_first_and_then_the_oldest_backorder() {
    let mut world = World::with(&[1]);
    let orders = [
        reserve(1, &[(MUG, 3)]),
        reserve(2, &[(MUG, 2)]),
        reserve(3, &[(MUG, 1)]),
        reserve(4, &[(MUG, 1)]),
    ];
    world.decide(&[allow_backorders(MUG, 5)]);
    assert_eq!(world.decide(&orders), ["reserved", "reserved", "reserved", "insufficient_stock"]);
    assert_eq!((owed(&world), world.stocks[&MUG].oversold()), (vec![2, 2, 1], 0));

    world.decide(&[count(MUG, 0, None), adjust(MUG, Change::delta(2))]);
    assert_eq!((world.fill_backorders(), owed(&world)), (vec![], vec![1, 2, 1]));
    // What an amendment adds goes to the back of the queue.
    world.decide(&[amend(2, 1, &[(MUG, 3)]), adjust(MUG, Change::delta(4))]);
    let mut filled = world.fill_backorders();
    filled.sort();
    assert_eq!((filled, owed(&world)), (vec![order(1), order(3)], vec![0, 1, 0]));
    world.decide(&[release(1)]);
    assert_eq!((world.fill_backorders(), world.stock(MUG)), (vec![order(2)], (2, 4, 0)));
}

#[test]
fn a_long_queue_is_filled_in_turns_and_past_its_gaps() {
    let mut world = World::with(&[0]);
    let ids: Vec<OrderId> =
        (0..1_300).map(|number| format!("SO-{number}").parse().unwrap()).collect();
    let each = |ids: &[OrderId], action: OrderAction| -> Vec<_> {
        ids.iter().map(|id| send(Action::Order(id.clone(), action.clone()))).collect()
    };
    world.decide(&[allow_backorders(MUG, 2_000)]);
    world.decide(&each(&ids, OrderAction::reserve(lines(&[(MUG, 1)]))));
    world.decide(&each(&ids[..600], OrderAction::release(false)));
    world.decide(&[adjust(MUG, Change::delta(650))]);
    let filled: Set<_> = world.fill_backorders().into_iter().collect();
    assert_eq!(filled, ids[600..1_250].iter().cloned().collect());
}
