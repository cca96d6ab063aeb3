"""A fresh certificate chain for each cell, of the kind that upstream's images expect."""

import secrets
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from cryptography.x509.oid import NameOID

_SERVER_NAMES = ("server", "server4", "server6", "server46")
_Issuer = tuple[x509.Certificate, ec.EllipticCurvePrivateKey]


def make_chain(is_long: bool) -> dict[str, str]:
    """The files of /certs. A long chain does not fit the amplification limit several times over."""
    root = issuer = _issue("quicrig root", None, ())
    chain: list[x509.Certificate] = []
    for number in range(8 if is_long else 0):
        issuer = _issue(f"quicrig intermediate {number + 1}", issuer, ())
        chain.insert(0, issuer[0])
    # Random, so that certificate compression cannot shrink them.
    padding = (
        secrets.token_urlsafe(250).replace("_", "a").replace("-", "b")[:250] for _ in range(20)
    )
    leaf, key = _issue("quicrig server", issuer, (*_SERVER_NAMES, *(padding if is_long else ())))
    return {
        "ca.pem": root[0].public_bytes(Encoding.PEM).decode(),
        "cert.pem": b"".join(c.public_bytes(Encoding.PEM) for c in (leaf, *chain)).decode(),
        "priv.key": key.private_bytes(
            Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption()
        ).decode(),
    }


def _issue(organisation: str, issuer: _Issuer | None, dns_names: tuple[str, ...]) -> _Issuer:
    """A certificate with DNS names is a leaf; any other is an authority."""
    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name([x509.NameAttribute(NameOID.ORGANIZATION_NAME, organisation)])
    issuer_name, signer = (issuer[0].subject, issuer[1]) if issuer else (subject, key)
    now = datetime.now(UTC)
    builder = (
        x509.CertificateBuilder(issuer_name, subject, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(hours=1))
        .not_valid_after(now + timedelta(days=10))
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False)
        .add_extension(
            x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), False
        )
    )
    if dns_names:
        builder = builder.add_extension(
            x509.SubjectAlternativeName(map(x509.DNSName, dns_names)), False
        )
    else:
        signs_certificates = x509.KeyUsage(
            False, False, False, False, False, True, False, False, False
        )
        builder = builder.add_extension(x509.BasicConstraints(ca=True, path_length=100), True)
        builder = builder.add_extension(signs_certificates, True)
    return builder.sign(signer, hashes.SHA256()), key
