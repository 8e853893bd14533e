//! Named tokens. Only their hashes are stored.
//!
//! A backup lacks later revocations. So a token is valid only while it has the database's count of
//! restores, which suspends all of a backup's tokens at once.

use futures_util::TryStreamExt;
use jiff::Timestamp;
use mongodb::bson::{RawDocumentBuf, doc};
use sha2::{Digest, Sha256};

use super::{
    Result, Store,
    fields::{FORMAT, Fields, bytes, date},
};
use crate::domain::Role;

#[derive(Clone, Debug)]
pub struct Token {
    pub name: String,
    pub role: Role,
    pub hash: [u8; 32],
    pub created_at: Timestamp,
}

impl Token {
    /// A secret is random and long, so a fast hash will do.
    pub fn hash(secret: &[u8]) -> [u8; 32] {
        Sha256::digest(secret).into()
    }
}

fn decode(fields: Fields) -> Option<Token> {
    Some(Token {
        name: fields.text("_id")?.into(),
        role: fields.parsed("role")?,
        hash: fields.bytes("hash")?,
        created_at: fields.time("createdAt")?,
    })
}

impl Store {
    fn token_documents(&self) -> mongodb::Collection<RawDocumentBuf> {
        self.database.collection("Tokens")
    }

    /// Those that are not suspended, by name.
    pub async fn tokens(&self) -> Result<Vec<Token>> {
        self.list_tokens(false).await
    }

    pub async fn list_suspended_tokens(&self) -> Result<Vec<String>> {
        Ok(self.list_tokens(true).await?.into_iter().map(|token| token.name).collect())
    }

    async fn list_tokens(&self, is_suspended: bool) -> Result<Vec<Token>> {
        let found = self.token_documents().find(doc! {}).sort(doc! { "_id": 1 }).await?;
        let documents: Vec<_> = found.try_collect().await?;
        let restore_count = self.mark().await?.restore_count;
        let is_listed = |token: &Fields| {
            (token.whole("restoreCount").unwrap_or(0) != restore_count) == is_suspended
        };
        Ok(documents
            .iter()
            .map(|document| Fields(document))
            .filter(is_listed)
            .filter_map(decode)
            .collect())
    }

    /// Ends a suspension, and returns whether there is a token of that `name`.
    pub async fn enable_token(&self, name: &str) -> Result<bool> {
        if self.list_suspended_tokens().await?.iter().any(|suspended| suspended == name) {
            // The backup also lacks later sign-outs.
            self.delete_sessions_of_token(name).await?;
        }
        let update = doc! { "$set": { "restoreCount": self.mark().await?.restore_count } };
        Ok(self.token_documents().update_one(doc! { "_id": name }, update).await?.matched_count > 0)
    }

    /// Says whether its name was free.
    pub async fn add_token(&self, Token { name, role, hash, created_at }: &Token) -> Result<bool> {
        let new = doc! {
            "format": FORMAT, "role": role.to_string(), "hash": bytes(hash), "createdAt": date(*created_at),
            "restoreCount": self.mark().await?.restore_count,
        };
        let documents = self.token_documents();
        let added = documents
            .update_one(doc! { "_id": name }, doc! { "$setOnInsert": new })
            .upsert(true)
            .await?;
        Ok(added.upserted_id.is_some())
    }

    /// Says whether there was one.
    pub async fn remove_token(&self, name: &str) -> Result<bool> {
        Ok(self.token_documents().delete_one(doc! { "_id": name }).await?.deleted_count > 0)
    }
}
