"""The tuned stacks, where the newest engine differs: few descriptors, and other default rights."""

from support.stacks import TUNED


def test_every_tuned_client_multiplexes_with_1024_files(newest, publish, tmp_path):
    clients = [f"{name}{datapath}" for name in TUNED for datapath in ("", "-xdp", "-dpdk")]
    line = f"-s quiche -c {','.join(clients)} -t multiplexing"
    newest.run(tmp_path, line, QUICRIG_REGISTRY=publish(*TUNED)).assert_passed(len(clients))


def test_bulkgoodput_works_on_every_datapath(newest, publish, tmp_path):
    repository = publish("quiche", "picoquic")
    for datapath, suffix in {"udp": "", "xdp": "-xdp", "dpdk": "-dpdk"}.items():
        line = f"-s quiche{suffix} -c picoquic{suffix} -t bulkgoodput"
        small = ("--set", "size=64MiB", "--set", "repetitions=1")
        finished = newest.run(tmp_path / datapath, line, *small, QUICRIG_REGISTRY=repository)
        finished.assert_passed(1)
        assert {stack["datapath"] for stack in finished.recorded["stacks"].values()} == {datapath}
