"""The rows of `quicrig hw discover`."""

from quicrig.lanes.hardware.facts import Facts
from quicrig.lanes.hardware.survey import describe_card
from quicrig.lanes.hardware.system import System
from quicrig.lanes.hardware.use import why_not_free


def list_ports(system: System, facts: Facts) -> list[dict[str, object]]:
    return [
        {
            "host": system.host.name,
            "port": port.address,
            "interface": " ".join(link.name for link in port.links),
            **describe_card(system, port),
            "speed_mbps": port.links[0].speed_mbps if port.links else None,
            "numa_node": port.numa_node,
            "iommu_group": port.iommu_group or None,
            "total_vfs": port.total_vfs,
            "vfs": [{"address": vf, "driver": facts.functions[vf].driver} for vf in port.vfs],
            "not_free": why_not_free(port, facts).partition(", so ")[0].partition(". ")[0],
        }
        for port in facts.ports
    ]
