//! Where a cluster is and how to be let in: URLs, credentials and TLS.

use std::path::{Path, PathBuf};

use elasticsearch::auth::Credentials;
use elasticsearch::cert::{Certificate, CertificateValidation};
use elasticsearch::http::Url;
use elasticsearch::http::transport::{SingleNodeConnectionPool, Transport, TransportBuilder};
use percent_encoding::percent_decode_str;

use super::Error;
use crate::base::text::with_causes;

/// Where a cluster is, how to be let in, and how to spread new indexes over it.
#[derive(Clone, Default)]
pub struct Connection {
    /// One URL, or several nodes' with commas between. A URL may hold `user:password@`.
    pub urls: String,
    pub username: Option<String>,
    pub password: Option<String>,
    /// As Elasticsearch encodes it, or as `id:key`.
    pub api_key: Option<String>,
    /// A PEM file of certificates to trust beside the public ones.
    pub ca_file: Option<PathBuf>,
    /// By default, one.
    pub shards: Option<u32>,
    /// By default, one if the cluster has a second node.
    pub replicas: Option<u32>,
}

impl Connection {
    /// One for each node.
    pub(super) fn transports(&self) -> Result<Vec<Transport>, Error> {
        let urls: Vec<Url> = self.urls.split(',').map(parse_url).collect::<Result<_, _>>()?;
        let credentials = self.credentials()?.or_else(|| self.login_in(&urls));
        if credentials.is_none() && self.password.is_some() {
            return Err(Error::Settings("a password needs UREC_ELASTICSEARCH_USERNAME too".into()));
        }
        let transport = |mut url: Url| {
            // Errors quote the URL, so it must not keep the credentials.
            let _ = (url.set_username(""), url.set_password(None));
            let mut builder =
                TransportBuilder::new(SingleNodeConnectionPool::new(url)).enable_meta_header(false);
            if let Some(credentials) = credentials.clone() {
                builder = builder.auth(credentials);
            }
            if let Some(path) = &self.ca_file {
                builder = builder.cert_validation(CertificateValidation::Full(authority(path)?));
            }
            builder.build().map_err(|cause| Error::Settings(with_causes(&cause)))
        };
        urls.into_iter().map(transport).collect()
    }

    /// The first `user:password@` among the URLs, which holds for all of them.
    fn login_in(&self, urls: &[Url]) -> Option<Credentials> {
        let url = urls.iter().find(|url| !url.username().is_empty())?;
        let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let password = url.password().map(decoded).or(self.password.clone());
        Some(Credentials::Basic(decoded(url.username()), password.unwrap_or_default()))
    }

    fn credentials(&self) -> Result<Option<Credentials>, Error> {
        match (self.api_key.as_deref().map(str::trim), &self.username) {
            (Some(_), Some(_)) => {
                Err(Error::Settings("give an API key or a user name, not both".into()))
            }
            (Some(key), None) if !key.bytes().all(|byte| byte.is_ascii_graphic()) => {
                Err(Error::Settings("the API key holds characters that no key has".into()))
            }
            (Some(key), None) => Ok(Some(match key.split_once(':') {
                Some((id, secret)) => Credentials::ApiKey(id.into(), secret.into()),
                None => Credentials::EncodedApiKey(key.into()),
            })),
            (None, Some(name)) => Ok(Some(Credentials::Basic(
                name.clone(),
                self.password.clone().unwrap_or_default(),
            ))),
            (None, None) => Ok(None),
        }
    }
}

fn authority(path: &Path) -> Result<Certificate, Error> {
    let unusable = |cause: &dyn std::fmt::Display| {
        Error::Settings(format!("the CA file {}: {cause}", path.display()))
    };
    let pem = std::fs::read(path).map_err(|cause| unusable(&cause))?;
    Certificate::from_pem(&pem).map_err(|cause| unusable(&cause))
}

/// A password with an unescaped `/`, `?` or `#` can parse as a port and what follows it, which
/// errors would then quote. The `@` that is left over gives that away.
fn parse_url(text: &str) -> Result<Url, Error> {
    let is_usable = |url: &Url| {
        let after_host = [Some(url.path()), url.query(), url.fragment()];
        matches!(url.scheme(), "http" | "https")
            && !after_host.iter().flatten().any(|part| part.contains('@'))
    };
    Url::parse(text.trim()).ok().filter(is_usable).ok_or_else(|| {
        Error::Settings(
            "write the URL like http://localhost:9200. Percent-encode a password in it, or put \
             that in UREC_ELASTICSEARCH_PASSWORD"
                .into(),
        )
    })
}
