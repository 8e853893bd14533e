//! Who is asking, and whether they may see the admin pages that show orders and stock.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{
    extract::{Request, State},
    http::{HeaderMap, StatusCode, header},
    middleware::Next,
    response::{IntoResponse, Response},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::Timestamp;
use subtle::ConstantTimeEq;
use tokio::{sync::Mutex, time::timeout};

use super::{
    problem::Problem,
    session_id::{SESSION_LIFETIME, SessionId},
};
use crate::{
    clock,
    domain::{Kind, Role},
    service::Service,
    store::{ConsoleSession, DEADLINE, Store, StoreError, Token},
};

/// How long a revoked token may go on working.
const KEEP_TOKENS_FOR: Duration = Duration::from_secs(2);

pub struct Access {
    /// The setting `admin.token`, which needs no database.
    admin_token: Option<Token>,
    store: Store,
    /// With the time at which their reading began.
    tokens: Mutex<Option<(Instant, Vec<Token>)>>,
}

#[derive(Clone)]
pub struct Caller {
    pub name: String,
    pub role: Role,
}

/// Someone who may read.
#[derive(Clone, Default)]
pub struct Visitor {
    /// `None` until the request is authenticated.
    pub caller: Option<Caller>,
    /// What the forms of someone who has signed in carry. No other site can know it.
    pub seal: Option<String>,
}

impl From<Token> for Caller {
    fn from(Token { name, role, .. }: Token) -> Self {
        Self { name, role }
    }
}

impl Visitor {
    /// Who may make changes in the console.
    pub fn signed_in(&self) -> Option<&Caller> {
        self.caller.as_ref().filter(|_| self.seal.is_some())
    }

    pub fn may_send(&self, kind: Kind) -> bool {
        self.signed_in().is_some_and(|caller| caller.role.may_send(kind))
    }
}

impl Access {
    pub fn new(service: &Service) -> Self {
        let secret = &service.config.admin.token;
        let admin_token = (!secret.is_empty()).then(|| Token {
            name: "admin".into(),
            role: Role::Admin,
            hash: Token::hash(secret.expose().as_bytes()),
            created_at: Timestamp::UNIX_EPOCH,
        });
        Self { admin_token, store: service.store.clone(), tokens: Mutex::default() }
    }

    /// `None` for a secret that is no token's.
    pub async fn bearer_of(&self, secret: &[u8]) -> Result<Option<Caller>, Problem> {
        Ok(self.find_token_by_secret(secret).await?.map(Caller::from))
    }

    /// `None` if `secret` is not that of a token.
    pub async fn create_session(&self, secret: &[u8]) -> Result<Option<SessionId>, Problem> {
        let Some(token) = self.find_token_by_secret(secret).await? else { return Ok(None) };
        let id = SessionId::generate().map_err(|error| {
            Problem::unavailable(format!("No session id was generated: {error}."))
        })?;
        self.store.set_clock().await?;
        let session = ConsoleSession {
            token_proof: id.derive_token_proof(&token),
            token_name: token.name,
            expires_at: clock::from_now(SESSION_LIFETIME),
        };
        let id_hash = id.to_hash();
        let insert = |store: Store| async move { store.insert_session(id_hash, session).await };
        self.store.promptly(insert).await?;
        Ok(Some(id))
    }

    pub async fn delete_session(&self, id: &SessionId) -> Result<(), Problem> {
        let id_hash = id.to_hash();
        Ok(self.store.promptly(|store| async move { store.delete_session(id_hash).await }).await?)
    }

    /// Sessions are not cached, so that signing out takes effect on every instance at once.
    async fn find_token_by_session(&self, id: &SessionId) -> Result<Option<Token>, Problem> {
        let id_hash = id.to_hash();
        let find = |store: Store| async move { store.find_session(id_hash).await };
        let (session, ()) = tokio::try_join!(self.store.promptly(find), self.store.set_clock())?;
        let Some(session) = session.filter(|session| session.expires_at > clock::now()) else {
            return Ok(None);
        };
        self.find(|token| {
            token.name == session.token_name
                && id.derive_token_proof(token).ct_eq(&session.token_proof).into()
        })
        .await
    }

    async fn find_token_by_secret(&self, secret: &[u8]) -> Result<Option<Token>, Problem> {
        let hash = Token::hash(secret);
        self.find(|token| token.hash.ct_eq(&hash).into()).await
    }

    /// A miss reads the tokens again, so that a new one works at once. Misses that wait meanwhile
    /// share the next reading.
    async fn find(&self, is_it: impl Fn(&&Token) -> bool) -> Result<Option<Token>, Problem> {
        if let Some(token) = self.admin_token.iter().find(&is_it) {
            return Ok(Some(token.clone()));
        }
        let asked = Instant::now();
        let mut kept =
            timeout(DEADLINE, self.tokens.lock()).await.map_err(|_| StoreError::TimedOut)?;
        if let Some((read, tokens)) = &*kept {
            let found = tokens.iter().find(&is_it).filter(|_| read.elapsed() < KEEP_TOKENS_FOR);
            if found.is_some() || *read > asked {
                return Ok(found.cloned());
            }
        }
        let began = Instant::now();
        let tokens = self.store.promptly(|store| async move { store.tokens().await }).await?;
        Ok(kept.insert((began, tokens)).1.iter().find(&is_it).cloned())
    }

    async fn visitor(&self, headers: &HeaderMap) -> Result<Visitor, Problem> {
        if let Some(id) = SessionId::from_headers(headers)
            && let Some(token) = self.find_token_by_session(&id).await?
        {
            return Ok(Visitor { caller: Some(token.into()), seal: Some(id.to_csrf_token()) });
        }
        if let Some(secret) = bearer_token(headers).or_else(|| password(headers))
            && let Some(caller) = self.bearer_of(&secret).await?
        {
            return Ok(Visitor { caller: Some(caller), seal: None });
        }
        let message = "Give a token as a bearer token, or as the password. `stockroom token create` makes one.";
        Err(Problem::new(StatusCode::UNAUTHORIZED, "wrong_token", message))
    }
}

/// Lets in those who may read, and tells the handler who they are.
pub async fn guard(
    State(access): State<Arc<Access>>,
    mut request: Request,
    next: Next,
) -> Response {
    match access.visitor(request.headers()).await {
        Ok(visitor) => {
            request.extensions_mut().insert(visitor);
            ([(header::CACHE_CONTROL, "no-store")], next.run(request).await).into_response()
        }
        // A browser that asks for a page's own data would answer the challenge with a dialog.
        Err(problem)
            if problem.status == StatusCode::UNAUTHORIZED
                && !request.headers().contains_key("x-requested-with") =>
        {
            ([(header::WWW_AUTHENTICATE, "Basic realm=\"Stockroom\"")], problem).into_response()
        }
        Err(problem) => problem.into_response(),
    }
}

fn credentials<'a>(headers: &'a HeaderMap, scheme: &str) -> Option<&'a str> {
    let (given, credentials) =
        headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    given.eq_ignore_ascii_case(scheme).then(|| credentials.trim())
}

pub fn bearer_token(headers: &HeaderMap) -> Option<Vec<u8>> {
    credentials(headers, "bearer").map(Vec::from)
}

/// A browser sends this by itself, whichever site asks. So it is good for reading only.
fn password(headers: &HeaderMap) -> Option<Vec<u8>> {
    let login = BASE64_STANDARD.decode(credentials(headers, "basic")?).ok()?;
    login.splitn(2, |byte| *byte == b':').nth(1).map(Vec::from)
}
