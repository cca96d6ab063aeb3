"""What an endpoint's container is given: upstream's contract, and the tuned extension. No I/O."""

from collections.abc import Iterable, Mapping

from quicrig.evidence import Role
from quicrig.hosts.docker import label_options
from quicrig.lanes.attach import Needs
from quicrig.planning.cell import Cell
from quicrig.planning.limits import Limits, writes_logs
from quicrig.planning.settings import as_told
from quicrig.stacks.entries import CONTRACT

KEYLOG_FILE = "keys.log"
REPORT_FILE = "report.json"
# If the whole host runs out of memory, the kernel is to end the largest endpoint and nothing else.
OOM_SCORE = 1000
INHERITED_VARIABLES = ("SERVER_PARAMS", "CLIENT_PARAMS", "CRON")


def variables(
    cell: Cell, role: Role, files: Iterable[str], needs: Needs, inherited: Mapping[str, str]
) -> dict[str, str]:
    """`inherited` is the runner's own environment, of which upstream passes on two variables."""
    stack = cell.stack(role)
    query = f"?size={cell.repeated_bytes}" if cell.repeated_bytes else ""
    urls = [f"https://{cell.test.host}:443/{name}{query}" for name in [*files] or [""]]
    parameters = f"{role.upper()}_PARAMS"
    is_quiet = not writes_logs(cell, role)
    common = {
        "ROLE": role,
        "TESTCASE": _testcase(cell, role),
        "REQUESTS": " ".join(urls) if role == "client" and cell.test.host else "",
        "PROTOCOLS": "",
        "SSLKEYLOGFILE": "" if is_quiet else f"/logs/{KEYLOG_FILE}",
        "QLOGDIR": "" if is_quiet else "/logs/qlog/",
        parameters: inherited.get(parameters, ""),
        "CRON": inherited.get("CRON", ""),
    }
    if role == "client" and cell.sink == "none":
        common["QUICRIG_SINK"] = "none"
    if not stack.is_tuned:
        return common
    if role == "client" and cell.test.perf:
        common["QUICRIG_WORKLOAD"] = cell.test.perf.workload
    if cell.logs_congestion(role):
        common["QUICRIG_CONGESTION"] = "on"
    return {
        **common,
        "QUICRIG_CONTRACT": CONTRACT,
        "QUICRIG_TEST": cell.test.name,
        "QUICRIG_DATAPATH": stack.datapath,
        **needs.variables,
        **settings_as_variables(cell.told(role)),
    }


def _testcase(cell: Cell, role: Role) -> str:
    stack = cell.stack(role)
    if cell.speaks_perf:
        return "perf"
    if cell.settings.get("http") == "3" and not stack.understands("http"):
        return "http3"
    if cell.settings.get("resume") == "on" and not stack.is_tuned:
        return "resumption"
    return cell.test.testcase_for(role)


def settings_as_variables(told: Mapping[str, str]) -> dict[str, str]:
    return {f"QUICRIG_{name.upper()}": as_told(name, value) for name, value in told.items()}


def capabilities(needs: Needs, environment: Mapping[str, str]) -> list[str]:
    """Upstream's one, and more only for a datapath or a setting that was asked for."""
    pins_pages = environment.get("QUICRIG_MSG_ZEROCOPY") == "on"
    return [*dict.fromkeys(("NET_ADMIN", *needs.capabilities, *["IPC_LOCK"] * pins_pages))]


def resources(needs: Needs, limits: Limits) -> dict[str, object]:
    """What `container_options` must lead to, in the words of `docker inspect`."""
    return {
        "CpusetCpus": ",".join(map(str, needs.cores)),
        "Memory": limits.memory_bytes,
        "PidsLimit": limits.processes,
    }


def container_options(
    lane: str,
    role: Role,
    needs: Needs,
    limits: Limits,
    environment: Mapping[str, str],
    labels: Mapping[str, str],
) -> list[str]:
    """The options of `docker create`."""
    mounts = [
        (f"{role}-www", "/www,readonly"),
        (f"{role}-certs", "/certs,readonly"),
        (f"{role}-downloads", "/downloads"),
        (f"{role}-logs", "/logs"),
        *needs.volumes.items(),
    ]
    return [
        "--interactive",
        "--tty",
        "--log-driver=none",
        f"--network=container:{lane}-{role}",
        *(f"--cap-add={capability}" for capability in capabilities(needs, environment)),
        # As in a namespace that Docker has made, any user may bind port 443.
        "--sysctl=net.ipv4.ip_unprivileged_port_start=0",
        f"--memory={limits.memory_bytes}",
        f"--memory-swap={limits.memory_bytes}",
        f"--pids-limit={limits.processes}",
        f"--oom-score-adj={OOM_SCORE}",
        *([f"--cpuset-cpus={','.join(map(str, needs.cores))}"] if needs.cores else []),
        *(f"--mount=type=volume,volume-nocopy,src={lane}-{v},dst={at}" for v, at in mounts),
        *label_options(labels),
        *(f"--env={name}={value}" for name, value in environment.items()),
    ]
