"""Made-up runs that together compare the datapaths."""

from quicrig.results.model import StackInfo
from support.runs import measured, run_of, saved

PLAIN = {"gso": "off", "gro": "off"}
OFFLOADED = {"gso": "on", "gro": "on"}


def itself(stack, median, link="veth", **fields):
    rates = [median * share for share in (0.9, 0.98, 1, 1.01, 1.05, 0.97, 1.2)]
    samples = [{"goodput_mbps": rate, "verified": True} for rate in rates]
    return measured([], server=stack, client=stack, link=link, samples=samples, **fields)


def datapath_runs(folder):
    """`c` lacks the baseline, and `b` has another image on the memif."""
    cells = {
        "sockets": [
            *(itself(stack, rate, settings=PLAIN) for stack, rate in (("a", 1000), ("b", 500))),
            *(itself(stack, 4000, settings=OFFLOADED) for stack in "ac"),
        ],
        "veth": [itself("a-dpdk", 1500)],
        "memif": [itself(f"{stack}-dpdk", 5000, "memif") for stack in "abc"],
    }
    runs = []
    for night, (name, own) in enumerate(cells.items()):
        stacks = {
            cell.server: StackInfo(
                tier="tuned",
                datapath="udp" if name == "sockets" else "dpdk",
                image_id="two" if cell.server == "b-dpdk" else "one",
            )
            for cell in own
        }
        profile = "local-memif" if name == "memif" else "local"
        run = run_of(*own, stacks=stacks, profile=profile, start_time=1e9 + night)
        runs.append(saved(folder / name, run))
    return runs
