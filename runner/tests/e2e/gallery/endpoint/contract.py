"""What the runner asks for, and the configuration that follows from it."""

import functools
import os
import socket
import time
from pathlib import Path
from urllib.parse import urlsplit

from aioquic.quic.configuration import QuicConfiguration
from aioquic.quic.packet import QuicProtocolVersion
from aioquic.tls import CipherSuite

ROLE = os.environ.get("ROLE")
IS_CLIENT = ROLE == "client"
TESTCASE = os.environ.get("TESTCASE")
TESTCASES = {
    *("handshake", "transfer", "multiconnect", "retry", "resumption", "zerortt", "chacha20"),
    *("keyupdate", "ecn", "http3", "v2", "versionnegotiation", "connectionmigration"),
}
URLS = [urlsplit(url) for url in os.environ.get("REQUESTS", "").split()]
NAMES = [url.path.lstrip("/") for url in URLS]
WWW, DOWNLOADS = Path("/www"), Path("/downloads")
PORT, PREFERRED_PORT = 443, 4433
V1, V2 = QuicProtocolVersion.VERSION_1, QuicProtocolVersion.VERSION_2
RESERVED_VERSION = 0x1A2A3A4A


def configuration():
    made = QuicConfiguration(
        is_client=IS_CLIENT,
        alpn_protocols=["h3" if TESTCASE == "http3" else "hq-interop"],
        original_version=V1,
        supported_versions=[V2, V1] if TESTCASE == "v2" else [V1],
        secrets_log_file=key_log(),
    )
    if TESTCASE == "chacha20":
        made.cipher_suites = [CipherSuite.CHACHA20_POLY1305_SHA256]
    if not IS_CLIENT:
        made.load_cert_chain("/certs/cert.pem", "/certs/priv.key")
        return made
    made.server_name, made.cafile = URLS[0].hostname, "/certs/ca.pem"
    if TESTCASE == "versionnegotiation":
        made.original_version, made.supported_versions = RESERVED_VERSION, [RESERVED_VERSION]
    return made


@functools.cache
def key_log():
    name = os.environ.get("SSLKEYLOGFILE")
    return Path(name).open("a") if name else None


def wait_for_simulator():
    while True:
        try:
            return socket.create_connection(("sim", 57832)).close()
        except ConnectionRefusedError:
            time.sleep(0.02)
