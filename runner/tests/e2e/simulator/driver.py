"""Runs in the simulator's container: wires two hosts to it, plays a plan, prints what happened.

The plan is JSON on stdin. Its `steps` are [seconds, action, arguments], where the action names a
method of Testbed. Times in the output are Unix seconds.
"""

import contextlib
import json
import os
import select
import signal
import socket
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SO_TIMESTAMPNS = 35
SO_RCVBUFFORCE = 33
UDP_SEGMENT = 103
PORTS = {"client": 50000, "server": 443}
SUBNETS = {"client": 0, "server": 100}
INTERFACES = {"client": "eth0", "server": "eth1"}
# A datagram's number lies beyond the bytes that corruption can reach.
NUMBER_OFFSET = 60


def address_of(role, family, host=100):
    subnet = SUBNETS[role]
    return f"193.167.{subnet}.{host}" if family == 4 else f"fd00:cafe:cafe:{subnet}::{host}"


def run(*command, **options):
    return subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE, **options).stdout


def configure(interface, role, host, *routes):
    run("ethtool", "-K", interface, "tx", "off")
    commands = [
        f"link set {interface} address 02:00:00:00:{SUBNETS[role]:02x}:{host:02x} up",
        f"address add {address_of(role, 4, host)}/24 dev {interface}",
        f"address add {address_of(role, 6, host)}/64 dev {interface} nodad",
        *routes,
    ]
    run("ip", "-batch", "-", input="\n".join(commands))


@contextlib.contextmanager
def inside(namespace):
    with Path("/proc/self/ns/net").open() as home:
        os.setns(namespace)
        try:
            yield
        finally:
            os.setns(home)


def make_host(role, family):
    """Returns a new network namespace, wired as the runner does it, and a UDP socket in it."""
    interface = INTERFACES[role]
    with Path("/proc/self/ns/net").open() as home, inside(home):
        os.unshare(os.CLONE_NEWNET)
        namespace = os.open("/proc/self/ns/net", os.O_RDONLY)
        peer = ["peer", "name", interface, "netns", f"/proc/{os.getpid()}/fd/{home.fileno()}"]
        run("ip", "link", "add", "eth0", "type", "veth", *peer)
    configure(interface, role, 2)
    with inside(namespace):
        routes = [f"route add default via {address_of(role, each, 2)}" for each in (4, 6)]
        configure("eth0", role, 100, *routes)
        udp = socket.socket(socket.AF_INET if family == 4 else socket.AF_INET6, socket.SOCK_DGRAM)
    udp.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMPNS, 1)
    udp.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 8 << 20)
    if family == 4:
        udp.setsockopt(socket.IPPROTO_IP, socket.IP_RECVTOS, 1)
    else:
        udp.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_RECVTCLASS, 1)
    udp.bind((address_of(role, family), PORTS[role]))
    return namespace, udp


def payload_of(number, size, head):
    return head.ljust(NUMBER_OFFSET, b"\xaa") + number.to_bytes(4).ljust(size - NUMBER_OFFSET)


class Testbed:
    def __init__(self, family):
        self.family = family
        self.namespaces, self.sockets = {}, {}
        for role in PORTS:
            self.namespaces[role], self.sockets[role] = make_host(role, family)
        # As in QUIC, the server answers to where the client's latest datagram came from.
        self.peers = {
            "client": (address_of("server", family), PORTS["server"]),
            "server": (address_of("client", family), PORTS["client"]),
        }
        self.sent = {role: [] for role in PORTS}
        self.received = {role: [] for role in PORTS}
        self.simulator = None
        for role in PORTS:
            self.reach_router(role)

    def send(self, role, count=1, size=100, head="c1", ecn=0, to=None):
        tos = (socket.IPPROTO_IP, socket.IP_TOS)
        traffic_class = (socket.IPPROTO_IPV6, socket.IPV6_TCLASS)
        self.sockets[role].setsockopt(*(tos if self.family == 4 else traffic_class), ecn)
        for _ in range(count):
            payload = payload_of(len(self.sent[role]) + 1, size, bytes.fromhex(head))
            self.sent[role].append(time.time())
            self.sockets[role].sendto(payload, tuple(to or self.peers[role]))

    def send_segmented(self, role, count, size, duration_s=0):
        """Sends with GSO, which outruns the simulator, at least once and for that long."""
        segment = [(socket.IPPROTO_UDP, UDP_SEGMENT, struct.pack("H", size))]
        discard_port = (self.peers[role][0], 9)
        end = time.monotonic() + duration_s
        while True:
            self.sockets[role].sendmsg([bytes(size * count)], segment, 0, discard_port)
            if time.monotonic() >= end:
                return

    def enable_offload(self, role):
        with inside(self.namespaces[role]):
            run("ethtool", "-K", "eth0", "tx", "on", "tx-udp-segmentation", "on")

    def reach_router(self, role):
        """Connects to the container's kernel, as the readiness probe does."""
        router = (address_of(role, self.family, 2), 57832)
        family = self.sockets[role].family
        with socket.create_server(router, family=family), inside(self.namespaces[role]):
            socket.create_connection(router, timeout=10).close()

    def pause(self, duration_s):
        time.sleep(duration_s)

    def signal(self, name):
        self.simulator.send_signal(signal.Signals[name])

    def receive_until(self, deadline):
        roles = {udp: role for role, udp in self.sockets.items()}
        while True:
            readable = select.select(roles, [], [], max(0, deadline - time.monotonic()))[0]
            if not readable:
                return
            for udp in readable:
                self.receive(roles[udp])

    def receive(self, role):
        payload, control, _, source = self.sockets[role].recvmsg(2000, 100)
        by_level = {level == socket.SOL_SOCKET: data for level, _, data in control}
        seconds, nanoseconds = struct.unpack("qq", by_level[True])
        if role == "server":
            self.peers[role] = source[:2]
        self.received[role].append(
            {
                "number": int.from_bytes(payload[NUMBER_OFFSET : NUMBER_OFFSET + 4]),
                "time": seconds + nanoseconds / 1e9,
                "source": source[:2],
                "ecn": by_level[False][0] & 3,
                "payload": payload[:100].hex(),
            }
        )

    def play(self, steps):
        start = time.monotonic()
        for seconds, action, arguments in sorted(steps, key=lambda step: step[0]):
            self.receive_until(start + seconds)
            getattr(self, action)(**arguments)

    def cpu_s(self):
        return int(Path(f"/proc/{self.simulator.pid}/schedstat").read_text().split()[0]) / 1e9


def read_capture(path):
    fields = ["frame.time_epoch", "_ws.col.def_src", "udp.srcport", "udp.checksum.status"]
    fields += ["frame.comment", "udp.payload"]
    command = ["tshark", "-n", "-r", path, "-o", "udp.check_checksum:TRUE", "-T", "fields"]
    lines = run(*command, *(f"-e{field}" for field in fields)).splitlines()
    keys = ["time", "source", "port", "checksum", "comment", "payload"]
    return [dict(zip(keys, line.split("\t"), strict=True)) for line in lines]


def block_types(path):
    data, offset, types = path.read_bytes(), 0, []
    while offset < len(data):
        block_type, size = struct.unpack_from("<II", data, offset)
        types.append(block_type)
        offset += size
    return types


def observe(plan, testbed, logs):
    command = ["quicrig-sim", f"--logs={logs}", *plan["arguments"]]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as simulator:
        testbed.simulator = simulator
        try:
            console = simulator.stdout.readline()
            cpu_at_start_s = testbed.cpu_s()
            testbed.play(plan["steps"])
            testbed.receive_until(time.monotonic() + plan["linger_s"])
            cpu_s = testbed.cpu_s() - cpu_at_start_s
            testbed.signal("SIGTERM")
            testbed.signal("SIGCONT")
            simulator.wait(10)
            console += simulator.stdout.read()
        finally:
            simulator.kill()
    testbed.receive_until(0)
    captures = {side: logs / f"trace_node_{side}.pcap" for side in plan["captures"]}
    report = logs / "link.json"
    return {
        "status": simulator.returncode,
        "console": console,
        "cpu_s": cpu_s,
        "link": report.read_text() if report.exists() else None,
        "sent": testbed.sent,
        "received": testbed.received,
        "captures": {side: read_capture(path) for side, path in captures.items()},
        "blocks": {side: block_types(path) for side, path in captures.items()},
        "interfaces": [name for _, name in socket.if_nameindex()],
    }


def main():
    plan = json.load(sys.stdin)
    try:
        with tempfile.TemporaryDirectory(dir="/logs") as logs:
            json.dump(observe(plan, Testbed(plan["family"]), Path(logs)), sys.stdout)
    finally:
        # The kernel would remove them too, but perhaps only after the next plan has begun.
        for _, name in socket.if_nameindex():
            if name in INTERFACES.values():
                run("ip", "link", "delete", name)


if __name__ == "__main__":
    main()
