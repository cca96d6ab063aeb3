"""The Rust and C++ tests, and the conformance suite over every backend, in the builder images."""

import re
import shlex

import pytest

from quicrig.basics import resources
from support import manual
from support.cli import docker, try_docker
from support.stacks import IS_FULL

# The adapter's few tests take a minute to compile, and the interop tests cover what they do.
CRATES = ["quicrig-datapath", "quicrig-endpoint", "quicrig-sdk", "quicrig-shaper"]
CRATES += ["quiche-endpoint"] * IS_FULL
CONTAINER = [
    *("--detach", "--rm", "--init", "--network=none"),
    *(f"--cap-add={name}" for name in ("NET_ADMIN", "SYS_ADMIN", "IPC_LOCK")),
    f"--volume={resources.IMPLEMENTATIONS}:/src:ro",
]

PLAIN = "QUICRIG_GSO=off QUICRIG_GRO=off QUICRIG_BATCH=off"
OFFLOADED = "QUICRIG_GSO=on QUICRIG_GRO=on QUICRIG_BATCH=on"
DPDK = "QUICRIG_DATAPATH=dpdk QUICRIG_DPDK_DEVICE="
XDP = "QUICRIG_DATAPATH=xdp QUICRIG_XDP_DEVICE=eth0"
AF_XDP = f"{DPDK}net_af_xdp,iface=eth0"
MEMIF = f"{DPDK}net_memif,socket=/tmp/memif,socket-abstract=no,role="

# The driver's variables, the reflector's, and something that the driver must have in effect.
LINKS = {
    "udp": (OFFLOADED, OFFLOADED, "batch=on busy_poll=off datapath=udp ecn=on gro=on gso=on"),
    "udp-plain": (PLAIN, OFFLOADED, "batch=off busy_poll=off datapath=udp ecn=on gro=off gso=off"),
    "udp-gso-only": (f"{PLAIN} QUICRIG_GSO=on", PLAIN, "gro=off gso=on"),
    "udp-batch-only": (f"{PLAIN} QUICRIG_BATCH=on", PLAIN, "batch=on"),
    "udp-zero-copy": ("QUICRIG_MSG_ZEROCOPY=on", "QUICRIG_MSG_ZEROCOPY=on", "msg_zerocopy=on"),
    "udp-no-ecn": ("QUICRIG_ECN=off", OFFLOADED, "ecn=off"),
    "udp-to-xdp": (OFFLOADED, XDP, "datapath=udp"),
    "xdp-to-udp": (XDP, OFFLOADED, "datapath=xdp"),
    "xdp": (XDP, XDP, "xdp_mode=native zerocopy=off"),
    "dpdk-to-xdp": (AF_XDP, XDP, "datapath=dpdk"),
    "udp-to-dpdk": (OFFLOADED, AF_XDP, "datapath=udp"),
    "dpdk-to-udp": (AF_XDP, OFFLOADED, "driver=net_af_xdp"),
    "dpdk-af-xdp": (AF_XDP, AF_XDP, "driver=net_af_xdp"),
    "dpdk-af-packet": (f"{DPDK}net_af_packet,iface=eth0", OFFLOADED, "driver=net_af_packet"),
    "dpdk-memif": (f"{MEMIF}client", f"{MEMIF}server", "driver=net_memif"),
    "dpdk-memif-zero-copy": (f"{MEMIF}client,zero-copy=yes", f"{MEMIF}server", "zerocopy=on"),
}


@pytest.fixture(scope="module")
def builder(image):
    container = docker("run", *CONTAINER, image("quiche-builder"), "sleep", "3000")
    yield container
    docker("rm", "--force", container)


@pytest.fixture(scope="module")
def rust_tests(builder):
    """What one `cargo test` printed. It builds the examples too."""
    # Tests unwind, so every crate is compiled again. The profile's name keeps the build tools.
    quick = ["lto=false", "opt-level=0", "package.qlog.opt-level=0"]
    quick += ["package.quicrig-datapath.opt-level=1", "overflow-checks=true"]
    command = ["cargo", "test", "--release", "--frozen", *(f"--package={p}" for p in CRATES)]
    command += [f"--config=profile.release.{setting}" for setting in quick]
    return docker("exec", builder, "sh", "-c", f"{shlex.join(command)} 2>&1")


@pytest.fixture(scope="module")
def conformance(rust_tests):
    return "/target/release/examples/conformance"


@pytest.mark.parametrize("crate", [name.replace("-", "_") for name in CRATES])
def test_unit_tests(rust_tests, crate):
    results = dict(re.findall(r"deps/(\w+)-\w+\).*?test result: (\w+\. \d+)", rust_tests, re.S))
    assert re.fullmatch(r"ok\. [1-9]\d*", results[crate]), rust_tests


@pytest.mark.parametrize("link", LINKS)
def test_conformance(builder, conformance, link):
    driver, reflector, in_effect = LINKS[link]
    output = docker(
        "exec", builder, "bash", "datapath/conformance.sh", conformance, driver, reflector
    )
    assert "conforms with" in output and in_effect in output
    if reflector == XDP:
        assert "other traffic reaches the kernel" in output
        assert "no program stays attached" in output


@pytest.mark.parametrize(
    ("link", "variables", "said"),
    [
        ("type veth", "QUICRIG_ZEROCOPY=on", "zerocopy=on was asked for, but is not available"),
        ("numrxqueues 4 type veth && ethtool -L eth0 rx 4", "", "it has 4 receive queues"),
        ("type veth", "QUICRIG_MTU=9000", "a frame holds no more than 3776"),
    ],
)
def test_xdp_refuses_what_it_cannot_do(builder, conformance, link, variables, said):
    script = f"""ip link add eth0 {link} && ip link set eth0 up
        {XDP} {variables} QUICRIG_IPV4=192.0.2.1/24 {conformance} reflect"""
    done = try_docker("exec", builder, "timeout", "20", "unshare", "--net", "sh", "-c", script)
    assert "Unsupported" in done.stderr and said in done.stderr


@pytest.mark.parametrize("target", ["frame", "request"])
def test_a_fuzz_target_finds_its_way_and_no_fault(builder, target):
    run = f"bash fuzz/run.sh {target} -seed=1 -runs=300000 -max_len=5000 2>&1"
    output = docker("exec", builder, "sh", "-c", run)
    edges = [int(count) for count in re.findall(r"(?:INITED|DONE) +cov: (\d+)", output)]
    assert "Done 300000 runs" in output and edges[1] > edges[0] + 10, output[-2000:]


def test_the_simulators_parser_and_nat(image):
    options = ["--rm", "--network=none", f"--volume={resources.COMPOSE / 'sim'}:/sim:ro"]
    output = docker("run", *options, image("toolchain"), "sh", "/sim/test/run.sh")
    assert re.search(r"test cases: +([1-9]\d*) \| +\1 passed", output), output


@pytest.fixture(scope="module")
def c_example(image, builder, conformance, tmp_path_factory):
    """A container of the image that the manual's recipe builds, with the driver added."""
    folder = tmp_path_factory.mktemp("bypass")
    for name in ("sdk", "runtime"):
        image(name)
    dockerfile, recipe = (
        manual.blocks("sdk.md", "Packets alone", kind) for kind in ("dockerfile", "sh")
    )
    (folder / "Dockerfile").write_text(dockerfile)
    manual.follow(recipe.replace("my/echo", "quicrig-test/echo"), folder)
    released = resources.ROOT / "runner/tests/fixtures/c3826a9/sdk"
    link = "cc -I/old -o /out/released /old/echo.c $(pkg-config --libs quicrig-datapath)"
    mounts = (f"--volume={released}:/old:ro", f"--volume={folder}:/out")
    docker("run", "--rm", "--network=none", *mounts, image("sdk"), "sh", "-c", link)
    docker("cp", f"{builder}:{conformance}", folder)
    options = [*CONTAINER, f"--volume={folder}:/built:ro", "--entrypoint=sleep"]
    container = docker("run", *options, "quicrig-test/echo", "3000")
    yield container
    docker("rm", "--force", container)


@pytest.mark.parametrize(
    ("datapath", "variables"), [("udp", OFFLOADED), ("xdp", XDP), ("dpdk", AF_XDP)]
)
@pytest.mark.parametrize("program", ["/usr/local/bin/endpoint", "/built/released"])
def test_the_c_example_conforms_on_every_backend(c_example, program, datapath, variables):
    """`released` is the first release's example, with that release's header."""
    script = ("bash", "/src/datapath/conformance.sh", "/built/conformance")
    output = docker("exec", c_example, *script, OFFLOADED, variables, program)
    assert re.search(f"ready with.* datapath={datapath}", output) and "conforms with" in output
