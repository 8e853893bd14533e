//! Which units a shipment may take, and from which locations.

use proptest::{collection::vec, prop_assert};

use super::{properties::check_books, *};

/// `main` has 5 mugs, and order 1 has reserved both of those at `north`.
fn build_world(reserve_command: Command) -> World {
    let mut world = World::with(&[7]);
    world.decide(&[
        define("north", 1, true),
        transfer("main", "north", &[(MUG, 2)]),
        reserve_command,
    ]);
    world.now += 100;
    world
}

fn set_orders_role(command: Command) -> Command {
    Command { role: Some(Role::Orders), ..command }
}

fn get_on_hand(world: &World) -> [i64; 2] {
    ["main", "north"].map(|location| world.stocks[&MUG].on_hand_at(code(location)))
}

#[test]
fn order_ships_from_another_location_after_a_count_empties_its_own() {
    for shipment in [fulfil(1), ship(1, "a", &[(MUG, 2)]), says(OrdersEvent::Completed, 1)] {
        let mut world = build_world(reserve(1, &[(MUG, 2)]));
        world.decide(&[at("north", count(MUG, 0, None)), shipment]);
        assert_eq!((world.state(1), get_on_hand(&world)), (State::Fulfilled, [3, 0]));
        world.decide(&[at("north", count(MUG, 0, None))]);
        assert_eq!(world.stocks[&MUG].available(), 3);
    }
}

#[test]
fn only_the_units_that_a_location_lacks_are_reallocated() {
    let mut world = build_world(reserve(1, &[(MUG, 2)]));
    world.decide(&[at("north", count(MUG, 1, None)), ship(1, "a", &[(MUG, 1)])]);
    assert_eq!(get_on_hand(&world), [5, 0]);
    world.decide(&[fulfil(1)]);
    assert_eq!(get_on_hand(&world), [4, 0]);
}

#[test]
fn shipment_that_the_count_already_includes_is_not_reallocated() {
    let mut world = build_world(reserve(1, &[(MUG, 2)]));
    let late_fulfilment = OrderAction::Fulfil {
        lines: Lines::default(),
        happened_at: Some(second(1_050)),
        force: false,
    };
    let commands = [at("north", count(MUG, 0, None)), about(1, late_fulfilment)];
    assert_eq!(world.decide(&commands), ["adjusted", "fulfilled"]);
    assert_eq!(get_on_hand(&world), [5, 0]);
}

#[test]
fn order_that_names_an_empty_location_ships_only_with_force() {
    let mut world = build_world(at("north", reserve(1, &[(MUG, 2)])));
    world.decide(&[at("north", count(MUG, 0, None))]);
    assert_eq!(world.decide(&[fulfil(1), ship(1, "a", &[(MUG, 1)])]), ["not_on_hand"; 2]);
    assert_eq!((world.state(1), get_on_hand(&world)), (State::Held, [5, 0]));
    assert_eq!(world.decide(&[set_force(ship(1, "a", &[(MUG, 1)]))]), ["shipped"]);
    assert_eq!(world.decide(&[Command { is_historical: true, ..fulfil(1) }]), ["fulfilled"]);
    assert_eq!(get_on_hand(&world), [5, -2]);
}

#[test]
fn shipment_that_names_a_location_cannot_take_it_below_zero() {
    let mut world = build_world(reserve(1, &[(MUG, 4)]));
    let shipments = [3, 2].map(|quantity| at("north", ship(1, "a", &[(MUG, quantity)])));
    assert_eq!(world.decide(&shipments), ["not_on_hand", "shipped"]);
}

#[test]
fn only_a_forced_shipment_takes_units_that_others_have_reserved_elsewhere() {
    let mut world = build_world(reserve(1, &[(MUG, 2)]));
    world.decide(&[reserve(2, &[(MUG, 5)]), at("north", count(MUG, 0, None))]);
    assert_eq!(world.decide(&[fulfil(1), set_force(fulfil(1))]), ["not_on_hand", "fulfilled"]);
    assert_eq!(get_on_hand(&world), [3, 0]);
}

#[test]
fn backordered_units_do_not_ship_ahead_of_a_filled_backorder() {
    let mut world = World::with(&[0]);
    world.decide(&[allow_backorders(MUG, 9), reserve(1, &[(MUG, 2)]), reserve(2, &[(MUG, 2)])]);
    assert_eq!(world.decide(&[fulfil(1)]), ["not_on_hand"]);
    world.decide(&[adjust(MUG, Change::delta(2))]);
    assert_eq!(world.decide(&[fulfil(1), fulfil(2)]), ["waits", "waits"]);
    assert_eq!(world.fill_backorders(), [order(1)]);
    assert_eq!(world.decide(&[fulfil(2), fulfil(1)]), ["not_on_hand", "fulfilled"]);
    assert_eq!(
        world.decide(&[adjust(MUG, Change::delta(2)), fulfil(2)]),
        ["adjusted", "fulfilled"]
    );
}

#[test]
fn orders_role_restocks_only_what_its_shipments_deducted() {
    let mut world = World::with(&[5]);
    world.decide(&[count(MUG, 5, Some(500)), reserve(1, &[(MUG, 5)])]);
    world.decide(&[dated(400, ship(1, "a", &[(MUG, 4)])), ship(1, "b", &[(MUG, 1)])]);
    let returns = [("r", 2, true), ("s", 1, true), ("t", 1, true), ("u", 1, false)].map(
        |(id, quantity, restock)| set_orders_role(take_back(1, id, &[(MUG, quantity)], restock)),
    );
    assert_eq!(
        world.decide(&returns),
        ["restock_not_allowed", "returned", "restock_not_allowed", "returned"]
    );
    assert_eq!(world.stocks[&MUG].on_hand(), 5);
    assert_eq!(world.decide(&[take_back(1, "v", &[(MUG, 3)], true)]), ["returned"]);
}

#[test]
fn order_of_5000_lines_at_3_of_50_locations_is_fulfilled() {
    let products = (0..5_000).map(|number| ProductId(Uuid::from_u128(0x1_0000 + number)));
    let build_lines = |quantity| products.clone().map(|id| (id, quantity)).collect::<Vec<_>>();
    let mut world = World::in_stores(Stores::Memory, &[]);
    products.clone().for_each(|product| world.add(product, 3));
    world.decide(&Vec::from_iter((1..50).map(|number| define(&number.to_string(), number, true))));
    world.decide(&["1", "2"].map(|location| transfer("main", location, &build_lines(1))));
    assert_eq!(world.decide(&[reserve(1, &build_lines(3)), fulfil(1)]), ["reserved", "fulfilled"]);
    assert!(world.stocks.values().all(|stock| stock.on_hand() == 0));
}

#[test]
fn orders_role_never_raises_on_hand_or_ships_below_zero_whatever_its_dates() {
    const LOCATIONS: [&str; 3] = ["main", "north", "south"];
    let counts = vec((0..3_usize, 0..5_u32, 1_000..1_010_i64), 0..4);
    let steps = vec((0..5_u8, 0..3_u8, 1..5_i64, 0..6_usize, 995..1_015_i64), 0..30);
    for_all((counts, steps), |stores, (counts, steps)| {
        let mut world = World::in_stores(stores, &[9]);
        for location in &LOCATIONS[1..] {
            world.decide(&[define(location, 1, true), transfer("main", location, &[(MUG, 3)])]);
        }
        world.decide(&[reserve(0, &[(MUG, 4)]), at("south", reserve(1, &[(MUG, 2)]))]);
        world.now += 20;
        for (location, on_hand, time) in counts {
            world.decide(&[at(LOCATIONS[location], count(MUG, on_hand, Some(time)))]);
        }
        let initial_on_hand = world.stocks[&MUG].on_hand();
        for (index, (kind, number, quantity, location, time)) in (1..).zip(steps) {
            let (id, lines) = (index.to_string(), [(MUG, quantity)]);
            let command = match kind {
                0 => amend(number, index, &lines),
                1 | 2 => ship(number, &id, &lines),
                3 => take_back(number, &id, &lines, true),
                _ => fulfil(number),
            };
            let location = LOCATIONS.get(location);
            let command = location.map_or(command.clone(), |location| at(location, command));
            let has_choice = location.is_none()
                && world.stocks[&MUG].shortfall() == 0
                && world.ledger.get(&order(number)).is_some_and(|order| order.location.is_none());
            let outcomes = world.decide(&[set_orders_role(dated(time, command))]);

            let stock = &world.stocks[&MUG];
            prop_assert!(!has_choice || outcomes != ["not_on_hand"]);
            prop_assert!(stock.on_hand() <= initial_on_hand);
            prop_assert!(LOCATIONS.iter().all(|location| stock.on_hand_at(code(location)) >= 0));
            check_books(&world, &[9]);
        }
        Ok(())
    });
}

#[test]
fn orders_role_raises_nothing_through_a_count_that_is_entered_after_its_returns() {
    // A count at 800 lies between the date of the shipments and their report. One at 1,005 follows both.
    for (counted_at, counted_quantity) in [(800, 5), (1_005, 0)] {
        let mut world = World::with(&[5]);
        let order_count = if counted_quantity == 0 { 1 } else { 3 };
        for number in 0..order_count {
            world.decide(&[
                reserve(number, &[(MUG, 5)]),
                dated(700, ship(number, "a", &[(MUG, 5)])),
            ]);
            world.now += 10;
            world.decide(&[set_orders_role(take_back(number, "r", &[(MUG, 5)], true))]);
        }
        world.decide(&[count(MUG, counted_quantity, Some(counted_at))]);
        assert_eq!(world.stocks[&MUG].on_hand(), 5, "counted at {counted_at}");
    }
}

#[test]
fn orders_role_cannot_move_units_out_of_an_unsellable_or_empty_location() {
    for is_sellable in [false, true] {
        let mut world = World::with(&[5]);
        let shipment = set_force(at("other", ship(1, "a", &[(MUG, 5)])));
        world.decide(&[define("other", 1, is_sellable), reserve(1, &[(MUG, 5)]), shipment]);
        let build_return = || take_back(1, "r", &[(MUG, 5)], true);
        let returns = [at("main", build_return()), build_return()].map(set_orders_role);
        assert_eq!(world.decide(&returns), ["restock_not_allowed", "returned"]);
        assert_eq!([world.stocks[&MUG].available(), world.stocks[&MUG].on_hand()], [5, 5]);
    }
}

#[test]
fn short_order_can_be_moved_to_a_location_that_has_its_units() {
    let mut world = build_world(at("main", reserve(1, &[(MUG, 2)])));
    world.decide(&[at("main", count(MUG, 0, None))]);
    assert_eq!(world.decide(&[at("north", amend(1, 1, &[(MUG, 2)]))]), ["amended"]);
    assert_eq!(world.state(1), State::Held);
    assert_eq!(world.stocks[&MUG].held_at(code("north")), 2);
}
