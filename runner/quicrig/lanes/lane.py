"""A lane: the holders that Compose starts, and what is done to them between cells."""

import secrets
import string
import time
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field

from quicrig.basics import resources
from quicrig.basics.errors import FatalHostError, HostError
from quicrig.evidence import ROLES, Content
from quicrig.hosts.docker import PAUSE_S, TRIES, Docker, require_kept
from quicrig.hosts.ownership import LANE_LABEL, OWNER_LABEL, RUN_LABEL, remove_labelled
from quicrig.lanes.attach import Command, Place, Step, Wiring
from quicrig.lanes.certificates import make_chain
from quicrig.lanes.holder import Holder, HolderLost
from quicrig.planning.addresses import hosts_file
from quicrig.planning.cell import Cell
from quicrig.planning.limits import LOG_FOLDER_BYTES, MAX_LOG_BYTES

# As in simulated.yml and shaped.yml.
SIMULATOR_CPU_SHARES, _SHAPER_CPU_SHARES = 8192, 262_144
CAPTURE_FILE = "/logs/trace.pcapng"
_SLOWEST_FILE_BYTES_PER_S = 20e6
_FURTHER_FILES: Mapping[Place, str] = {"sim": "simulated.yml", "capture": "capture.yml"}


@dataclass(frozen=True)
class LaneSpec:
    run_id: str
    owner: str
    tools_image: str
    # The simulator's or the shaper's. Without it, nothing stands between the endpoints.
    sim_image: str | None
    # Room for the largest cell's files at least.
    files_bytes: int
    # Only for `--collect perf`.
    perf_image: str = ""
    # Small pages cost a server a tenth of its time, in page faults.
    has_huge_files: bool = False
    is_shaped: bool = False


@dataclass(frozen=True, eq=False)
class Engine:
    """The Docker engine that a holder and its endpoint run on."""

    docker: Docker
    # What another host's engine calls its copies of this host's images.
    copies: dict[str, str] = field(default_factory=dict)

    def image(self, local: str) -> str:
        return self.copies.get(local, local)


class Lane:
    def __init__(
        self, docker: Docker, spec: LaneSpec, apart: Mapping[Place, Engine] | None = None
    ) -> None:
        """With `apart`, the holders run on those engines and share nothing."""
        places: tuple[Place, ...] = (*ROLES, "sim") if spec.sim_image else ROLES
        self.engines = apart or dict.fromkeys(places, Engine(docker))
        self._files = ["lane.yml", *(["together.yml"] if apart is None else [])]
        self._files += [file for place, file in _FURTHER_FILES.items() if place in self.engines]
        self._files += ["shaped.yml"] * spec.is_shaped
        self.name = f"quicrig-{spec.run_id}-{secrets.token_hex(3)}"
        self.labels = {RUN_LABEL: spec.run_id, OWNER_LABEL: spec.owner, LANE_LABEL: self.name}
        self.holders: dict[Place, Holder] = {}
        self.perf_image = spec.perf_image
        # The ID of the container that the simulator or the shaper runs in.
        self.link_id = ""
        self._spec = spec
        self._served: dict[tuple[int, ...], Mapping[str, Content]] = {}
        self._repeated: dict[tuple[str, int], Content] = {}

    @property
    def is_on_one_host(self) -> bool:
        return self.engines["server"].docker is self.engines["client"].docker

    def has_room_for(self, cell: Cell) -> bool:
        return sum(cell.file_sizes) <= self._spec.files_bytes

    def start(self) -> None:
        for _ in range(TRIES - 1):
            try:
                return self._start()
            except FatalHostError:
                raise
            except HostError:
                # Compose 1 cannot make a container anew, so each try begins with nothing.
                self.close()
                time.sleep(PAUSE_S)
        return self._start()

    def _start(self) -> None:
        spec = self._spec
        files = [resources.COMPOSE / file for file in self._files]
        variables = {
            "LANE": self.name,
            "RUN_ID": spec.run_id,
            "RUN_OWNER": spec.owner,
            "SIM_IMAGE": spec.sim_image or "",
            "FILES_BYTES": str(spec.files_bytes + MAX_LOG_BYTES),
            "FILES_PAGES": ",huge=within_size" if spec.has_huge_files else "",
            "LOGS_BYTES": str(LOG_FOLDER_BYTES),
        }
        for engine in dict.fromkeys(self.engines.values()):
            places = [place for place in self.engines if self.engines[place] is engine]
            variables["TOOLS_IMAGE"] = engine.image(spec.tools_image)
            engine.docker.compose_up(self.name, files, variables, places)
            for place in places:
                self.holders[place] = Holder(engine.docker, f"{self.name}-{place}")
        if "sim" in self.holders:
            simulator = self.engines["sim"].docker.container(self.holders["sim"].container)
            shares = _SHAPER_CPU_SHARES if spec.is_shaped else SIMULATOR_CPU_SHARES
            require_kept(simulator, {"CpuShares": shares})
            self.link_id = simulator["Id"]

    def grants_memlock(self, place: Place) -> bool:
        engine = self.engines[place]
        return engine.docker.grants_memlock(engine.image(self._spec.tools_image), self.labels)

    def close(self) -> None:
        with ExitStack() as each:
            while self.holders:
                each.callback(self.holders.popitem()[1].close)
            for engine in set(self.engines.values()):
                each.callback(remove_labelled, engine.docker, LANE_LABEL, self.name)

    def require_holders(self) -> None:
        """It asks nothing of them, so it may be called while a transfer is measured."""
        for place, holder in self.holders.items():
            if holder.has_ended:
                raise HolderLost(f"the {place}'s holder, {holder.container}, has stopped")

    def reset(self) -> dict[Place, int]:
        """Gives each holder a new namespace and empty folders. Returns their process IDs."""
        written = {
            "server": ["/logs", "/downloads", "/memif"],
            "client": ["/logs", "/downloads"],
            "sim": ["/logs"],
            "capture": ["/logs"],
        }
        for place, holder in self.holders.items():
            holder.call("empty_folders", folders=written[place])
        return {place: holder.call("renew_namespace") for place, holder in self.holders.items()}

    def take(self, steps: Iterable[Step]) -> None:
        for place, commands in steps:
            self.holders[place].call("run_in_turn", commands=commands)

    def furnish(self, cell: Cell, wiring: Wiring) -> Mapping[str, Content]:
        """Puts certificates, names and the files to serve in place, and returns the files."""
        certificates = {
            f"/certs/{name}": pem for name, pem in make_chain(cell.test.long_chain).items()
        }
        for role in ROLES:
            # An endpoint shares these three files with its holder, and may have changed them.
            names = {
                "/etc/hosts": hosts_file(role, wiring.addresses, wiring.sim_addresses[role]),
                "/etc/hostname": f"{role}\n",
                "/etc/resolv.conf": "",
            }
            self.holders[role].call(
                "write_files", texts=certificates | names, folders=["/logs/qlog"]
            )
        # A large file takes longer to make than to fetch, and endpoints cannot change it.
        sizes = cell.file_sizes
        if not (cell.is_direct and sizes in self._served):
            self._make_files(cell)
        if not cell.repeated_bytes:
            return self._served[sizes]
        return {name: self._as_repeated(name, cell.repeated_bytes) for name in self._served[sizes]}

    def _as_repeated(self, name: str, size: int) -> Content:
        if (name, size) not in self._repeated:
            holder, extra_s = self.holders["server"], time_for([size])
            digest = holder.call("digest_repeated", name=name, size=size, extra_s=extra_s)
            self._repeated[name, size] = Content(size, digest)
        return self._repeated[name, size]

    def _make_files(self, cell: Cell) -> None:
        sizes = cell.file_sizes
        needed = sum(map(sum, (*self._served, sizes)))
        if not cell.is_direct or needed > self._spec.files_bytes:
            self._served = {}
        wanted = {_random_name(cell.test.file_name_length or 12): size for size in sizes}
        digests = self.holders["server"].call(
            "make_files", sizes=wanted, keeps_others=bool(self._served), extra_s=time_for(sizes)
        )
        self._served[sizes] = {name: Content(size, digests[name]) for name, size in wanted.items()}


def capture_command(snap_length: int) -> Command:
    room_kb = MAX_LOG_BYTES * 9 // 10_000
    limits = ("-s", str(snap_length), "-B", "64", "-a", f"filesize:{room_kb}")
    return "dumpcap", "-q", "-i", "eth0", *limits, "-w", CAPTURE_FILE


def time_for(sizes: Iterable[int]) -> float:
    """How long writing or digesting these files may take."""
    return sum(sizes) / _SLOWEST_FILE_BYTES_PER_S


def _random_name(length: int) -> str:
    letters = string.ascii_lowercase
    return "".join(letters[byte % len(letters)] for byte in secrets.token_bytes(length))
