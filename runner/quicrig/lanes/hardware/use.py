"""Whether a host, or someone else on it, is using a device. No I/O."""

from quicrig.lanes.hardware.facts import Facts, Function

_USERSPACE_DRIVERS = ("vfio-pci", "igb_uio", "uio_pci_generic", "pci-stub")


def free_ports(facts: Facts) -> list[Function]:
    """Those that may be suggested, the fastest first. A port without a link has no speed."""
    free = [port for port in facts.ports if not why_not_free(port, facts)]
    return sorted(free, key=lambda port: -(port.links[0].speed_mbps or 0))


def why_not_free(function: Function, facts: Facts) -> str:
    if problem := why_unusable(function) or why_taken(function, facts):
        return problem
    use = facts.use_of(function)
    return use and f"is up and carries {use}, so it is in use. Choose another"


def why_unusable(function: Function) -> str:
    if function.driver in _USERSPACE_DRIVERS:
        return (
            f"is bound to {function.driver}, so someone else may be using it. If not, give it "
            "back to its kernel driver"
        )
    if not function.driver:
        return "has no driver. Load or bind its kernel driver"
    if not function.links:
        return "has no interface here, so someone else is using it in another network namespace"
    if len(function.links) > 1:
        return "has several interfaces, as in switchdev mode, which is not supported"
    return ""


def why_taken(function: Function, facts: Facts) -> str:
    """The uses that no key of a profile overrides."""
    [link] = function.links
    if carried := facts.carried_by(function):
        return f"carries {carried}, so taking it would cut the host off. Choose another"
    if link.uppers:
        return f"is in use by {', '.join(link.uppers)}. Choose another, or remove that first"
    if link.has_xdp_program:
        return "runs someone else's XDP program. Choose another, or detach that first"
    return ""
