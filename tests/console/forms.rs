use futures_util::future::try_join_all;
use reqwest::RequestBuilder;
use xtask::Visitor;

use crate::support::*;

async fn sent(request: RequestBuilder) -> Result<(u16, String)> {
    let response = request.timeout(xtask::PATIENCE).send().await?;
    Ok((response.status().as_u16(), response.text().await?))
}

async fn with_role(shop: &Shop, instance: &Instance, role: &str) -> Result<Visitor> {
    Visitor::sign_in(instance, &token(shop, role, role).await?).await
}

/// As a double click sends it.
async fn post_twice(visitor: &Visitor, path: &str, fields: &str) -> Result<Vec<u16>> {
    let both = try_join_all([(); 2].map(|()| sent(visitor.form(path, fields)))).await?;
    Ok(both.into_iter().map(|(status, _)| status).collect())
}

#[tokio::test]
async fn a_form_that_is_sent_twice_is_applied_once() -> Result<()> {
    let (shop, instance, [mug]) = shop_with([("mug", 50)]).await?;
    for line in ["location add north", "reserve SO-1 mug=6"] {
        shop.cli(line).await?.success()?;
    }
    let admin = with_role(&shop, &instance, "admin").await?;
    let order = "/console/order?id=SO-1";
    for (path, fields, numbers) in [
        (
            "/console/scan?task=receive",
            "location=main&code=mug&units=5&code=MUG&units=1".into(),
            (50, 6, 0),
        ),
        (
            "/console/scan?task=write-off",
            "location=main&why=lost&code=mug&units=3".into(),
            (47, 6, 0),
        ),
        (
            "/console/scan?task=transfer",
            "location=main&to=north&code=mug&units=20".into(),
            (47, 6, 0),
        ),
        ("/console/scan?task=count", "location=north&code=mug&units=18".into(), (45, 6, 0)),
        (order, format!("command=ship_products&product={mug}&units=2"), (45, 4, 0)),
        (order, format!("command=return_products&restock=on&product={mug}&units=1"), (46, 4, 0)),
    ] {
        let fields = format!("key={}&{fields}", id());
        assert_eq!(post_twice(&admin, path, &fields).await?, [200, 200], "{fields}");
        let (status, page) = sent(admin.form(path, &fields.replace("units=", "units=1"))).await?;
        assert!(status == 409 && page.contains("sent before"), "{fields}: {page}");
        assert_eq!(shop.numbers(mug).await?, numbers, "{fields}");
    }
    let nothing = format!("key={}&command=ship_products&product={mug}&units=0", id());
    let (status, page) = sent(admin.form(order, &nothing)).await?;
    assert!(status == 409 && page.contains("Record the shipment"), "{page}");
    assert_eq!(post_twice(&admin, order, "command=release_products").await?, [200, 200]);
    assert_eq!(shop.cli_json("product history mug").await?[0]["who"], "admin");

    let fields = [("sort", "delivery"), ("reference", "Acme 1"), ("location", "north")];
    let (path, confirm) = admin.check_file(&fields, "name,qty\nmug,7\n").await?;
    assert_eq!(post_twice(&admin, &path, &confirm).await?, [200, 200]);
    admin.wait_for(&path, "Done: 1 applied").await?;
    assert_eq!(shop.numbers(mug).await?, (57, 0, 0));
    assert_eq!(shop.depth(".dead-letters").await?, 0);
    Ok(())
}

#[tokio::test]
async fn a_file_is_applied_only_with_the_options_that_were_checked() -> Result<()> {
    let (shop, instance, [mug]) = shop_with([("mug", 5)]).await?;
    let keeper = with_role(&shop, &instance, "warehouse").await?;
    let fields = [("sort", "delivery"), ("reference", "first")];
    let (path, confirm) = keeper.check_file(&fields, "name,count\nmug,7\n").await?;
    assert!(keeper.read(&path).await?.contains("a count and no delivery"));
    // The second comes from a page that the first has outdated.
    for form in [confirm.replace("first", "second"), confirm] {
        let response = keeper.form(&path, &form).send().await?;
        let shown = format!("/console/upload?{}", response.url().query().unwrap_or_default());
        let page = keeper.wait_for(&shown, "It was not applied").await?;
        assert!(page.contains("value=\"second\""), "{page}");
    }
    assert_eq!(shop.available(mug).await?, 5);
    Ok(())
}

#[tokio::test]
async fn confirm_applies_no_change_that_the_preview_did_not_show() -> Result<()> {
    let (shop, instance, _) = shop_with([("mug", 5), ("pen", 5)]).await?;
    let (keeper, scratch) =
        (with_role(&shop, &instance, "warehouse").await?, xtask::Scratch::new()?);
    let import_prices = async |rows: &str| {
        let path = crate::spreadsheets::file(&scratch, format!("name,price\n{rows}"))?;
        shop.cli(&format!("product import {path}")).await?.success()
    };
    let get_prices = async || anyhow::Ok(column(&shop.cli_json("product list").await?, "price"));
    import_prices("mug,3\npen,4").await?;
    let (path, confirm) =
        keeper.check_file(&[("sort", "catalogue")], "name,price\nmug,5\npen,4").await?;
    import_prices("pen,9").await?;

    keeper.form(&path, &confirm).send().await?.error_for_status()?;
    let page = keeper.wait_for(&path, "products have changed since the preview").await?;
    assert!(page.contains("price 9 → 4"), "{page}");
    assert_eq!(get_prices().await?, json!([3, 9]));

    let confirm = format!("do=apply&key={}", xtask::get_field_value("key", &page)?);
    keeper.form(&path, &confirm).send().await?.error_for_status()?;
    keeper.wait_for(&path, "Done: 0 created, 2 updated").await?;
    assert_eq!(get_prices().await?, json!([5, 4]));
    Ok(())
}

#[tokio::test]
async fn a_list_with_one_bad_row_books_nothing() -> Result<()> {
    let (shop, instance, [mug, _]) = shop_with([("mug", 5), ("pen", 5)]).await?;
    let keeper = with_role(&shop, &instance, "warehouse").await?;
    for (row, said) in [
        ("code=pen&units=6", "“pen”"),
        ("code=pen&units=4006381333931", "whole number"),
        ("code=pen&units=", "whole number"),
        ("code=ink&units=1", "No product has"),
        ("code=&units=1", "Give a barcode"),
    ] {
        let fields = format!("key={}&code=mug&units=1&{row}", id());
        let (status, page) = sent(keeper.form("/console/scan?task=write-off", &fields)).await?;
        assert!(status == 409 && page.contains(said), "{page}");
    }
    assert_eq!(shop.available(mug).await?, 5);

    let (path, first) = ("/console/scan?task=write-off", format!("key={}&code=mug&units=1", id()));
    sent(keeper.form(path, &first)).await?;
    let (_, page) = sent(keeper.form(path, &format!("{first}&code=pen&units=6"))).await?;
    assert!(page.contains("unmarked rows were booked before"), "{page}");
    Ok(())
}

#[tokio::test]
async fn only_our_own_pages_and_the_right_role_can_change_anything() -> Result<()> {
    let (shop, instance, [mug]) = shop_with([("mug", 5)]).await?;
    shop.cli("reserve SO-1 mug=1").await?.success()?;
    let (keeper, viewer) = (
        with_role(&shop, &instance, "warehouse").await?,
        with_role(&shop, &instance, "viewer").await?,
    );
    let (scan, fields) = ("/console/scan", format!("key={}&code=mug&units=1", id()));
    let (order, release) = ("/console/order?id=SO-1", "command=release_products");
    let by_password = HTTP
        .post(instance.admin_url(scan)?)
        .basic_auth("", Some(token(&shop, "boss", "admin").await?));
    for (request, expected) in [
        (keeper.form(scan, &fields).header("origin", "http://127.0.0.1:1"), 403),
        (keeper.form(scan, &fields).header("origin", "null"), 403),
        (keeper.form(scan, &fields).header("sec-fetch-site", "same-site"), 403),
        (keeper.request(scan, fields.clone()), 403),
        (keeper.form(order, release), 403),
        (keeper.form("/console/dead-letters", "do=discard&id=a"), 403),
        (keeper.request("/commands/adjust_stock", "{}".into()), 401),
        (viewer.form(scan, &fields), 403),
        (viewer.upload(&[("sort", "catalogue")], ""), 403),
        (by_password.body(fields.clone()), 401),
        (HTTP.post(instance.admin_url(scan)?).body(fields.clone()), 401),
        (HTTP.get(instance.admin_url(order)?), 401),
        (keeper.form(scan, &format!("{fields}&locaton=north")), 400),
    ] {
        let described = format!("{request:?}");
        assert_eq!(sent(request).await?.0, expected, "{described}");
    }
    assert_eq!(shop.numbers(mug).await?, (4, 1, 0));
    for path in ["/", "/console/product?id=mug", order, "/console/dead-letters"] {
        let page = viewer.read(path).await?;
        assert!(
            page.contains("Sign out")
                && !page.contains("\"seal\"")
                && !page.contains("/console/scan"),
            "{page}"
        );
    }

    let elsewhere = format!("next=//127.0.0.1:1/&token={}", token(&shop, "guest", "viewer").await?);
    assert_eq!(
        keeper.request("/console/sign-in", elsewhere).send().await?.url().as_str(),
        instance.admin_url("/")?
    );
    shop.cli("token revoke warehouse").await?.success()?;
    keeper.wait_for(scan, "Your token").await.map(drop)
}

#[tokio::test]
async fn a_file_past_the_limit_is_refused_before_it_is_sent() -> Result<()> {
    use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
    let (shop, instance) = running().await?;
    let keeper = with_role(&shop, &instance, "warehouse").await?;
    let mut socket =
        tokio::net::TcpStream::connect(instance.admin_url("")?.trim_start_matches("http://"))
            .await?;
    let head = format!(
        "POST /console/uploads HTTP/1.1\r\nhost: localhost\r\ncookie: {}\r\ncontent-length: 20000000\r\n\r\n",
        keeper.cookie
    );
    socket.write_all(head.as_bytes()).await?;
    assert_eq!(
        BufReader::new(socket).lines().next_line().await?.as_deref(),
        Some("HTTP/1.1 413 Payload Too Large")
    );

    let file = format!("name,description,vendor,price\nmug,{},acme,x\n", "a".repeat(900_000));
    assert_eq!(sent(keeper.upload(&[("sort", "catalogue")], &file)).await?.0, 200);
    Ok(())
}

#[tokio::test]
async fn pages_say_what_is_unknown_deleted_or_changed_by_others() -> Result<()> {
    let shop = shop().await?;
    let (instance, link) = behind_proxy(&shop, "rabbitmq.url").await?;
    let (mug, pen) = (Product::named("mug", 5), Product::named("pen", 5));
    shop.seed(&[mug.clone(), pen.clone()]).await?;
    shop.cli("reserve SO-1 mug=1 pen=1").await?.success()?;
    shop.ask(&delete(pen.id)).await?;
    shop.tamper(mug.id, doc! { "$inc": { "quantity": 3 } }).await?;
    let viewer = with_role(&shop, &instance, "viewer").await?;
    for (path, text) in [
        ("/console/product?id=mug".into(), "Another program changed its quantity"),
        ("/console/order?id=SO-1".into(), "pen (deleted)"),
        (format!("/console/product?id={}", pen.id), "<h1>pen</h1>"),
    ] {
        assert!(viewer.read(&path).await?.contains(text), "{path}");
    }
    let download = HTTP.get(instance.admin_url("/stock/movements?from=2020-01-05&to=2020-01-01")?);
    let (status, page) =
        sent(download.header("cookie", &viewer.cookie).header("accept", "text/html")).await?;
    assert!(status == 400 && page.contains("Go back") && page.contains("Sign out"), "{page}");
    link.refuse();
    viewer.wait_for("/", ">unknown</b>").await.map(drop)
}
