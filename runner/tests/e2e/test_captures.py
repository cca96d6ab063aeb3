"""That a capture holds everything that was sent before it was stopped."""

from quicrig.lanes import collect
from quicrig.lanes.lane import CAPTURE_FILE, capture_command
from quicrig.planning.addresses import NODES
from quicrig.running.measuring import gaps
from support.cells import one_cell
from support.lanes import direct_lane, wired

SEND = """if True:
    import socket, sys
    for _ in range(100):
        socket.socket(type=socket.SOCK_DGRAM).sendto(b"last words", (sys.argv[1], 9))
"""


def test_a_capture_keeps_the_packets_sent_just_before_its_end(tools_image):
    with direct_lane(tools_image) as lane:
        lane.take(wired(lane, one_cell()).steps)
        server = lane.holders["server"]
        for _ in range(3):
            server.call("empty_folders", folders=["/logs"])
            server.call("start_service", command=capture_command(64), output=CAPTURE_FILE)
            lane.take([("server", [("python3", "-c", SEND, NODES["client"].ipv4)])])
            collect.stop_capture(server)
            [size] = server.call("list_logs", max_depth=1).values()
            data = b"".join(server.chunks(CAPTURE_FILE, size))
            captured = gaps.read_capture(data, NODES["server"].ipv4, 1500)
            assert sum(captured.gaps_ns.values()) == 99
