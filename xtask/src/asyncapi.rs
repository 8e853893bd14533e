//! Checks messages against an AsyncAPI description whose channels are named after them.

use anyhow::{Context, Result, anyhow, ensure};
use boon::{Compiler, Draft, Schemas};
use serde_json::Value;

pub struct AsyncApi {
    description: Value,
    compiler: Compiler,
    schemas: Schemas,
}

impl AsyncApi {
    pub fn read(path: &str) -> Result<Self> {
        let description: Value = serde_json::from_str(&std::fs::read_to_string(path)?)?;
        let mut compiler = Compiler::new();
        compiler.set_default_draft(Draft::V7);
        compiler
            .add_resource("api.json", description.clone())
            .map_err(|error| anyhow!("{error}"))?;
        Ok(Self { description, compiler, schemas: Schemas::new() })
    }

    pub fn routing_keys(&self) -> impl Iterator<Item = &str> {
        let channels = self.description["channels"].as_object().into_iter().flatten();
        channels.filter_map(|(_, channel)| channel["address"].as_str())
    }

    /// `part` is `payload` or `headers`.
    pub fn check(&mut self, routing_key: &str, part: &str, value: &Value) -> Result<()> {
        ensure!(
            self.routing_keys().any(|key| key == routing_key),
            "{routing_key} is not described"
        );
        let (_, name) = routing_key.split_once('.').context("a routing key has two parts")?;
        let place = format!("api.json#/channels/{name}/messages/{name}/{part}");
        let schema = self
            .compiler
            .compile(&place, &mut self.schemas)
            .map_err(|error| anyhow!("{error:#}"))?;
        self.schemas.validate(value, schema).map_err(|error| anyhow!("{name}: {error:#}"))
    }
}
