"""`goodput` in ns-3, on the links that the part `wide_area` also gives to the shaper."""

from dataclasses import replace

from quicrig.planning.catalog import load_tests
from quicrig.testcase import MiB

# One bandwidth-delay product, in packets.
LINK = "--delay=10ms --bandwidth=100Mbps --queue=165"
LOSSY = f"drop-rate {LINK} --rate_to_client=0.1 --rate_to_server=0.1"
GOODPUT = load_tests()["goodput"]

TESTS = [
    replace(
        GOODPUT, name="clean", abbreviation="CL", scenario=f"simple-p2p {LINK}", files=(32 * MiB,)
    ),
    replace(GOODPUT, name="lossy", abbreviation="LO", scenario=LOSSY, files=(16 * MiB,)),
]
