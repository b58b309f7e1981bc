//! What libpq's `sslmode` and certificate parameters mean, in rustls.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{
    WantsClientCert, verify_server_cert_signed_by_trust_anchor, verify_server_name,
};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, ConfigBuilder, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres::config::SslMode;

/// The `sslrootcert` that stands for the system's authorities.
const SYSTEM: &str = "system";

/// `sslmode`, `sslrootcert`, `sslcert` and `sslkey`.
#[derive(Default)]
pub struct TlsOptions {
    pub mode: Option<String>,
    pub authorities: Option<String>,
    pub certificate: Option<String>,
    pub key: Option<String>,
}

impl TlsOptions {
    /// Whether to use TLS, and how. An error says what is wrong with the URL.
    pub fn resolve(self) -> Result<(SslMode, ClientConfig), String> {
        let is_system = self.authorities.as_deref() == Some(SYSTEM);
        let name = self.mode.as_deref().unwrap_or(if is_system { "verify-full" } else { "prefer" });
        let mode = match name {
            "disable" => SslMode::Disable,
            "allow" | "prefer" => SslMode::Prefer,
            "require" | "verify-ca" | "verify-full" => SslMode::Require,
            _ => Err("sslmode must be disable, allow, prefer, require, verify-ca or verify-full")?,
        };
        let checks_name = name == "verify-full";
        let file = self.authorities.as_ref().map(PathBuf::from).or_else(default_authorities);
        let trusted = match file {
            _ if is_system && checks_name => Some(rustls_native_certs::load_native_certs().certs),
            _ if is_system => Err("sslrootcert=system needs sslmode=verify-full")?,
            Some(file) if mode == SslMode::Require => Some(read_certificates(&file)?),
            None if name.starts_with("verify") => {
                Err(format!("sslmode={name} needs sslrootcert=FILE or sslrootcert=system"))?
            }
            _ => None,
        };
        #[allow(deprecated, reason = "ring is the provider that the HTTP client is built with")]
        let builder = ClientConfig::builder();
        let algorithms = builder.crypto_provider().signature_verification_algorithms;
        let verifier = Arc::new(Verifier { trusted, checks_name, algorithms });
        Ok((mode, self.identify(builder.dangerous().with_custom_certificate_verifier(verifier))?))
    }

    /// Adds the client's own certificate, if there is one.
    fn identify(
        &self,
        builder: ConfigBuilder<ClientConfig, WantsClientCert>,
    ) -> Result<ClientConfig, String> {
        match (&self.certificate, &self.key) {
            (None, None) => Ok(builder.with_no_client_auth()),
            (Some(certificate), Some(key)) => {
                let key = PrivateKeyDer::from_pem_file(key)
                    .map_err(|cause| format!("cannot read a key from {key}: {cause}"))?;
                builder
                    .with_client_auth_cert(read_certificates(certificate.as_ref())?, key)
                    .map_err(|cause| format!("cannot use sslcert with sslkey: {cause}"))
            }
            _ => Err("sslcert and sslkey go together".into()),
        }
    }
}

fn default_authorities() -> Option<PathBuf> {
    Some(std::env::home_dir()?.join(".postgresql/root.crt")).filter(|file| file.exists())
}

fn read_certificates(file: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    match CertificateDer::pem_file_iter(file).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(found) if found.is_empty() => Err(format!("{} has no PEM certificate", file.display())),
        read => read.map_err(|cause| format!("cannot read {}: {cause}", file.display())),
    }
}

#[derive(Debug)]
struct Verifier {
    /// `None` takes any certificate, which encrypts the connection and no more.
    trusted: Option<Vec<CertificateDer<'static>>>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        presented: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let Some(trusted) = &self.trusted else { return Ok(ServerCertVerified::assertion()) };
        let parsed = ParsedCertificate::try_from(presented)?;
        // PostgreSQL's manual has servers sign their own certificate, which no chain can end in.
        if !trusted.contains(presented) {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(trusted.iter().cloned());
            let all = self.algorithms.all;
            verify_server_cert_signed_by_trust_anchor(&parsed, &roots, intermediates, now, all)?;
        }
        if self.checks_name {
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
