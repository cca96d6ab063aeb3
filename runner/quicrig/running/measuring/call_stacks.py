"""Sorts perf's samples into the categories of Späth et al., "Kernel Bypass Surgery". No I/O."""

import functools
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from quicrig.results.model import CpuProfile

CATEGORIES = ("io", "packet_io", "crypto", "connection_management", "general")
KERNEL = " [k]"
# What `parse` expects `perf script` to print.
FIELDS = "comm,pid,time,ip,sym,dso"

# Outermost first, after the task's name. A kernel function's name ends in `KERNEL`.
Stack = tuple[str, ...]

_HEADER = re.compile(r"(\S.*?) +(-?\d+) +(\d+\.\d+):")
_FRAME = re.compile(r"\s+[0-9a-f]+ (.*) \((.*)\)")
# perf names a module by its file, or in brackets as it does a few regions of a process.
_OF_KERNEL = re.compile(
    r".*(\.ko(\.[a-z]+)?|kallsyms)|\[(?!(unknown|vdso|vsyscall|heap|stack|anon)\b).*\].*"
)
_POLLING = re.compile(r"quicrig_datapath::raw::(relax|Raw<.*>::wait)")
_OWN = re.compile(r"quicrig_|\b\w+_endpoint::|^__wrap_")
# The kernel moves packets in whichever task it finds on the core.
_ON_ANYONES_TIME = re.compile(r"(net_[rt]x_action|napi_).* \[k\]")
# The kernel's work goes by what it was entered for, and the innermost entry counts.
_KERNEL_RULES = {
    "packet_io": r"net_rx_action|net_tx_action|napi_|sys_(send|recv)|sock_(send|recv)msg|xsk_"
    r"|sock_(read|write)_iter|sys_p?poll|sys_epoll_|sys_p?select",
    "io": r"filemap_|shmem_|do_read_fault|vfs_(read|write)|sys_munmap|unmap_vmas",
}
_USER_RULES = {
    "crypto": r"(?i:aes|gcm|ghash|chacha|poly1305)|^(EVP|CRYPTO|OPENSSL|SSL|ossl|ptls|gnutls)_"
    r"|lib(crypto|ssl|gnutls|nettle|IPSec)|::crypto::|(en|de)crypt|CxPlatHp|_hp_mask"
    r"|header_protection|\b(ring|rustls)::|^ring_core_",
    "io": r"twox_hash|quicrig_endpoint::(body|www)|ngx_(read|write)_file"
    r"|^(__libc_)?p?(read|write)",
    "packet_io": r"quicrig_(datapath|dpdk|xdp|bypass|sockets)|^(rte|eth|xsk|memif)_|librte_|libxdp"
    r"|(send|recv)m?msg|epoll_|ppoll|CxPlat(Socket|SendData|RecvData|DataPath|Datapath)|outbox",
    "connection_management": r"(?i:quic(?!rig))|^(ngtcp2|nghttp3|h3zero|picosplay)_|libngtcp2"
    r"|quinn_proto|ietf_|send_ctl|CxPlat|Cubic|Bbr",
}
# These serve whoever calls them. Under the library they are general work, and not its own.
_SERVANTS = re.compile(r"mem(cpy|move|set|cmp)|alloc|free|clock_gettime|gettimeofday|vdso|Instant")


@dataclass(frozen=True)
class Working:
    """The samples of a transfer in which the CPU did work, and how many found it polling."""

    stacks: Mapping[Stack, int]
    polling: int

    def profile(self, event: str, flame_graph: str) -> CpuProfile:
        counts = Counter[str]()
        for stack, count in self.stacks.items():
            counts[category_of(stack)] += count
        total = counts.total()
        own = sum(count for stack, count in self.stacks.items() if _OWN.search(stack[-1]))
        return CpuProfile(
            event=event,
            categories={name: round(counts[name] / total, 4) for name in CATEGORIES},
            samples=total,
            idle_share=round(self.polling / (total + self.polling), 4),
            own_code_share=round(own / total, 4),
            flame_graph=flame_graph,
        )


def parse(script: str, processes: Collection[int]) -> Iterator[tuple[float, Stack]]:
    """The time and stack of each sample of these processes, or of work on their behalf."""
    for block in script.split("\n\n"):
        header, *lines = block.strip("\n").split("\n")
        if found := _HEADER.match(header.strip()):
            frames = [_name(*frame.groups()) for line in lines if (frame := _FRAME.match(line))]
            if int(found[2]) in processes or any(map(_ON_ANYONES_TIME.search, frames)):
                yield float(found[3]), (found[1], *reversed(frames))


def during_transfer(samples: Sequence[tuple[float, Stack]], duration_s: float) -> Working:
    """A transfer ends with its last cryptography. In a stripped program, none may be found."""
    end_s = max((time for time, stack in samples if category_of(stack) == "crypto"), default=None)
    stacks, polling = Counter[Stack](), 0
    for time_s, stack in samples:
        if end_s and not end_s - duration_s <= time_s <= end_s:
            continue
        if not stack[-1].endswith(KERNEL) and any(map(_POLLING.search, stack)):
            polling += 1
        else:
            stacks[stack] += 1
    return Working(stacks, polling)


@functools.lru_cache(maxsize=1 << 16)
def category_of(stack: Stack) -> str:
    """That of the innermost function that belongs to one."""
    is_served = False
    for frame in reversed(stack[1:]):
        rules = _KERNEL_RULES if frame.endswith(KERNEL) else _USER_RULES
        category = next((name for name, rule in rules.items() if re.search(rule, frame)), None)
        if category:
            return "general" if is_served and category == "connection_management" else category
        is_served |= frame.endswith(KERNEL) or bool(_SERVANTS.search(frame))
    return "general"


def _name(symbol: str, file: str) -> str:
    if _OF_KERNEL.fullmatch(file):
        return symbol + KERNEL
    return f"[{file.rpartition('/')[2].strip('[]')}]" if symbol == "[unknown]" else symbol
