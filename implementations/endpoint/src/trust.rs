//! Whom a client trusts, and what it says when its TLS library turns a server away.

use anyhow::{Context, Result, anyhow, ensure};

use crate::Options;

/// QUIC carries a TLS alert as this plus its number (RFC 9001 4.8).
pub const CRYPTO_ERROR: u64 = 0x100;

/// The libraries' own errors name neither the file nor the cause.
pub(crate) fn require_authority() -> Result<()> {
    let file = Options::AUTHORITY_FILE;
    let text = std::fs::read_to_string(file)
        .with_context(|| format!("cannot read {file}, against which the server is verified"))?;
    ensure!(text.contains("-----BEGIN CERTIFICATE-----"), "{file} holds no certificate in PEM");
    Ok(())
}

/// The error to report if the client itself closed with `code`, and did so over a certificate.
pub(crate) fn certificate_refusal(code: u64) -> Option<anyhow::Error> {
    let (alert, cause) = match code.checked_sub(CRYPTO_ERROR)? {
        42 => ("bad_certificate", "it is for another name, or malformed"),
        43 => ("unsupported_certificate", "it is not for a TLS server"),
        45 => ("certificate_expired", "it is not valid at this time"),
        46 => ("certificate_unknown", "it does not verify"),
        48 => ("unknown_ca", "its chain leads to another authority"),
        51 => ("decrypt_error", "a signature does not verify"),
        _ => return None,
    };
    let file = Options::AUTHORITY_FILE;
    Some(anyhow!("the server's certificate was refused against {file}: {cause} ({alert})"))
}
