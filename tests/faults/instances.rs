use crate::support::*;

#[tokio::test]
async fn a_kill_before_or_after_the_commit_has_one_effect_and_an_answer() -> Result<()> {
    let shop = shop().await?;
    let mut answers = shop.listen().await?;
    for (stall, committed) in [
        (Proxy::stall_before_next_commit as fn(&_) -> _, false),
        (Proxy::stall_after_next_commit, true),
    ] {
        let mug = shop.product(1).await?;
        let (mut victim, link) = behind_proxy(&shop, "mongo.url").await?;
        let trap = stall(&link);
        shop.send(&Message::reserve(id(), &[(mug, 1)])).await?;
        trap.sprung().await?;
        victim.kill();
        link.cut();

        let _heir = shop.start().await?;
        let answer = answers.next().await?;
        assert_eq!(
            (answer.name(), answer.is_replay(), shop.numbers(mug).await?),
            ("products_reserved", committed, (0, 1, 0))
        );
    }
    shop.check_all_is_well().await
}

#[tokio::test]
async fn a_kill_between_the_answer_and_the_ack_repeats_the_answer_under_its_id() -> Result<()> {
    let shop = shop().await?;
    let (mug, mut answers) = (shop.product(1).await?, shop.listen().await?);
    let (mut victim, link) = behind_proxy(&shop, "rabbitmq.url").await?;
    // The confirm and the ack are then a whole second behind the answer.
    link.add_latency(Duration::from_millis(500));
    shop.send(&Message::reserve(id(), &[(mug, 1)])).await?;
    let first = answers.next().await?;
    victim.kill();
    link.cut();

    let _heir = shop.start().await?;
    let second = answers.next().await?;
    assert_eq!((second.id(), &second.body, second.is_replay()), (first.id(), &first.body, true));
    shop.check_all_is_well().await
}

#[tokio::test]
async fn an_instance_that_thaws_does_not_answer_what_was_taken_from_it() -> Result<()> {
    let shop = shop().await?;
    let (mug, mut answers) = (shop.product(1).await?, shop.listen().await?);
    let database = Proxy::to(&shop.endpoints.mongo).await?;
    let hasty = format!("{}?heartbeat=1", shop.endpoints.rabbitmq);
    let frozen =
        shop.start_with(&[("mongo.url", database.url()), ("rabbitmq.url", &hasty)]).await?;
    let trap = database.stall_after_next_commit();
    shop.send(&Message::reserve(id(), &[(mug, 1)])).await?;
    trap.sprung().await?;
    frozen.freeze();
    database.heal();

    let _other = shop.start().await?;
    assert_eq!(answers.next().await?.name(), "products_reserved");
    frozen.thaw();
    eventually("it is back", async || Ok(shop.consumers().await? == 2)).await?;
    assert!(answers.next_within(SILENCE).await.is_none());
    shop.check_all_is_well().await
}

#[tokio::test]
async fn rolling_restarts_under_load_repeat_no_event() -> Result<()> {
    let shop = shop().await?;
    let mut instances = shop.start_many(2, &[]).await?;
    let (mug, mut answers) = (shop.product(100_000).await?, shop.listen().await?);
    for round in 0..6 {
        let (orders, instance) = (orders_for(mug, 1_000), &mut instances[round % 2]);
        let stopping = async {
            tokio::time::sleep(Duration::from_millis(20 * round as u64)).await;
            instance.terminate().await
        };
        assert!(tokio::try_join!(shop.send_all(&orders), stopping)?.1.success());
        instances[round % 2] = shop.start().await?;
    }
    assert!(answers.take(6_000).await?.iter().all(|answer| !answer.is_replay()));
    assert!(answers.next_within(SILENCE).await.is_none());
    shop.check_all_is_well().await
}

#[tokio::test]
async fn after_sigterm_it_is_not_ready_but_works_on_for_its_delay() -> Result<()> {
    let (shop, mut instance) = running_with(&[("shutdown.delay", "1h")]).await?;
    let mug = shop.product(1).await?;
    instance.ask_to_stop();
    let status = async |url| anyhow::Ok(http_get(url).await?.status());
    eventually("it is not ready", async || Ok(status(instance.admin_url("/ready")?).await? == 503))
        .await?;
    assert_eq!(shop.outcome(&Message::reserve(id(), &[(mug, 1)])).await?, "products_reserved");
    assert_eq!(status(instance.admin_url("/health")?).await?, 200);
    let read = http_get(instance.http_url(&format!("/products/{mug}")).await?).await?;
    assert_eq!(read.error_for_status()?.headers()["connection"], "close");
    assert!(instance.interrupt().await?.success(), "Ctrl-C cuts the delay short");

    let mut instance = shop.start_with(&[("shutdown.delay", "200ms")]).await?;
    let asked = std::time::Instant::now();
    assert!(instance.terminate().await?.success());
    assert!(asked.elapsed() >= Duration::from_millis(200));
    Ok(())
}

#[tokio::test]
async fn ctrl_c_skips_the_delay() -> Result<()> {
    let (_shop, mut instance) = running_with(&[("shutdown.delay", "1h")]).await?;
    assert!(instance.interrupt().await?.success());
    Ok(())
}

#[tokio::test]
async fn instances_can_all_start_at_once_on_an_empty_database_before_the_servers_are_up()
-> Result<()> {
    let shop = Shop::unmigrated(&Endpoints::shared()?, PROGRAM).await?;
    let links =
        [Proxy::to(&shop.endpoints.mongo).await?, Proxy::to(&shop.endpoints.rabbitmq).await?];
    links.iter().for_each(Proxy::refuse);
    let settings = [("mongo.url", links[0].url()), ("rabbitmq.url", links[1].url())];
    let mut instances = (0..5).map(|_| shop.spawn(&settings)).collect::<Result<Vec<_>>>()?;
    for instance in &instances {
        eventually("it waits", async || Ok(instance.logs().contains("not ready"))).await?;
    }
    assert!(instances.pop().context("one")?.terminate().await?.success());
    links.iter().for_each(Proxy::heal);
    for instance in &mut instances {
        instance.ready().await?;
    }
    assert_eq!(
        shop.outcome(&Message::reserve(id(), &[(shop.product(1).await?, 1)])).await?,
        "products_reserved"
    );
    Ok(())
}
