"""What every tuned client must do, tried against its own server on a container's loopback."""

import functools
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from quicrig.lanes.certificates import make_chain
from support.cli import docker
from support.stacks import TUNED

PRELUDE = """
    mkdir /certs /www /downloads /logs
    perl -MIO::Socket -e '$s = IO::Socket::INET->new(LocalPort => 57832, Listen => 99); sleep' &
    export TESTCASE=transfer
    serve() {
      ROLE=server endpoint 2> /dev/null & server=$!
      until [ "$(ss -Hlun sport = 443)" ] || ! kill -0 $server; do sleep 0.01; done
    }
    fetch() { ROLE=client REQUESTS=$* timeout 60 endpoint 2>&1; echo "exit $?"; }
"""
REFUSED = "error: the server's certificate was refused against /certs/ca.pem: "


def in_container(image, folder, script, *more):
    options = ["--rm", "--init", "--network=none", "--entrypoint=bash", *more]
    options += [f"--add-host={name}:127.0.0.1" for name in ("sim", "server4", "stranger")]
    return docker("run", *options, f"--volume={folder}:/cases:ro", image, "-c", PRELUDE + script)


def write(folder, files):
    folder.mkdir()
    for name, text in files.items():
        (folder / name).write_text(text)


def self_signed(first_day, last_day):
    """The files of /certs with a certificate that is its own authority. Today is day 0."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("O=itself")
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(now + timedelta(first_day))
        .not_valid_after(now + timedelta(last_day))
        .add_extension(x509.SubjectAlternativeName([x509.DNSName("server4")]), False)
        .sign(key, hashes.SHA256())
    )
    pem = certificate.public_bytes(Encoding.PEM).decode()
    secret = key.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption())
    return {"ca.pem": pem, "cert.pem": pem, "priv.key": secret.decode()}


GOOD = make_chain(is_long=False)
OUR_AUTHORITY = {"ca.pem": GOOD["ca.pem"]}
# The files of /certs, the host in the URL, and how the client's error begins.
CERTIFICATES = {
    "good": (GOOD, "server4", None),
    "long-chain": (make_chain(is_long=True), "server4", None),
    "current": (self_signed(-1, 1), "server4", None),
    "expired": (self_signed(-2, -1), "server4", f"{REFUSED}it is not valid at this time"),
    "not-yet-valid": (self_signed(1, 2), "server4", REFUSED),
    "self-signed": (self_signed(-1, 1) | OUR_AUTHORITY, "server4", REFUSED),
    "other-authority": (make_chain(is_long=False) | OUR_AUTHORITY, "server4", REFUSED),
    "other-name": (GOOD, "stranger", f"{REFUSED}it is for another name"),
    "address": (GOOD, "127.0.0.1", REFUSED),
    "no-authority": (
        {name: GOOD[name] for name in ("cert.pem", "priv.key")},
        "server4",
        "error: cannot read /certs/ca.pem",
    ),
    "empty-authority": (GOOD | {"ca.pem": ""}, "server4", "error: /certs/ca.pem holds no"),
}


@pytest.fixture(scope="module")
def meetings(image, tmp_path_factory):
    """For a stack, by case: the lines that its client printed, its status, and its download."""
    folder = tmp_path_factory.mktemp("certificates")
    script = "echo content > /www/file\n"
    for case, (files, host, _) in CERTIFICATES.items():
        write(folder / case, files)
        script += f"""
            rm -f /certs/* /downloads/*; cp /cases/{case}/* /certs; serve
            fetch https://{host}/file; cat /downloads/* 2> /dev/null; echo ---
            kill $server; wait $server
        """

    @functools.cache
    def met(stack):
        *outputs, _ = in_container(image(stack), folder, script).split("---")
        return dict(zip(CERTIFICATES, (o.strip().splitlines() for o in outputs), strict=True))

    return met


@pytest.mark.parametrize("case", CERTIFICATES)
@pytest.mark.parametrize("stack", TUNED)
def test_it_downloads_only_from_a_server_that_verifies(meetings, stack, case):
    lines, error = meetings(stack)[case], CERTIFICATES[case][-1]
    if (stack, case) == ("quinn-proto", "long-chain"):
        # rustls follows six intermediates at most.
        error = REFUSED
    if error is None:
        assert lines == ["exit 0", "content"]
    else:
        assert lines[-1] == "exit 1" and lines[-2].startswith(error), lines


@pytest.mark.parametrize("stack", TUNED)
def test_it_fetches_more_files_at_once_than_it_may_open(image, tmp_path, stack):
    write(tmp_path / "certs", GOOD)
    script = """
        cp /cases/certs/* /certs; serve
        for n in {1..1999}; do echo $n > /www/$n; done
        fetch https://server4/{1..1999}; diff -r /www /downloads && ulimit -Sn && ulimit -Hn
    """
    said = in_container(image(stack), tmp_path, script, "--ulimit=nofile=1024:1024")
    assert said.splitlines() == ["exit 0", "1024", "1024"]
