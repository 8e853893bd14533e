//! Someone who has signed in to the console, without a browser.

use anyhow::{Context, Result};
use reqwest::{Client, RequestBuilder, redirect::Policy};

use crate::{HTTP, Instance, PATIENCE, eventually};

pub struct Visitor {
    base: String,
    pub cookie: String,
    seal: String,
}

/// The value of the first form field called `name` in the HTML of `page`.
pub fn get_field_value(name: &str, page: &str) -> Result<String> {
    let rest = page
        .split_once(&format!("name=\"{name}\" value=\""))
        .with_context(|| format!("no {name} in {page}"))?
        .1;
    Ok(rest.split('"').next().unwrap_or_default().into())
}

impl Visitor {
    pub async fn sign_in(instance: &Instance, token: &str) -> Result<Self> {
        let (base, client) = (
            instance.admin_url("")?,
            Client::builder().no_proxy().redirect(Policy::none()).build()?,
        );
        let response = client
            .post(format!("{base}/console/sign-in"))
            .body(format!("token={token}"))
            .send()
            .await?;
        let cookie = response.headers().get("set-cookie").context("a cookie")?.to_str()?;
        let visitor = Self {
            base,
            cookie: cookie.split(';').next().unwrap_or_default().into(),
            seal: String::new(),
        };
        Ok(Self {
            seal: get_field_value("seal", &visitor.read("/console/verify").await?)?,
            ..visitor
        })
    }

    pub async fn read(&self, path: &str) -> Result<String> {
        let request = HTTP.get(format!("{}{path}", self.base)).header("cookie", &self.cookie);
        Ok(request.timeout(PATIENCE).send().await?.text().await?)
    }

    pub async fn wait_for(&self, path: &str, text: &str) -> Result<String> {
        eventually(text, async || Ok(self.read(path).await?.contains(text))).await?;
        self.read(path).await
    }

    pub fn request(&self, path: &str, body: String) -> RequestBuilder {
        HTTP.post(format!("{}{path}", self.base))
            .header("cookie", &self.cookie)
            .timeout(PATIENCE)
            .body(body)
    }

    /// As one of the console's own pages would send it.
    pub fn form(&self, path: &str, fields: &str) -> RequestBuilder {
        self.request(path, format!("seal={}&{fields}", self.seal))
    }

    pub fn upload(&self, fields: &[(&str, &str)], file: &str) -> RequestBuilder {
        let part = |about: &str, value: &str| {
            format!("--cut\r\nContent-Disposition: form-data; {about}\r\n\r\n{value}\r\n")
        };
        let fields = [&[("seal", &*self.seal)], fields].concat();
        let mut body: String =
            fields.iter().map(|(name, value)| part(&format!("name=\"{name}\""), value)).collect();
        body += &(part("name=\"file\"; filename=\"a.csv\"", file) + "--cut--\r\n");
        self.request("/console/uploads", body)
            .header("content-type", "multipart/form-data; boundary=cut")
    }

    /// Uploads a valid file. Gives the path of its page, and the form that confirms it.
    pub async fn check_file(
        &self,
        fields: &[(&str, &str)],
        file: &str,
    ) -> Result<(String, String)> {
        let response = self.upload(fields, file).send().await?.error_for_status()?;
        let path =
            format!("{}?{}", response.url().path(), response.url().query().unwrap_or_default());
        let page = self.wait_for(&path, "Confirm and apply").await?;
        // A catalogue has no time.
        let (key, at) =
            (get_field_value("key", &page)?, get_field_value("at", &page).unwrap_or_default());
        let given: String = fields.iter().map(|(name, value)| format!("&{name}={value}")).collect();
        Ok((path, format!("do=apply&key={key}&at={at}{given}")))
    }
}
