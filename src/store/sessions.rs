//! The console's sessions. Only the hash of a session's id is stored.

use jiff::Timestamp;
use mongodb::bson::{Document, RawDocumentBuf, doc};

use super::{
    Result, Store,
    fields::{FORMAT, Fields, bytes, date},
};

const COLLECTION: &str = "Sessions";

pub struct ConsoleSession {
    pub token_name: String,
    /// A hash of the session's id and the token's hash, so that the session ends with that token.
    pub token_proof: [u8; 32],
    /// A TTL index deletes the document about a minute later, so readers must check it too.
    pub expires_at: Timestamp,
}

fn decode_session(fields: Fields) -> Option<ConsoleSession> {
    Some(ConsoleSession {
        token_name: fields.text("tokenName")?.into(),
        token_proof: fields.bytes("tokenProof")?,
        expires_at: fields.time("expiresAt")?,
    })
}

impl Store {
    pub async fn insert_session(&self, id_hash: [u8; 32], session: ConsoleSession) -> Result<()> {
        let document = doc! {
            "_id": bytes(&id_hash),
            "format": FORMAT,
            "tokenName": session.token_name,
            "tokenProof": bytes(&session.token_proof),
            "expiresAt": date(session.expires_at),
        };
        self.database.collection(COLLECTION).insert_one(document).await?;
        Ok(())
    }

    pub async fn find_session(&self, id_hash: [u8; 32]) -> Result<Option<ConsoleSession>> {
        let sessions = self.database.collection::<RawDocumentBuf>(COLLECTION);
        let document = sessions.find_one(doc! { "_id": bytes(&id_hash) }).await?;
        Ok(document.and_then(|document| decode_session(Fields(&document))))
    }

    pub(super) async fn delete_sessions_of_token(&self, token_name: &str) -> Result<()> {
        let sessions = self.database.collection::<Document>(COLLECTION);
        sessions.delete_many(doc! { "tokenName": token_name }).await?;
        Ok(())
    }

    pub async fn delete_session(&self, id_hash: [u8; 32]) -> Result<()> {
        let sessions = self.database.collection::<Document>(COLLECTION);
        sessions.delete_one(doc! { "_id": bytes(&id_hash) }).await?;
        Ok(())
    }
}
