use super::*;

const SKUS: [&str; 3] = ["mug-1", "PEN-1", "nothing"];

fn world() -> World {
    let mut world = World::with(&[9, 9]);
    world.decide(&[give_sku(MUG, "MUG-1"), give_sku(PEN, "pen-1")]);
    world
}

#[test]
fn no_two_products_share_a_sku_or_a_barcode_in_any_spelling() {
    let barcode = |product, text: &str| {
        configure(
            product,
            SettingsChange {
                barcodes: Some(vec![text.parse().unwrap()]),
                ..SettingsChange::default()
            },
        )
    };
    let delete = send(Action::Product(MUG, ProductAction::Delete));
    let mut world = world();
    assert_eq!(
        world.decide(&[
            give_sku(MUG, "Straße"),
            give_sku(PEN, "STRASSE"),
            give_sku(PEN, "mug-1"),
            barcode(MUG, "036000291452"),
            barcode(PEN, "0036000291452"),
            delete,
            barcode(PEN, "36000291452"),
        ]),
        [
            "configured",
            "sku_in_use",
            "configured",
            "configured",
            "barcode_in_use",
            "deleted",
            "configured"
        ]
    );
    assert_eq!(world.records[&PEN].settings.sku, "mug-1".parse().ok());
}

#[test]
fn a_repeat_is_a_repeat_under_either_name_and_after_the_skus_have_changed_places() {
    let all = |mug: ProductId| {
        let id = "delivery 7".parse().unwrap();
        let adjustment = Adjustment {
            id,
            location: None,
            change: Change::delta(1),
            expected_quantity: None,
            reason: None,
        };
        [
            reserve(1, &[(mug, 2)]),
            amend(1, 1, &[(mug, 3)]),
            ship(1, "a", &[(mug, 2)]),
            take_back(1, "r", &[(mug, 1)], true),
            send(Action::Product(mug, ProductAction::Adjust(Box::new(adjustment)))),
        ]
        .map(|command| with_skus(&SKUS, command))
    };
    let (mut world, first) = (world(), all(sku("mug-1")));
    world.decide(&first);
    let same_ids = |commands: [Command; 5]| -> Vec<_> {
        commands
            .iter()
            .zip(&first)
            .map(|(new, old)| Command { inbox_key: old.inbox_key, ..new.clone() })
            .collect()
    };
    let swap = [give_sku(MUG, ""), give_sku(PEN, "mug-1"), give_sku(MUG, "pen-1")];
    for change in [&[][..], &swap] {
        world.decide(change);
        for repeats in
            [all(MUG).into(), same_ids(all(MUG)), all(sku("MUG-1")).into(), first.to_vec()]
        {
            assert_eq!(
                world.decide(&repeats),
                [
                    "reserved again",
                    "amended again",
                    "shipped again",
                    "returned again",
                    "adjusted again"
                ]
            );
        }
    }
    assert_eq!([world.stock(MUG), world.stock(PEN)], [(8, 1, 0), (9, 0, 0)]);
}

#[test]
fn an_answer_names_products_as_its_command_did_or_else_as_the_order_did() {
    let mut world = world();
    let outcomes = world.plan(&[
        with_skus(&SKUS, reserve(1, &[(sku("mug-1"), 2), (sku("pen-1"), 2)])),
        ship(1, "a", &[(MUG, 1)]),
    ]);
    let Outcome::Answered { skus, .. } = &outcomes[1] else { panic!() };
    assert_eq!(
        [MUG, PEN].map(|product| skus.name(product).to_string()),
        [MUG.to_string(), "PEN-1".into()]
    );
}

#[test]
fn an_unknown_sku_is_refused_for_good_but_a_new_revision_looks_again() {
    let mut world = world();
    let first = || with_skus(&SKUS, reserve(1, &[(sku("nothing"), 2)]));
    assert_eq!(
        world.plan(&[first()])[0].refusal().unwrap().reason,
        "Product nothing was not found."
    );
    world.decide(&[give_sku(PEN, "Nothing")]);
    let again = with_skus(&SKUS, amend(1, 1, &[(sku("nothing"), 2)]));
    assert_eq!(
        world.decide(&[first(), again, first()]),
        ["product_not_found again", "amended", "reserved again"]
    );
    assert_eq!(world.stock(PEN), (7, 2, 0));
}

#[test]
fn a_redelivery_goes_to_the_product_that_its_sku_meant_the_first_time() {
    let mut world = world();
    let rename = with_skus(&SKUS, give_sku(sku("mug-1"), "CUP-1"));
    let delete = with_skus(&SKUS, send(Action::Product(sku("pen-1"), ProductAction::Delete)));
    world.decide(&[rename.clone(), delete.clone()]);
    world.decide(&[give_sku(MUG, "pen-1")]);
    assert_eq!(world.decide(&[rename, delete]), ["configured again", "deleted again"]);
    assert!(world.stocks.contains_key(&MUG));
}

#[test]
fn sku_keeps_its_first_meaning_after_an_amendment_by_id_or_by_a_new_sku() {
    for name in [MUG, sku("nothing")] {
        let mut world = world();
        world.decide(&[
            with_skus(&SKUS, reserve(1, &[(sku("mug-1"), 2)])),
            give_sku(MUG, "nothing"),
            give_sku(PEN, "mug-1"),
            with_skus(&SKUS, amend(1, 1, &[(name, 3)])),
        ]);
        let shipment = with_skus(&SKUS, ship(1, "a", &[(sku("mug-1"), 1)]));
        assert_eq!(world.decide(&[shipment]), ["shipped"]);
        assert_eq!([world.stocks[&MUG].on_hand(), world.stocks[&PEN].on_hand()], [8, 9]);
    }
}

#[test]
fn sku_that_contains_another_placeholder_id_is_not_expanded() {
    let mut skus = Skus::default();
    let mut name = String::from("seed");
    let mut product = MUG;
    for _ in 0..40 {
        name = format!("{0} {0} {0}", skus.read(&name).unwrap());
        product = skus.read(&name).unwrap();
    }
    let mut sentence = format!("Żadnego {product}, {MUG}.");
    skus.respell(&mut sentence);
    assert_eq!(sentence, format!("Żadnego {name}, {MUG}."));
}
