"""What an endpoint's container is given: upstream's contract, and the tuned extension. No I/O."""

from collections.abc import Iterable, Mapping

from quicrig.attach import Needs
from quicrig.docker import label_options
from quicrig.evidence import Role
from quicrig.plan import Cell
from quicrig.settings import as_told
from quicrig.stacks import CONTRACT

KEYLOG_FILE = "keys.log"
REPORT_FILE = "report.json"


def variables(
    cell: Cell, role: Role, files: Iterable[str], needs: Needs, inherited: Mapping[str, str]
) -> dict[str, str]:
    """`inherited` is the runner's own environment, of which upstream passes on two variables."""
    stack = cell.stack(role)
    urls = [f"https://{cell.test.host}:443/{name}" for name in [*files] or [""]]
    is_told_http3 = cell.settings.get("http") == "3" and not stack.understands("http")
    parameters = f"{role.upper()}_PARAMS"
    # Upstream always names both logs, and several of its images fail without them.
    is_quiet = cell.is_direct and stack.entry.has_optional_logs
    common = {
        "ROLE": role,
        "TESTCASE": "http3" if is_told_http3 else cell.test.testcase_for(role),
        "REQUESTS": " ".join(urls) if role == "client" else "",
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
    return {
        **common,
        "QUICRIG_CONTRACT": CONTRACT,
        "QUICRIG_TEST": cell.test.name,
        "QUICRIG_DATAPATH": stack.datapath,
        **needs.variables,
        **{f"QUICRIG_{k.upper()}": as_told(k, value) for k, value in cell.told(role).items()},
    }


def container_options(
    lane: str, role: Role, needs: Needs, environment: Mapping[str, str], labels: Mapping[str, str]
) -> list[str]:
    """The options of `docker create`."""
    mounts = [
        (f"{role}-www", "/www,readonly"),
        (f"{role}-certs", "/certs,readonly"),
        (f"{role}-downloads", "/downloads"),
        (f"{role}-logs", "/logs"),
        *needs.volumes.items(),
    ]
    # IPC_LOCK stands in for upstream's memlock limit, which not every engine may raise.
    capabilities = dict.fromkeys(("NET_ADMIN", "IPC_LOCK", *needs.capabilities))
    return [
        "--interactive",
        "--tty",
        "--log-driver=none",
        f"--network=container:{lane}-{role}",
        *(f"--cap-add={capability}" for capability in capabilities),
        *([f"--cpuset-cpus={','.join(map(str, needs.cores))}"] if needs.cores else []),
        *(f"--mount=type=volume,volume-nocopy,src={lane}-{v},dst={at}" for v, at in mounts),
        *label_options(labels),
        *(f"--env={name}={value}" for name, value in environment.items()),
    ]
