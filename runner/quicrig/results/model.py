"""The recorded run, `run.json`. Tables, exports and the dashboard read this and nothing else."""

import statistics
from enum import StrEnum
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, JsonValue, model_validator

from quicrig.basics.errors import UsageError
from quicrig.basics.inputs import load_json, validated
from quicrig.results.metrics import GOODPUT, TCP_GOODPUT, Metric

FORMAT = 1
RUN_FILE = "run.json"
MAX_RESULT_BYTES = 256 << 20

# They say how often and how patiently a cell is tried, and not what is tried.
_INCIDENTAL_SETTINGS = (
    *("repetitions", "max_repetitions", "warmup", "retakes", "precision", "min_effect"),
    *("timeout", "seed", "max_memory", "max_processes"),
)

# A sample's marks.
DISTURBED, SHORT, CLIENT_LIMITED = "disturbed", "short", "client-limited"

Role = Literal["server", "client"]
ROLES: tuple[Role, Role] = ("server", "client")
Collector = Literal["perf", "gaps"]
# Why the endpoints are started, in running order. Only "result" gives a verdict or a sample.
Purpose = Literal["warmup", "result", Collector]


class Outcome(StrEnum):
    PASSED = "passed"
    UNSUPPORTED = "unsupported"
    SKIPPED = "skipped"
    FAILED = "failed"
    ERROR = "error"


class Record(BaseModel):
    """Unknown keys are ignored, so that a format can gain fields without a new version."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class EndpointSample(Record):
    """What a tuned endpoint said about itself."""

    effective: dict[str, str] = {}
    counters: dict[str, int] = {}


class Cost(Record):
    """What one role spent on a sample's transfer. None stands for "could not be measured"."""

    # Its own processes' time, and the kernel's on its behalf.
    cpu_s_per_gib: float | None = None
    # For an endpoint that polls: the part of that which moved packets.
    useful_cpu_s_per_gib: float | None = None
    cycles_per_byte: float | None = None
    # In place of those three, for a sample of requests. A new connection's includes its handshake.
    cpu_us_per_request: float | None = None
    useful_cpu_us_per_request: float | None = None
    # The share of the transfer's time in which it had work to do; idle polling is not work.
    busy_share: float | None = None
    packets_per_burst: float | None = None
    retransmissions: int | None = None
    # Received packets lost before the stack saw them, by place: "socket", "ring" or "nic".
    drops: dict[str, int | None] = {}


class Shape(Record):
    """A shaped direct link. Each direction has a bottleneck like this."""

    # One way.
    delay_ms: float
    bandwidth_mbps: float
    queue_bytes: int
    # The share of the packets that are lost at random.
    loss: float = 0
    aqm: str = "taildrop"
    # The congestion controller of a kernel TCP flow that shares the link, if there is one.
    competitor: str = ""


class Series(Record):
    """A sample on a shaped link, in equal steps from the start of its clock."""

    step_s: float
    # By the name of a metric. None stands for a step that gave no value.
    values: dict[str, tuple[float | None, ...]]


class Sample(Record):
    goodput_mbps: float | None = None
    # Every other figure, by the name of its metric.
    metrics: dict[str, float] = {}
    # Samples of an image and of its baseline with the same number were taken back to back.
    repetition: int | None = None
    # Why it is in doubt. The warnings say it in words.
    marks: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    # "client" (its report), "link-counters" or "capture".
    clock: str = ""
    bytes: int | None = None
    duration_s: float | None = None
    # For a measurement of requests: how many were answered, failed or stayed unanswered.
    requests: int | None = None
    failed: int | None = None
    unfinished: int | None = None
    # A coarse histogram of the answered ones: rising pairs of a time and a count.
    latencies_us: tuple[tuple[float, int], ...] = ()
    verified: bool = False
    # What the runner could confirm by itself, such as "digest", "lifetime" and "link-bytes".
    checks: tuple[str, ...] = ()
    sampling_period_ms: float | None = None
    # The competing TCP flow of `crosstraffic`, or of the setting `competitor`.
    tcp_goodput_mbps: float | None = None
    series: Series | None = None
    server: EndpointSample | None = None
    client: EndpointSample | None = None
    # By role.
    costs: dict[str, Cost] = {}
    # "server", "client", "both", "link" or "neither"; empty if there is no telling.
    limit: str = ""
    # The other columns of its row, in a run imported from a table.
    columns: dict[str, str] = {}

    def value(self, metric: Metric) -> float | None:
        own = {GOODPUT.name: self.goodput_mbps, TCP_GOODPUT.name: self.tcp_goodput_mbps}
        return self.metrics.get(metric.name, own.get(metric.name))


class CpuProfile(Record):
    """Where one role's working time went, from `--collect perf`."""

    # "cycles", or "cpu-clock" where the CPU offers no counters.
    event: str
    # Shares that add up to 1: "io", "packet_io", "crypto", "connection_management", "general".
    categories: dict[str, float]
    # The stack samples behind them, and the share of all samples left out as idle polling.
    samples: int
    idle_share: float = 0
    # The part of the work that ran in quicrig's own Rust, and in what was inlined into it.
    own_code_share: float | None = None
    # An SVG file, relative to the run's folder.
    flame_graph: str = ""


class Gaps(Record):
    """The spacing of the server's packets, from `--collect gaps`."""

    # "capture", "capture-host" or "datapath" (the sender's own timestamps).
    source: str
    packets: int
    # Rising points of the distribution: a gap in microseconds, and the share of gaps up to it.
    cdf: tuple[tuple[float, float], ...]


class Cause(Record):
    """Why an attempt failed, in a form by which cells can be grouped."""

    # The side at fault. None if that cannot be told.
    side: Role | None = None
    # The start of the reason, without the details of this one attempt.
    summary: str
    # The end of the reason, if it has been explained: how the failure showed.
    symptom: str = ""


class Attempt(Record):
    """One start of a server and a client: a test's try, or a measurement's repetition."""

    outcome: Outcome
    reason: str = ""
    cause: Cause | None = None
    purpose: Purpose = "result"
    repetition: int = 1
    seed: int | None = None
    # The simulated or shaped link fell behind, so the attempt says nothing about the endpoints.
    unfaithful: bool = False
    duration_s: float = 0
    # The part of that time spent dissecting the captures and checking them.
    judging_s: float = 0
    # The part of that which went into finding a failure's cause.
    diagnosing_s: float = 0
    # A folder relative to the run's, and the main files relative to that folder.
    logs: str = ""
    files: tuple[str, ...] = ()


class CardInfo(Record):
    """One role's end of a link between network cards."""

    host: str = ""
    cpu: str = ""
    kernel: str = ""
    cores: tuple[int, ...] = ()
    numa_node: int | None = None
    # The physical port, by its PCI address, and its VF if one was used.
    port: str = ""
    vf: int | None = None
    model: str = ""
    # The kernel's, of the port. A DPDK endpoint names its own driver in each sample.
    driver: str = ""
    driver_version: str = ""
    firmware: str = ""
    speed_mbps: int | None = None
    mtu: int | None = None
    irq_cores: tuple[int, ...] | None = None
    # The port's flow control under the kernel's driver: "on", "off", "rx" or "tx".
    pause: str = ""
    # Only if they were the port's own, and so are not in the profile.
    ipv4: str = ""
    gateway: str = ""


class HardwareInfo(Record):
    profile: str = ""
    # False for two VFs of one port, which the card joins by itself.
    crosses_wire: bool
    server: CardInfo
    client: CardInfo


class HostInfo(Record):
    cpu: str = ""
    cores: int | None = None
    kernel: str = ""
    engine: str = ""
    governor: str = ""
    # Whether the kernel can keep a served file in transparent huge pages.
    has_huge_files: bool | None = None


class Average(Record):
    """All that upstream's result file keeps of a measurement."""

    mean_mbps: float
    deviation_mbps: float | None = None


class Figure(Record):
    """An imported measurement's result that is no goodput."""

    # As the file has it. The others are known only if it is a number with a unit.
    text: str
    mean: float | None = None
    deviation: float | None = None
    unit: str = ""
    values: tuple[float, ...] = ()


class CellResult(Record):
    server: str
    client: str
    test: str
    settings: dict[str, str] = {}
    outcome: Outcome
    reason: str = ""
    # Of a failure. `results.causes` reads one from the reason where this is absent.
    cause: Cause | None = None
    warnings: tuple[str, ...] = ()
    duration_s: float = 0
    samples: tuple[Sample, ...] = ()
    # Taken before the samples, and part of no figure.
    warmups: tuple[Sample, ...] = ()
    # Disturbed, and part of no figure. Only a cell with no others has such among its samples.
    set_aside: tuple[Sample, ...] = ()
    attempts: tuple[Attempt, ...] = ()
    # It passed only after an attempt that failed.
    flaky: bool = False
    # What carried the packets: a scenario string, "veth", "shaped veth", "memif", or words for a
    # link of cards.
    link: str = ""
    shape: Shape | None = None
    hardware: HardwareInfo | None = None
    # By role, the CPUs to which it was pinned.
    cores: dict[str, tuple[int, ...]] = {}
    # By role. These and the gaps come from repetitions of their own, which give no sample.
    cpu_profiles: dict[str, CpuProfile] = {}
    gaps: Gaps | None = None
    # A shell command that runs this cell again.
    command: str = ""
    # The reason that a file of known failures gives for this outcome.
    known_failure: str = ""
    # In place of samples, in a run imported from upstream.
    average: Average | None = None
    figure: Figure | None = None
    # In place of the run's, in a run merged from machines that differ.
    host: HostInfo | None = None

    @property
    def essential_settings(self) -> dict[str, str]:
        """Those that make it another cell than its namesake in another run."""
        return {
            key: value
            for key, value in self.settings.items()
            if key.rpartition(".")[2] not in _INCIDENTAL_SETTINGS
        }

    @property
    def marks(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(mark for sample in self.samples for mark in sample.marks))

    @property
    def is_in_doubt(self) -> bool:
        return not {DISTURBED, SHORT}.isdisjoint(self.marks)

    def values(self, metric: Metric) -> list[float]:
        """Upstream's mean does not say how many values it has behind it, so it counts as one."""
        if self.average:
            return [self.average.mean_mbps] if metric == GOODPUT else []
        return [value for sample in self.samples if (value := sample.value(metric)) is not None]

    def median(self, metric: Metric) -> float | None:
        return statistics.median(values) if (values := self.values(metric)) else None


class Library(Record):
    name: str
    version: str = ""
    origin: str = ""


class StackInfo(Record):
    image: str = ""
    # The digest of the image's configuration, which covers its layers.
    image_id: str = ""
    # Its digests in the registries that it came from, as `docker pull` takes them.
    image_digests: tuple[str, ...] = ()
    image_created: str = ""
    tier: Literal["stock", "tuned", "unknown"] = "stock"
    datapath: str = "udp"
    # As a run's `imported_from`. Stacks of different sources share no more than a name.
    source: str = ""
    # The stack whose earlier image this is, from `--baseline`.
    baseline_of: str = ""
    url: str = ""
    version: str = ""
    # Who published the library's source, such as "a third party's copy in ...".
    origin: str = ""
    # The QUIC library first, and then what it runs on.
    libraries: tuple[Library, ...] = ()
    # Its compilers were guided by a profile of its own work.
    is_profile_guided: bool = False


class TestInfo(Record):
    abbreviation: str
    description: str = ""
    is_measurement: bool = False
    # The first is the headline, which tables show and the gate judges.
    metrics: tuple[Metric, ...] = Field((GOODPUT,), min_length=1)


class Selection(Record):
    """What the command line asked for, kept so that `--resume` needs only the directory."""

    servers: tuple[str, ...] = ()
    clients: tuple[str, ...] = ()
    tests: tuple[str, ...] = ()
    must_include: str = ""
    settings: tuple[str, ...] = ()
    sweeps: tuple[str, ...] = ()
    profile: str = "local"
    implementations: str = ""
    replacements: tuple[str, ...] = ()
    # Items of the form NAME=IMAGE.
    baselines: tuple[str, ...] = ()
    testcases: tuple[str, ...] = ()
    # Items of the form NAME=FOLDER.
    sources: tuple[str, ...] = ()
    upstream_images: bool = False
    # Such as "2/4".
    shard: str = ""
    # The earlier run whose images are used.
    pin: str = ""
    known_failures: str = ""
    # Only the pairs of a stack with itself.
    same_stack: bool = False
    collect: tuple[Collector, ...] = ()
    # The title of the experiment that it came from.
    experiment: str = ""


class Options(Record):
    """How the selection is run. `--resume` keeps each, unless it is given anew."""

    jobs: int | None = None
    retries: int = 0
    saves_files: bool = False
    # A further place for upstream's result file.
    json_file: str = ""


class Run(Record):
    format: int = FORMAT
    id: str = ""
    quicrig_version: str = ""
    # Unix seconds.
    start_time: float | None = None
    end_time: float | None = None
    # Cells that were planned; an interrupted run holds fewer.
    planned_cells: int | None = None
    # In a shard and in a merge of shards: the name of every cell of the whole matrix.
    matrix: tuple[str, ...] = ()
    # "upstream", "tum" or "table", if `quicrig import` made the run.
    imported_from: str = ""
    seed: int | None = None
    profile: str = ""
    # What the profile said, without its defaults, or what an imported file says of its conditions.
    profile_values: dict[str, JsonValue] = {}
    # What else the results depend on, such as the simulator's image and each test's definition.
    apparatus: dict[str, str] = {}
    host: HostInfo = HostInfo()
    # What one kernel TCP flow reaches on the profile's link, where the link carries TCP.
    tcp_ceiling_mbps: float | None = None
    # The experiment file's title, if the run came from one.
    experiment: str = ""
    servers: tuple[str, ...] = ()
    clients: tuple[str, ...] = ()
    stacks: dict[str, StackInfo] = {}
    # By name, in running order.
    tests: dict[str, TestInfo] = {}
    # Remarks on the whole run, such as that a stack fails with every peer.
    notes: tuple[str, ...] = ()
    selection: Selection | None = None
    options: Options | None = None
    cells: tuple[CellResult, ...]
    # Cells with repetitions or retries still to come. Their outcome is not final.
    unfinished: tuple[CellResult, ...] = ()

    @model_validator(mode="after")
    def _nothing_assumed_of_imported_stacks(self) -> Self:
        """No imported file says how a stack was built or sends its packets."""
        told = {"source": self.imported_from, "tier": "unknown", "datapath": "unknown"}
        for name in (*self.servers, *self.clients) if self.imported_from else ():
            self.stacks[name] = self.stacks.get(name, StackInfo()).model_copy(update=told)
        return self

    def metrics_of(self, cell: CellResult) -> tuple[Metric, ...]:
        return self.tests[cell.test].metrics if cell.test in self.tests else (GOODPUT,)

    def headline_of(self, cell: CellResult) -> Metric:
        return self.metrics_of(cell)[0]

    @property
    def lacking_cells(self) -> int:
        """How many were planned and have no final outcome."""
        return max((self.planned_cells or 0) - len(self.cells), len(self.unfinished))


def folder_of(location: Path) -> Path:
    return location if location.is_dir() else location.parent


def parts_of(location: Path) -> list[Path]:
    """An experiment's directory stands for its parts, each of which is a run."""
    try:
        files = [] if (location / RUN_FILE).exists() else location.glob(f"*/{RUN_FILE}")
        return sorted(file.parent for file in files) or [location]
    except OSError:
        # Reading it as a run will name the fault.
        return [location]


def load_run(location: Path) -> Run:
    """Reads a run, given its directory or its `run.json`."""
    file = location / RUN_FILE if location.is_dir() else location
    data = load_json(file, MAX_RESULT_BYTES, "Name a directory that `quicrig run -l` wrote.")
    version = data.get("format") if isinstance(data, dict) else None
    if not isinstance(version, int):
        raise UsageError(
            f"{file} is not a quicrig run: it has no format number. "
            "`quicrig import` converts upstream's and TUM's results."
        )
    if version > FORMAT:
        raise UsageError(f"{file} has format {version}; this quicrig reads {FORMAT}. Upgrade it.")
    return validated(file, data, Run)
