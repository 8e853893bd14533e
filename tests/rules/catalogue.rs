use super::*;

fn details(name: &str, price: i64) -> Box<Details> {
    Box::new(Details {
        name: name.into(),
        description: " Large ".into(),
        vendor: "ACME".into(),
        price: price.into(),
    })
}

fn create(product: ProductId, name: &str, quantity: u32) -> Command {
    send(Action::Product(
        product,
        ProductAction::Create {
            details: details(name, 5),
            quantity,
            location: LocationCode::MAIN,
            settings: Box::default(),
        },
    ))
}

/// As DShop sends it.
fn update(price: i64, stated: Option<u32>) -> Command {
    update_with(price, QuantityUpdate { stated, omits_zero: true, ..QuantityUpdate::default() })
}

fn update_with(price: i64, quantity: QuantityUpdate) -> Command {
    send(Action::Product(MUG, ProductAction::Update { details: details("Mug", price), quantity }))
}

fn delete(product: ProductId) -> Command {
    send(Action::Product(product, ProductAction::Delete))
}

fn world_with_a_mug() -> World {
    let mut world = World::with(&[]);
    world.decide(&[dated(1, create(MUG, " Mug ", 10))]);
    world
}

#[test]
fn names_are_stored_as_dotnet_lowers_them() {
    assert_eq!(
        world_with_a_mug().details[&MUG],
        Details { description: "Large".into(), vendor: "acme".into(), ..*details("mug", 5) }
    );
    assert_eq!(Details::normalise(" ΟΔΟΣ İ Ż "), "οδοσ İ ż");
}

#[test]
fn a_name_is_taken_until_its_product_is_deleted_but_an_id_is_taken_for_good() {
    let commands = [
        create(PEN, "MUG", 1),
        delete(MUG),
        delete(MUG),
        create(PEN, "MUG", 1),
        create(product(2), "mug", 1),
        create(MUG, "cup", 1),
    ];
    let expected = [
        "product_already_exists",
        "deleted",
        "deleted again",
        "created",
        "product_already_exists",
        "product_deleted",
    ];
    assert_eq!(world_with_a_mug().decide(&commands), expected);
    let mut world = world_with_a_mug();
    assert_eq!(commands.map(|command| world.decide(&[command]).concat()), expected);
}

#[test]
fn a_repeated_create_is_answered_with_what_is_true_now() {
    let mut world = world_with_a_mug();
    world.decide(&[update(7, None), reserve(1, &[(MUG, 3)])]);
    let outcomes = world.plan(&[create(MUG, "mug", 10), create(MUG, "mug", 11)]);
    let now = Answer::Created {
        details: Box::new(world.details[&MUG].clone()),
        quantity: 7,
        settings: Box::default(),
    };
    assert_eq!((answer(&outcomes[0]), outcomes[0].is_replay()), (&now, true));
    assert_eq!(word(&outcomes[1]), "product_already_exists");
}

#[test]
fn an_update_sets_what_is_available_and_pays_a_shortfall_first() {
    let mut world = world_with_a_mug();
    world.decide(&[says(OrdersEvent::Approved, 1), reserve(1, &[(MUG, 12)]), update(5, Some(16))]);
    assert_eq!(world.stock(MUG), (14, 12, 0));
    assert_eq!(world.decide(&[update(5, Some(MAX_UNITS as u32))]), ["invalid_product_quantity"]);
}

#[test]
fn an_update_without_a_quantity_empties_the_shelf_only_if_it_changes_nothing_else() {
    let mut world = world_with_a_mug();
    assert_eq!(world.decide(&[update(6, None), update(6, None)]), ["updated", "updated again"]);
    assert_eq!(
        world.decide(&[dated(10, update(7, None)), dated(10, update(7, None))]),
        ["updated", "updated again"]
    );
    assert_eq!(world.stock(MUG).0, 10);
    assert_eq!(world.decide(&[dated(70, update(7, None))]), ["updated again"], "a second click");
    world.decide(&[dated(71, update_with(7, QuantityUpdate::default()))]);
    assert_eq!(world.stock(MUG).0, 10, "only DShop means zero");
    world.decide(&[dated(72, update(7, None))]);
    assert_eq!(world.stock(MUG).0, 0);
}

#[test]
fn an_update_can_be_told_to_leave_stock_alone() {
    let mut world = world_with_a_mug();
    let keeping = QuantityUpdate { stated: Some(1), keep: Some(true), ..QuantityUpdate::default() };
    world.decide(&[update_with(6, keeping)]);
    world.rules.update_sets_quantity = false;
    world.decide(&[update(7, Some(2))]);
    assert_eq!((world.stock(MUG).0, world.details[&MUG].price), (10, 7.into()));
}

#[test]
fn neither_an_older_nor_a_redelivered_update_undoes_a_sale() {
    let mut world = world_with_a_mug();
    let (dated_update, undated) = (dated(20, update(5, Some(8))), update(5, Some(9)));
    world.decide(&[dated_update.clone(), undated.clone(), reserve(1, &[(MUG, 3)])]);
    assert_eq!(
        world.decide(&[dated(19, update(5, Some(50))), dated_update, undated]),
        ["stale_update", "updated again", "updated again"]
    );
    assert_eq!(world.stock(MUG), (6, 3, 0));
}

#[test]
fn nothing_announces_or_brings_back_a_deleted_product() {
    let mut world = world_with_a_mug();
    let earlier = update(6, None);
    world.decide(&[earlier.clone(), reserve(1, &[(MUG, 3)]), delete(MUG)]);
    assert_eq!(
        world.decide(&[release(1), earlier, delete(PEN)]),
        ["released", "product_not_found", "product_not_found"]
    );
    assert!(world.stocks.is_empty());
}

#[test]
fn a_form_that_was_opened_before_a_sale_does_not_bring_it_back() {
    let ten = QuantityUpdate { stated: Some(10), ..QuantityUpdate::default() };
    for (price, quantity, hours_later, outcome, available) in [
        (6, ten, 23, "quantity_changed", 3),
        (6, ten, 25, "updated", 10),
        (5, ten, 0, "quantity_changed", 3),
        (5, ten, 23, "quantity_changed", 3),
        (5, ten, 25, "updated", 10),
        (5, QuantityUpdate { stated: Some(4), ..ten }, 0, "quantity_changed", 3),
        (5, QuantityUpdate { stated: Some(2), ..ten }, 0, "updated", 2),
        (5, QuantityUpdate { stated: Some(11), ..ten }, 0, "updated", 11),
        (6, QuantityUpdate { stated: Some(11), ..ten }, 0, "quantity_changed", 3),
        (6, QuantityUpdate { stated: Some(3), ..ten }, 0, "updated", 3),
        (6, QuantityUpdate { keep: Some(false), ..ten }, 0, "updated", 10),
        (6, QuantityUpdate { expected: Some(3), ..ten }, 0, "updated", 10),
        (5, QuantityUpdate { expected: Some(10), ..ten }, 25, "quantity_changed", 3),
        (6, QuantityUpdate { expected: Some(9), keep: Some(true), ..ten }, 0, "updated", 3),
    ] {
        let mut world = world_with_a_mug();
        world.decide(&[reserve(1, &[(MUG, 7)])]);
        world.now += hours_later * 3_600;
        assert_eq!(world.decide(&[update_with(price, quantity)]), [outcome], "{quantity:?}");
        let price = if outcome == "updated" { price } else { 5 };
        assert_eq!((world.stock(MUG).0, world.details[&MUG].price), (available, price.into()));
    }
}

#[test]
fn price_and_quantity_change_together_until_stock_moves_and_a_second_click_undoes_no_sale() {
    let mut world = world_with_a_mug();
    world.decide(&[update(6, Some(20)), reserve(1, &[(MUG, 7)]), update(6, Some(20))]);
    assert_eq!(world.stock(MUG).0, 13);
    world.decide(&[update(6, Some(30)), update(7, Some(40))]);
    assert_eq!(world.stock(MUG).0, 40);
}

#[test]
fn an_update_from_before_the_last_count_changes_all_but_the_stock() {
    let mut world = world_with_a_mug();
    world.decide(&[count(MUG, 4, Some(50)), dated(49, update(6, Some(20)))]);
    assert_eq!((world.stock(MUG).0, world.details[&MUG].price), (4, 6.into()));
}

#[test]
fn an_adjustment_announces_the_product_if_it_changes_what_is_available() {
    let mut world = world_with_a_mug();
    let delivery = adjust(MUG, Change::delta(2));
    let short = count(MUG, 0, None);
    let commands =
        [delivery.clone(), count(MUG, 12, None), delivery, reserve(1, &[(MUG, 12)]), short];
    let announces = |outcome: &Outcome| !answer(outcome).updates().is_empty();
    let announced: Vec<_> = world.plan(&commands).iter().map(announces).collect();
    assert_eq!(announced, [true, false, true, false, false]);
}

#[test]
fn saving_the_quantity_as_it_is_does_not_let_an_older_form_bring_a_sale_back() {
    let mut world = world_with_a_mug();
    let commands = [reserve(1, &[(MUG, 7)]), update(5, Some(3)), update(6, Some(10))];
    assert_eq!(world.decide(&commands), ["reserved", "updated", "quantity_changed"]);
}

#[test]
fn the_journal_of_a_deleted_product_adds_up_to_nothing_whatever_it_held() {
    let mut world = world_with_a_mug();
    world.decide(&[reserve(1, &[(MUG, 3)]), reserve(2, &[(MUG, 2)]), delete(MUG)]);
    world.decide(&[fulfil(1), release(2)]);
    assert_eq!(world.journal(MUG).iter().map(JournalEntry::change).collect::<Vec<_>>(), [10, -10]);
}

#[test]
fn form_that_read_zero_does_not_undo_a_delivery() {
    let mut world = world_with_a_mug();
    world.decide(&[reserve(1, &[(MUG, 10)]), adjust(MUG, Change::delta(24))]);
    assert_eq!(world.decide(&[update(5, None), update(6, None)]), ["quantity_changed"; 2]);
    assert_eq!(world.stocks[&MUG].available(), 24);
}

#[test]
fn every_quantity_of_the_last_24_hours_is_rejected_and_none_beyond_those_of_48() {
    let movements = proptest::collection::vec((0..30_i64, -9..10_i32), 1..12);
    for_all((movements, 0..30_i64, 0..160_u32), |stores, (movements, last_pause, stated)| {
        let mut world = World::in_stores(stores, &[]);
        world.decide(&[create(MUG, "Mug", 100)]);
        // Each past quantity, with the time until which it was available.
        let mut history = Vec::new();
        for (hours, delta) in movements {
            world.now += hours * 3_600;
            history.push((world.stocks[&MUG].available(), world.now));
            world.decide(&[adjust(MUG, Change::delta(delta))]);
        }
        world.now += last_pause * 3_600;
        let (available, stated) = (world.stocks[&MUG].available(), 80 + stated / 4);
        let was_within_range = |hours: i64| {
            let recent = history.iter().filter(|(_, until)| world.now - until < hours * 3_600);
            let quantities = recent.map(|(quantity, _)| *quantity).chain([available]);
            let stated = i64::from(stated);
            quantities.clone().min() <= Some(stated) && Some(stated) <= quantities.max()
        };
        let (must_reject, may_reject) =
            (was_within_range(24) && available != i64::from(stated), was_within_range(48));
        let is_rejected = world.decide(&[update(5, Some(stated))]) == ["quantity_changed"];
        proptest::prop_assert!((must_reject..=may_reject).contains(&is_rejected));
        Ok(())
    });
}

#[test]
fn count_dated_before_the_opening_stock_is_stale() {
    let mut world = World::with(&[]);
    world.decide(&[dated(500, create(MUG, "Mug", 10)), dated(500, create(PEN, "Pen", 0))]);
    let counts = [count(MUG, 4, Some(499)), count(MUG, 4, Some(500)), count(PEN, 4, Some(499))];
    assert_eq!(world.decide(&counts), ["stale_count", "adjusted", "adjusted"]);
}

#[test]
fn departure_dated_before_the_opening_stock_is_entered_at_the_opening() {
    let mut world = World::with(&[]);
    world.decide(&[dated(500, create(MUG, "Mug", 10)), dated(400, adjust(MUG, Change::delta(-1)))]);
    assert_eq!(
        Vec::from_iter(world.journal(MUG).iter().map(|entry| entry.happened)),
        [second(500); 2]
    );
}
