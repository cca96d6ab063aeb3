"""The installed quicrig on virtual functions of the emulated cards."""

import json
import signal

from support.guests import SMALL_BULK

SERVER_VF, CLIENT_VF = "0000:01:10.0", "0000:02:10.0"
ON_VFS = "--profile emulated-igb"
MIXED = f"-s quiche-dpdk -c picoquic {ON_VFS}"


def test_kernel_and_dpdk_endpoints_take_turns_on_the_same_vfs(solo):
    with solo.left_as_found():
        finished = solo.bulk(f"-s quiche,quiche-dpdk -c picoquic,picoquic-dpdk {ON_VFS}")
        finished.assert_passed(4)
    for cell in finished.cells:
        [sample], hardware = cell["samples"], cell["hardware"]
        assert sample["verified"]
        assert ("link-bytes" in sample["checks"]) == (cell["client"] == "picoquic")
        assert (hardware["profile"], hardware["crosses_wire"]) == ("emulated-igb", True)
        for role in ("server", "client"):
            card, effective = hardware[role], sample[role]["effective"]
            assert (card["driver"], card["vf"], card["speed_mbps"]) == ("igb", 0, 1000)
            assert "8086:10c9" in card["model"] and card["firmware"]
            if cell[role].endswith("-dpdk"):
                assert (effective["driver"], effective["hugepages"]) == ("net_e1000_igb_vf", "on")


def test_a_killed_run_is_noticed_and_restored(solo):
    """It is killed as early as one VF is on vfio-pci and the other in a container."""
    with solo.left_as_found() as before:
        process, pid = solo.start_cell(f"-l killed {MIXED}", "QUICRIG_DATAPATH=dpdk")
        assert (solo.driver_of(SERVER_VF), solo.driver_of(CLIENT_VF)) == ("vfio-pci", "igbvf")
        solo.script(f"kill -KILL {pid}")
        process.communicate(timeout=60)
        assert solo.state() != before
        refused = solo.attempt(
            "quicrig", "run", *f"-s quiche -c quiche {SMALL_BULK} {ON_VFS}".split()
        )
        assert refused.status == 3 and "Run `quicrig hw restore` first" in refused.stderr
        assert "Undone: bind VF 0 of 0000:01:00.0 (enp1s0) to vfio-pci" in solo.run(
            "quicrig", "hw", "restore"
        )


def test_an_endpoint_has_only_its_own_vf_and_ctrl_c_gives_everything_back(solo):
    with solo.left_as_found():
        process, pid = solo.start_cell(f"-l interrupted {MIXED}")
        [container] = json.loads(solo.script("docker inspect $(docker ps -aq -f name=-server-)"))
        rights = container["HostConfig"]
        assert not rights["Privileged"]
        assert {name.removeprefix("CAP_") for name in rights["CapAdd"]} == {"NET_ADMIN", "IPC_LOCK"}
        group = solo.run("readlink", f"/sys/bus/pci/devices/{SERVER_VF}/iommu_group").split("/")[-1]
        nodes = solo.run("ls", f"/proc/{container['State']['Pid']}/root/dev/vfio")
        assert nodes.split() == [group.strip(), "vfio"]

        solo.script(f"kill -INT {pid}")
        output, _ = process.communicate(timeout=300)
        assert process.returncode == 128 + signal.SIGINT, output
        assert "Traceback" not in output
