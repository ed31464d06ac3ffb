//! memnos's lease routes, made safe to repeat.

use serde::{Deserialize, Serialize};
use serde_json::json;

pub use super::holder::Holding;
use crate::team::memnos::{Cause, Client, Failure};

/// An acquisition is tried again when the lease changes hands between two of our requests, at most this often.
const ROUNDS: usize = 5;

#[derive(Serialize)]
pub struct Terms {
    pub namespace: String,
    pub key: String,
    pub holder_id: String,
    pub ttl_seconds: i64,
}

pub enum Verdict {
    Granted,
    HeldBy(Holding),
}

pub async fn acquire(client: &Client, terms: &Terms) -> Result<Verdict, Failure> {
    #[derive(Deserialize)]
    struct Reply {
        granted: bool,
        #[serde(flatten)]
        holding: Holding,
    }
    for _ in 0..ROUNDS {
        let Reply { granted, holding } = client.ask("/lease/acquire", json!(terms)).await?;
        match holding.holder_id.as_ref() {
            _ if granted => return Ok(Verdict::Granted),
            // An earlier request was granted, and its reply lost. memnos calls that a refusal.
            Some(holder) if *holder == terms.holder_id && heartbeat(client, terms).await? => {
                return Ok(Verdict::Granted);
            }
            Some(holder) if *holder != terms.holder_id => {
                // Only `who_holds` says when the lease was acquired.
                let fuller = who_holds(client, &terms.namespace, &terms.key).await.ok().flatten();
                return Ok(Verdict::HeldBy(fuller.filter(|now| now.holder_id == holding.holder_id).unwrap_or(holding)));
            }
            _ => {}
        }
    }
    Err(Failure::new(Cause::Overloaded, format!("memnos could not settle who holds {}", terms.key)))
}

/// A lease that has lapsed is taken again, unless someone else was quicker.
pub async fn renew(client: &Client, terms: &Terms) -> Result<Verdict, Failure> {
    if heartbeat(client, terms).await? { Ok(Verdict::Granted) } else { acquire(client, terms).await }
}

pub async fn release(client: &Client, terms: &Terms) -> Result<(), Failure> {
    client.post("/lease/release", json!(terms)).await.map(drop)
}

pub async fn who_holds(client: &Client, namespace: &str, key: &str) -> Result<Option<Holding>, Failure> {
    let holding: Holding = client.ask("/lease/who_holds", json!({ "namespace": namespace, "key": key })).await?;
    Ok(Some(holding).filter(|holding| holding.holder_id.is_some()))
}

pub async fn list(client: &Client, namespace: &str) -> Result<Vec<Holding>, Failure> {
    #[derive(Deserialize)]
    struct Reply {
        leases: Vec<Holding>,
    }
    Ok(client.ask::<Reply>("/lease/list", json!({ "namespace": namespace })).await?.leases)
}

async fn heartbeat(client: &Client, terms: &Terms) -> Result<bool, Failure> {
    #[derive(Deserialize)]
    struct Reply {
        renewed: bool,
    }
    Ok(client.ask::<Reply>("/lease/heartbeat", json!(terms)).await?.renewed)
}
