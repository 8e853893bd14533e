use xtask::{Browser, Scratch};

use crate::support::*;

/// It would end an attribute or an element, and it is too long for a phone's line.
const HOSTILE: &str = "\"'><img src=x><script>taken=1</script>wwwwwwwwwwwwwwwwwwwwwwww";

async fn sign_in(browser: &Browser, instance: &Instance, path: &str, token: &str) -> Result<()> {
    browser.client.goto(&instance.admin_url(path)?).await?;
    browser.type_into("[name=token]", &format!("{token}\n")).await?;
    browser.shows("Sign out").await
}

/// Also checks that no text has become markup, or is wider than the window.
async fn sees(browser: &Browser, text: &str) -> Result<()> {
    browser.shows(text).await?;
    let harm = "[document.images.length, document.querySelectorAll('script:not([src])').length, \
                document.documentElement.scrollWidth > innerWidth]";
    assert_eq!(browser.evaluate(harm).await?, json!([0, 0, false]), "beside {text}");
    Ok(())
}

#[tokio::test]
async fn a_days_work_with_hostile_text_in_every_field() -> Result<()> {
    let (shop, instance) = running_with(&[("admin.token", "sesame")]).await?;
    let (browser, files) = (Browser::start().await?, Scratch::new()?);
    let visit = async |path: &str, text: &str| {
        browser.client.goto(&instance.admin_url(path)?).await?;
        sees(&browser, text).await
    };
    sign_in(
        &browser,
        &instance,
        "/console/uploads?sort=catalogue",
        &token(&shop, HOSTILE, "admin").await?,
    )
    .await?;

    let (file, cell) = (files.path().join("<img src=x>.csv"), HOSTILE.replace('"', "\"\""));
    std::fs::write(
        &file,
        format!("<img src=y>;Nr;Preis;Menge\n\"lamp {cell}\";LAMP;5;9\nmug;MUG;dear;4\n"),
    )?;
    let upload = async || {
        browser.type_into("[type=file]", &file.display().to_string()).await?;
        browser.press("Check the file").await?;
        sees(&browser, "no header row was found").await?;
        for choice in ["name=<img src=y>", "sku=Nr", "price=Preis", "quantity=Menge"] {
            browser.choose(choice).await?;
        }
        for label in ["Default description", "Default vendor"] {
            let path = format!("//label[contains(., '{label}')]/input");
            browser.client.find(xtask::Locator::XPath(&path)).await?.send_keys(HOSTILE).await?;
        }
        browser.press("Check again").await
    };
    upload().await?;
    sees(&browser, "`dear`").await?;
    std::fs::write(&file, std::fs::read_to_string(&file)?.replace("dear", "2"))?;
    visit("/console/uploads?sort=catalogue", "not confirmed").await?;
    upload().await?;
    sees(&browser, "2 would be created").await?;
    assert_eq!(shop.cli_json("product list").await?, json!([]));
    browser.press("Confirm and apply").await?;
    sees(&browser, "Done: 2 created").await?;

    visit("/console/scan", "Each scan adds").await?;
    browser.type_into("[name=note]", HOSTILE).await?;
    browser.type_into("#scanner", &format!("LAMP\nlamp\nMUG\n{HOSTILE}\n")).await?;
    browser.press("Add to stock").await?;
    sees(&browser, "Nothing was changed").await?;
    browser.find(".wrong .remove").await?.click().await?;
    browser.press("Add to stock").await?;
    sees(&browser, "Booked.").await?;
    browser.client.refresh().await?;
    sees(&browser, "Each scan adds").await?;
    assert_eq!(browser.evaluate("document.querySelector('#rows').children.length").await?, 0);
    let history = shop.cli_json("product history LAMP").await?;
    assert_eq!(column(&history, "onHandChange"), json!([2, 9]));
    assert_eq!([&history[0]["who"], &history[0]["note"]], [HOSTILE; 2]);

    shop.run(&["reserve", HOSTILE, "LAMP=3", "MUG=1"]).await?.success()?;
    visit("/console/products", "mug").await?;
    browser.type_into("[name=q]", &format!("{HOSTILE}\n")).await?;
    sees(&browser, "There is also an order").await?;
    browser.find(".notice a").await?.click().await?;
    sees(&browser, "Timeline").await?;
    browser.press("Ship").await?;
    browser.press("Record the shipment").await?;
    sees(&browser, "The shipment is recorded").await?;
    browser.client.back().await?;
    sees(&browser, "Take back").await?;
    shop.run(&["return", HOSTILE, "MUG=1", "--id", "RMA-7"]).await?.success()?;
    sees(&browser, "RMA-7").await?;

    shop.send(&Message::raw("products.fulfil_order", HOSTILE).with_id(HOSTILE)).await?;
    eventually("it is a dead letter", async || Ok(shop.depth(".dead-letters").await? == 1)).await?;
    visit("/console/dead-letters", "not a JSON object").await?;
    browser.press("products.fulfil_order").await?;
    sees(&browser, HOSTILE).await?;
    let double_click = "(() => {
        const summary = document.querySelector('main summary');
        summary.scrollIntoView();
        const { left, top } = summary.getBoundingClientRect();
        return [1, 2].map(() => {
            const target = document.elementFromPoint(left + 30, top + 10);
            target.click();
            return target.tagName;
        });
    })()";
    assert_eq!(browser.evaluate(double_click).await?, json!(["SUMMARY", "SUMMARY"]));
    browser.press("Discard it…").await?;
    browser.press("Discard for good").await?;
    sees(&browser, "Discarded: 1").await?;

    visit("/console/verify", "changes nothing").await?;
    browser.press("Check the books").await?;
    sees(&browser, "The books balance").await?;
    visit("/console/product?id=LAMP", "GMT+9").await?;
    let downloads = "Promise.all([...document.querySelectorAll('main a[href*=csv], main form')]
        .map((one) => one.href ?? `${one.action}?${new URLSearchParams(new FormData(one))}`)
        .map(async (url) => [(await fetch(url)).status, new URL(url).searchParams.get('zone')]))";
    assert_eq!(browser.evaluate(downloads).await?, json!([[200, "Asia/Tokyo"]]));
    visit("/console/reports", "Download CSV").await?;
    assert_eq!(
        browser.evaluate(downloads).await?,
        json!([[200, "Asia/Tokyo"], [200, "Asia/Tokyo"], [200, null]])
    );
    for path in ["/#100%", "/console/products?q=amp", "/console/orders"] {
        visit(path, HOSTILE).await?;
    }
    assert_eq!(shop.cli_json("product show LAMP").await?["onHand"], 8);
    Ok(())
}

#[tokio::test]
async fn a_count_outlives_an_outage_and_a_reload_and_stale_figures_say_so() -> Result<()> {
    let (shop, address) = (shop().await?, format!("127.0.0.1:{}", xtask::free_port()));
    let settings = [("admin.listen", &*address), ("admin.token", "sesame")];
    let (mut instance, browser) = (shop.start_with(&settings).await?, Browser::start().await?);
    let [mug, pen] = ["mug", "pen"].map(|name| Product::named(name, 10));
    shop.seed(&[mug.clone(), pen.clone()]).await?;
    sign_in(&browser, &instance, "/console/scan?task=count", "sesame").await?;

    browser.type_into("#scanner", "mug\nmug\nmug\n").await?;
    instance.kill();
    browser.type_into("#scanner", "pen\n").await?;
    browser.shows("Rows: 2. Units: 4.").await?;
    let mut instance = shop.start_with(&settings).await?;
    // These come after the mugs were counted, so the count must not undo them.
    shop.ask(&adjust(mug.id, "delta", 24)).await?;
    browser.client.refresh().await?;
    browser.shows("Rows: 2. Units: 4.").await?;
    browser.press("Book the count").await?;
    browser.shows("Booked.").await?;
    assert_eq!((shop.available(mug.id).await?, shop.available(pen.id).await?), (27, 1));

    browser.client.goto(&instance.http_url("/docs").await?).await?;
    browser.shows("A page of products").await?;
    assert_eq!(browser.client.title().await?, "Stockroom read API");

    browser.client.goto(&instance.admin_url("/")?).await?;
    browser.shows("Ready").await?;
    instance.kill();
    browser.shows("Stockroom does not answer. What is below is out of date.").await
}

#[tokio::test]
async fn scan_on_a_button_is_counted_and_a_lost_reply_locks_the_list() -> Result<()> {
    let (shop, instance) = running_with(&[("admin.token", "sesame")]).await?;
    let [mug, pen] = ["mug", "pen"].map(|name| Product::named(name, 10));
    shop.seed(&[mug.clone(), pen.clone()]).await?;
    shop.cli("product configure pen --barcode 4006381333931").await?.success()?;
    let browser = Browser::start().await?;
    sign_in(&browser, &instance, "/console/scan", "sesame").await?;

    browser.type_into("#scanner", "mug\nmug\n4006381333931\n4006381333931\t").await?;
    browser.type_into("#book", "mug\n").await?;
    browser.shows("Rows: 2. Units: 5.").await?;

    let lose_the_answer = "addEventListener('submit', (event) => {
        event.preventDefault();
        fetch(event.target.action, { method: 'POST', body: new URLSearchParams(new FormData(event.target)) });
    })";
    browser.evaluate(lose_the_answer).await?;
    browser.press("Add to stock").await?;
    eventually("it is booked", async || Ok(shop.available(pen.id).await? == 12)).await?;
    browser.client.refresh().await?;
    browser.shows("may have been booked").await?;
    assert_eq!(browser.evaluate("document.querySelector('.scanner').inert").await?, true);
    browser.press("Add to stock").await?;
    browser.shows("booked before").await?;
    assert_eq!((shop.available(mug.id).await?, shop.available(pen.id).await?), (13, 12));
    assert_eq!(shop.cli_json("product history pen").await?[0]["note"], json!(null));
    Ok(())
}

#[tokio::test]
async fn scan_into_a_number_or_note_is_not_booked_until_it_is_confirmed() -> Result<()> {
    let (shop, instance) = running_with(&[("admin.token", "sesame")]).await?;
    let mug = Product::named("mug", 0);
    shop.seed(std::slice::from_ref(&mug)).await?;
    let browser = Browser::start().await?;
    sign_in(&browser, &instance, "/console/scan", "sesame").await?;
    let is_bookable =
        async || browser.evaluate("document.querySelector('#list').checkValidity()").await;
    let replace_quantity = async |keys: &str| {
        browser.find("#rows [name=units]").await?.clear().await?;
        // One request for each key, so that they do not arrive in a burst.
        for key in keys.chars() {
            browser.type_into("#rows [name=units]", &key.to_string()).await?;
        }
        anyhow::Ok(())
    };
    browser.type_into("#scanner", "mug\n").await?;
    for keys in ["241001\n", "241001\t", "24A-100\n"] {
        replace_quantity(keys).await?;
        sees(&browser, "Check this number").await?;
        assert_eq!(is_bookable().await?, false, "{keys:?}");
    }
    replace_quantity("24\n").await?;
    browser.type_into("[name=note]", "4006381333931\n").await?;
    browser.client.refresh().await?;
    for button in ["Keep this note", "Keep this number"] {
        browser.shows(button).await?;
        assert_eq!(is_bookable().await?, false, "{button}");
        browser.press(button).await?;
    }
    assert_eq!(is_bookable().await?, true);

    // An edit that ends with a click elsewhere needs no confirmation.
    replace_quantity("48").await?;
    browser.type_into("#scanner", "mug\n").await?;
    browser.press("Add to stock").await?;
    browser.shows("Booked.").await?;
    assert_eq!(shop.available(mug.id).await?, 49);
    Ok(())
}

#[tokio::test]
async fn slow_page_load_does_not_date_scans_early() -> Result<()> {
    let (_shop, instance) = running_with(&[("admin.token", "sesame")]).await?;
    let (browser, proxy) = (Browser::start().await?, Proxy::to(&instance.admin_url("/")?).await?);
    sign_in(&browser, &instance, "/", "sesame").await?;
    proxy.add_latency(Duration::from_millis(1_500));
    browser.client.goto(&format!("{}console/scan?task=count", proxy.url())).await?;
    let before_scan = jiff::Timestamp::now();
    browser.type_into("#scanner", "mug\n").await?;
    let scanned_at = browser.evaluate("document.querySelector('#rows [name=at]').value").await?;
    let scanned_at: jiff::Timestamp = serde_json::from_value(scanned_at)?;
    // JavaScript's clock has a resolution of one millisecond.
    let bounds = before_scan - Duration::from_millis(2)..=jiff::Timestamp::now();
    assert!(bounds.contains(&scanned_at), "{scanned_at} is not in {bounds:?}");
    Ok(())
}
