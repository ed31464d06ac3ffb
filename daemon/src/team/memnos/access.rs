//! Finds the caller's memnos: its address, its token, and any proxy or certificate that is needed to reach it.

use std::path::PathBuf;

use reqwest::Url;
use serde::{Deserialize, de::DeserializeOwned};
use tommy_proto::{Code, Env, Error, Paths, Result};

use crate::state::config::{Config, sections::spend::is_loopback};

pub(super) const DEFAULT_PORT: u16 = 8900;

/// It holds the token, so it lives only in memory.
#[derive(Clone, PartialEq, Eq)]
pub struct Access {
    pub address: Address,
    pub token: String,
    pub(super) is_token_in_a_file: bool,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Address {
    /// Without a final slash.
    pub url: String,
    pub is_loopback: bool,
    pub(super) ca_file: Option<PathBuf>,
    pub(super) proxy: Option<String>,
    pub(super) no_proxy: Option<String>,
}

/// memnos's own config.json.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Installation {
    pub url: Option<String>,
    pub port: Option<u16>,
    admin_token: Option<String>,
}

impl Access {
    /// None if there is no token.
    pub(super) fn find(paths: &Paths, config: &Config, env: &Env) -> Result<Option<Self>> {
        let installed = Installation::read(paths);
        let url = chosen_url(config, &installed);
        // The admin token of this machine's memnos must never travel to another server.
        let admin_token = if is_same_server(&url, &installed.url()) { installed.admin_token.as_deref() } else { None };
        let Some(token) = [config.memnos_token.as_deref(), admin_token].into_iter().flatten().find(|t| !t.is_empty())
        else {
            return Ok(None);
        };
        let is_token_in_a_file = env.get("MEMNOS_TOKEN").map(str::trim) != Some(token.trim());
        let address = Address::new(&url, config.team.ca_file.clone(), env)?;
        Ok(Some(Self { address, token: token.trim().to_owned(), is_token_in_a_file }))
    }
}

impl Address {
    fn new(url: &str, ca_file: Option<PathBuf>, env: &Env) -> Result<Self> {
        let is_usable = |url: &Url| {
            let has_extras = url.query().is_some() || url.fragment().is_some() || url.authority().contains('@');
            matches!(url.scheme(), "http" | "https") && !has_extras
        };
        // The address is not repeated, because what makes it unusable may be a password.
        let parsed = Url::parse(url).ok().filter(is_usable).ok_or_else(|| {
            Error::new(Code::Config, "MEMNOS_URL is not a plain http:// or https:// address")
                .next("write it as https://memnos.example.com, with no user name, password or query")
        })?;
        let is_loopback = is_loopback(&parsed);
        let setting = |name: &str| env.get(name).or_else(|| env.get(&name.to_uppercase())).map(str::to_owned);
        let system_ca_file = env.get_os("SSL_CERT_FILE").map(PathBuf::from).filter(|file| file.is_file());
        Ok(Self {
            url: parsed.as_str().trim_end_matches('/').to_owned(),
            is_loopback,
            ca_file: ca_file.or(system_ca_file),
            proxy: if is_loopback { None } else { setting(&format!("{}_proxy", parsed.scheme())) },
            no_proxy: setting("no_proxy"),
        })
    }

    pub(super) fn port(&self) -> Option<u16> {
        Url::parse(&self.url).ok()?.port_or_known_default()
    }
}

impl Installation {
    pub(super) fn read(paths: &Paths) -> Self {
        read_memnos_file(paths, "config.json")
    }

    pub(super) fn url(&self) -> String {
        let local = || format!("http://127.0.0.1:{}", self.port.unwrap_or(DEFAULT_PORT));
        self.url.clone().filter(|url| !url.is_empty()).unwrap_or_else(local)
    }
}

/// One of memnos's own JSON files. Like memnos's tools, it takes a missing or broken one as empty.
pub(super) fn read_memnos_file<T: DeserializeOwned + Default>(paths: &Paths, name: &str) -> T {
    serde_json::from_slice(&std::fs::read(paths.memnos_home().join(name)).unwrap_or_default()).unwrap_or_default()
}

pub(super) fn chosen_url(config: &Config, installed: &Installation) -> String {
    config.memnos_url.clone().filter(|url| !url.is_empty()).unwrap_or_else(|| installed.url())
}

pub(super) fn is_same_server(one: &str, other: &str) -> bool {
    let (Ok(one), Ok(other)) = (Url::parse(one), Url::parse(other)) else { return false };
    let is_same_host = one.host_str() == other.host_str() || (is_loopback(&one) && is_loopback(&other));
    is_same_host && one.scheme() == other.scheme() && one.port_or_known_default() == other.port_or_known_default()
}
