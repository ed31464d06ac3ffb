//! What a child inherits from its parent, carried over the socket so that a harness inherits from the caller.

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    fmt,
    os::unix::ffi::{OsStrExt, OsStringExt},
    path::{Path, PathBuf},
};

use nix::sys::{
    resource::{Resource, getrlimit, setrlimit},
    stat::{Mode, umask},
};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Process {
    pub env: Env,
    pub umask: Option<u32>,
    pub limits: Vec<Limit>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Limit {
    pub name: String,
    pub soft: u64,
    pub hard: u64,
}

const RESOURCES: [(&str, Resource); 7] = [
    ("core", Resource::RLIMIT_CORE),
    ("cpu", Resource::RLIMIT_CPU),
    ("data", Resource::RLIMIT_DATA),
    ("fsize", Resource::RLIMIT_FSIZE),
    ("nofile", Resource::RLIMIT_NOFILE),
    ("stack", Resource::RLIMIT_STACK),
    ("as", Resource::RLIMIT_AS),
];

impl Process {
    /// Call this before starting threads: the umask can only be read by changing it.
    pub fn current() -> Self {
        let mask = umask(Mode::S_IRWXG | Mode::S_IRWXO);
        umask(mask);
        let limits = RESOURCES.iter().filter_map(|&(name, resource)| {
            getrlimit(resource).ok().map(|(soft, hard)| Limit { name: name.to_owned(), soft, hard })
        });
        Self { env: std::env::vars_os().collect(), umask: Some(mask.bits() as _), limits: limits.collect() }
    }

    /// Takes on the umask and limits. It does not allocate, so it may run between fork and exec.
    pub fn adopt_limits(&self) {
        if let Some(mask) = self.umask {
            umask(Mode::from_bits_truncate(mask as _));
        }
        for (name, resource) in RESOURCES {
            let wanted = self.limits.iter().find(|limit| limit.name == name);
            if let (Some(wanted), Ok((_, ceiling))) = (wanted, getrlimit(resource)) {
                // Only root may raise a hard limit, and the nearest allowed value beats a failed launch.
                let _ = setrlimit(resource, wanted.soft.min(ceiling), wanted.hard.min(ceiling));
            }
        }
    }
}

/// An environment. It holds keys, so it is never stored and its `Debug` form hides it.
#[derive(Clone, Default)]
pub struct Env(BTreeMap<OsText, OsText>);

impl Env {
    /// The value, if it is set, not empty, and UTF-8.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.get_os(name)?.to_str()
    }

    pub fn get_os(&self, name: &str) -> Option<&OsStr> {
        self.0.get(&OsText::from(name)).map(AsRef::as_ref).filter(|value: &&OsStr| !value.is_empty())
    }

    pub fn set(&mut self, name: impl Into<OsText>, value: impl Into<OsText>) {
        self.0.insert(name.into(), value.into());
    }

    pub fn remove(&mut self, name: &str) {
        self.0.remove(&OsText::from(name));
    }

    pub fn iter(&self) -> impl Iterator<Item = (&OsStr, &OsStr)> {
        self.0.iter().map(|(name, value)| (name.as_ref(), value.as_ref()))
    }
}

impl<N: Into<OsText>, V: Into<OsText>> FromIterator<(N, V)> for Env {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(pairs: I) -> Self {
        Self(pairs.into_iter().map(|(name, value)| (name.into(), value.into())).collect())
    }
}

impl fmt::Debug for Env {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Env({} variables)", self.0.len())
    }
}

// A list of pairs, because a JSON object's keys cannot be bytes.
impl Serialize for Env {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(&self.0)
    }
}

impl<'de> Deserialize<'de> for Env {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Vec::<(OsText, OsText)>::deserialize(deserializer)?.into_iter().collect())
    }
}

/// An OS string in JSON: a string when it is UTF-8, and otherwise a list of bytes.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct OsText(pub OsString);

impl OsText {
    pub fn as_path(&self) -> &Path {
        Path::new(&self.0)
    }
}

impl AsRef<OsStr> for OsText {
    fn as_ref(&self) -> &OsStr {
        &self.0
    }
}

macro_rules! os_text_from {
    ($($source:ty),*) => {$(
        impl From<$source> for OsText {
            fn from(text: $source) -> Self {
                Self(text.into())
            }
        }
    )*};
}
os_text_from!(&str, String, &String, &OsStr, OsString, &Path, PathBuf);

impl Serialize for OsText {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0.to_str() {
            Some(text) => serializer.serialize_str(text),
            None => serializer.collect_seq(self.0.as_bytes()),
        }
    }
}

impl<'de> Deserialize<'de> for OsText {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Wire {
            Text(String),
            Bytes(Vec<u8>),
        }
        Ok(match Wire::deserialize(deserializer)? {
            Wire::Text(text) => text.into(),
            Wire::Bytes(bytes) => OsString::from_vec(bytes).into(),
        })
    }
}
