use base64::{Engine, prelude::BASE64_STANDARD};
use mongodb::bson::DateTime;
use xtask::Visitor;

use crate::support::*;

async fn get_status(instance: &Instance, cookie: &str) -> Result<u16> {
    let request = HTTP.get(instance.admin_url("/products")?).header("cookie", cookie);
    Ok(request.send().await?.status().as_u16())
}

#[tokio::test]
async fn signing_out_ends_only_that_session_on_every_instance() -> Result<()> {
    let (shop, first_instance) = running().await?;
    let (second_instance, secret) = (shop.start().await?, token(&shop, "ann", "admin").await?);
    let desk = Visitor::sign_in(&first_instance, &secret).await?;
    let phone = Visitor::sign_in(&first_instance, &secret).await?;
    assert_ne!(desk.cookie, phone.cookie);
    assert_eq!(get_status(&second_instance, &desk.cookie).await?, 200);
    let token_as_cookie = format!("stockroom={}", BASE64_STANDARD.encode(&secret));
    assert_eq!(get_status(&second_instance, &token_as_cookie).await?, 401);
    let as_bearer = HTTP.get(first_instance.admin_url("/products")?);
    let as_bearer = as_bearer.bearer_auth(desk.cookie.trim_start_matches("stockroom="));
    assert_eq!(as_bearer.send().await?.status(), 401);

    desk.request("/console/sign-out", String::new()).send().await?.error_for_status()?;
    for instance in [&first_instance, &second_instance] {
        assert_eq!(get_status(instance, &desk.cookie).await?, 401);
        assert_eq!(get_status(instance, &phone.cookie).await?, 200);
    }
    Ok(())
}

#[tokio::test]
async fn session_expires_on_the_server_after_twelve_hours() -> Result<()> {
    let (shop, instance) = running_with(&[("admin.token", "sesame")]).await?;
    let visitor = Visitor::sign_in(&instance, "sesame").await?;
    let sessions = shop.collection("Sessions");
    let session = sessions.find_one(doc! {}).await?.context("no session is stored")?;
    let expires_at = session.get_datetime("expiresAt")?.timestamp_millis();
    let bounds = [-719, -721].map(|minutes| minutes_ago(minutes).as_millisecond());
    assert!((bounds[0]..bounds[1]).contains(&expires_at), "{session}");

    let in_the_past = DateTime::from_millis(minutes_ago(1).as_millisecond());
    sessions.update_one(doc! {}, doc! { "$set": { "expiresAt": in_the_past } }).await?;
    assert_eq!(get_status(&instance, &visitor.cookie).await?, 401);
    Ok(())
}

#[tokio::test]
async fn session_ends_when_its_token_is_replaced() -> Result<()> {
    let (shop, instance) = running_with(&[("admin.token", "sesame")]).await?;
    let named = Visitor::sign_in(&instance, &token(&shop, "ann", "viewer").await?).await?;
    shop.cli("token revoke ann").await?.success()?;
    token(&shop, "ann", "admin").await?;
    eventually("the session has ended", async || {
        Ok(get_status(&instance, &named.cookie).await? == 401)
    })
    .await?;

    let admin = Visitor::sign_in(&instance, "sesame").await?;
    let reconfigured = shop.start_with(&[("admin.token", "rotated")]).await?;
    assert_eq!(get_status(&reconfigured, &admin.cookie).await?, 401);
    Ok(())
}
