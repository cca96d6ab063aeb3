"""The stock peers from Debian's packages, with the tuned stacks and with each other."""

import json

import pytest

from quicrig.lanes.certificates import make_chain
from support import cli
from support.stacks import IS_FULL, REFERENCE, STOCK_PEERS, TUNED, TUNED_WITH_HTTP3, meet

SMALL = "--set size=1MiB --set repetitions=1"
STORES = """
from dataclasses import replace
from quicrig.planning.catalog import load_tests

bulk = load_tests()["bulkgoodput"]

def check(evidence):
    assert bool(evidence.downloads) == (evidence.settings["sink"] == "file")
    return bulk.check(evidence)

TESTS = [replace(bulk, name="stores", abbreviation="stores", check=check, repetitions=1)]
"""


def test_the_tuned_stacks_are_clients_of_nginx(tmp_path):
    tests = "handshake,transfer,retry,resumption,multiplexing,zerortt"
    clients = TUNED if IS_FULL else [REFERENCE]
    finished = cli.run(tmp_path, f"-s nginx -c {','.join(clients)} -t {tests} --jobs 2")
    assert [(c["test"], c["outcome"]) for c in finished.cells if c["outcome"] != "passed"] == [
        ("zerortt", "unsupported")
    ] * len(clients), finished.stdout


def test_the_tuned_stacks_speak_http3(tmp_path):
    finished, pairs = meet(tmp_path, TUNED_WITH_HTTP3, "-t 3 --jobs 2")
    finished.assert_passed(pairs)


def test_the_stock_peers_speak_http3_with_them_and_with_each_other(tmp_path):
    tuned = TUNED_WITH_HTTP3 if IS_FULL else [REFERENCE]
    line = f"-s nginx,ngtcp2,{','.join(tuned)} -c curl,ngtcp2,{','.join(tuned)} -t 3 --jobs 2"
    finished = cli.run(tmp_path, line)
    finished.assert_passed((2 + len(tuned)) ** 2)
    libraries = finished.recorded["stacks"]["curl"]["libraries"]
    assert [library["name"] for library in libraries] == ["curl", "OpenSSL", "nghttp3"]


@pytest.mark.parametrize("tuned", [REFERENCE, "lsquic"] if IS_FULL else [REFERENCE])
@pytest.mark.parametrize(
    ("pairs", "count"),
    [("-s debian-quic-go,debian-haproxy -c {}", 2), ("-s {} -c debian-quic-go", 1)],
)
def test_quic_go_and_haproxy_work_with_the_tuned_stacks(tmp_path, pairs, count, tuned):
    tests = ["retry", "http3", "bulkgoodput", *["handshake", "transfer"] * IS_FULL]
    line = f"{pairs.format(tuned)} -t {','.join(tests)} --set size=128MiB --set repetitions=1"
    line += " --set retakes=0"
    cli.run(tmp_path, f"{line} --jobs 2").assert_passed(len(tests) * count)


def test_each_client_is_measured_and_stores_or_really_discards(tmp_path):
    (tmp_path / "stores.py").write_text(STORES)
    line = "-s nginx,tcp-tls -c curl,ngtcp2,tcp-tls -t stores"
    line += " --set size=512M --set retakes=0 --sweep sink=file,none"
    finished = cli.run(tmp_path / "run", line, "--testcases", tmp_path)
    ran = [cell for cell in finished.cells if cell["outcome"] != "skipped"]
    assert [cell["outcome"] for cell in ran] == ["passed"] * 6, finished.stdout
    for cell in ran:
        [sample], settings = cell["samples"], cell["settings"]
        assert sample["verified"] == (settings["sink"] == "file")
        assert settings.get("http") == (None if cell["server"] == "tcp-tls" else "3")


def altered_nginx(folder, image, before_start):
    """The option that brings in the stack `test-altered`."""
    folder.mkdir()
    (folder / "manifest.yaml").write_text("format: 1\nname: test-altered\nrole: server\n")
    (folder / "start.sh").write_text(f"set -e\n{before_start}\nexec bash /peer/entrypoint.sh\n")
    (folder / "Dockerfile").write_text(
        f'FROM {image}\nCOPY . /altered/\nENTRYPOINT ["bash", "/altered/start.sh"]\n'
    )
    return f"--implementations={folder}"


@pytest.mark.parametrize(
    ("name", "test", "transport"), [("nginx", "http3", "quic"), ("tcp-tls", "bulkgoodput", "tcp")]
)
def test_curl_refuses_a_certificate_of_another_authority(image, tmp_path, name, test, transport):
    folder, client = tmp_path / "stack", "curl" if transport == "quic" else name
    option = altered_nginx(folder, image(name), "sed -i s,/certs/,/altered/, /peer/nginx.conf")
    for file, text in make_chain(is_long=False).items():
        (folder / file).write_text(text)
    with (folder / "manifest.yaml").open("a") as manifest:
        manifest.write(f"transport: {transport}\n")
    [cell] = cli.run(
        tmp_path / "run", f"-s test-altered -c {client} -t {test} {SMALL}", option
    ).cells
    # curl's status for a certificate that does not verify.
    assert cell["outcome"] == "failed" and "exited with 60" in cell["reason"]


def test_curl_does_not_fall_back_to_tcp(image, tmp_path):
    """The server's QUIC offers no h3, and its TCP would serve the file."""
    change = "echo 'http3 off; listen 443 ssl;' >> /peer/server.conf"
    option = altered_nginx(tmp_path / "stack", image("nginx"), change)
    line = f"-s test-altered -c curl -t bulkgoodput {SMALL}"
    [cell] = cli.run(tmp_path / "run", line, option, env={"CLIENT_PARAMS": "--http3"}).cells
    assert cell["outcome"] == "failed" and "client exited with" in cell["reason"]


@pytest.mark.parametrize("name", STOCK_PEERS)
def test_a_peer_names_its_libraries_and_holds_licences_but_no_compiler(image, name):
    script = """
        command -v cc gcc g++ clang rustc go
        for package in nginx curl ngtcp2-client libssl3t64; do
          [ -s /usr/share/doc/$package/copyright ] || echo $package
        done
        ROLE=client TESTCASE=purple-otter bash /peer/entrypoint.sh > /dev/null 2>&1; echo $?
    """
    options = ("--rm", "--network=none", "--entrypoint=bash")
    assert cli.docker("run", *options, image(name), "-c", script) == "127"
    labels = json.loads(cli.docker("inspect", image(name)))[0]["Config"]["Labels"]
    libraries = json.loads(labels["org.quicrig.libraries"])
    assert len(libraries) >= 2
    assert all(row["version"] and row["origin"].startswith("Debian") for row in libraries)


def test_on_a_bare_interface_a_client_sets_its_routes_and_waits_for_the_simulator(image):
    """Upstream's runner gives an endpoint its addresses, and nothing more."""
    script = """
        ip link set lo up
        ip link add eth0 type veth peer name far
        ip address add 193.167.0.100/24 dev eth0
        ip address add fd00:cafe:cafe::100/64 dev eth0 nodad
        ip link set far up && ip link set eth0 up
        export ROLE=client TESTCASE=http3 REQUESTS=https://nowhere.invalid:443/f
        timeout 1 bash /peer/entrypoint.sh; echo "status $?"
        ip route; ip -6 route; ethtool -k eth0
    """
    options = ["--rm", "--network=none", "--cap-add=NET_ADMIN", "--add-host=sim:127.0.0.1"]
    options += [f"--sysctl=net.ipv6.conf.{scope}.disable_ipv6=0" for scope in ("all", "default")]
    said = cli.docker("run", *options, "--entrypoint=bash", image("curl"), "-c", script)
    assert "status 124" in said and "tx-checksumming: off" in said
    assert "193.167.0.0/16 via 193.167.0.2" in said and "193.167.0.0/24" not in said
    assert "fd00:cafe:cafe::/48 via fd00:cafe:cafe::2" in said
