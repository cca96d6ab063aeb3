"""What an image finds in a lane, and what it cannot do there."""

from support import cli


def test_an_image_written_for_upstream_runs_unmodified(implementations, tmp_path):
    line = "-s stock,picoquic -c stock,picoquic -t handshake,ipv6"
    finished = cli.run(tmp_path / "run", line, implementations)
    finished.assert_passed(8)
    assert finished.recorded["stacks"]["stock"]["tier"] == "stock"


def test_a_lane_has_no_route_out(implementations, tmp_path):
    line = "-s asks-for-routes -c asks-for-routes -t handshake,bulkgoodput --set repetitions=1"
    finished = cli.run(tmp_path / "run", line, implementations)
    finished.assert_passed(2)
    for cell in finished.cells:
        output = (finished.directory / cell["attempts"][0]["logs"] / "output.txt").read_text()
        assert output.count("Network is unreachable") == 6
        assert output.count("link/ether") == 2, "one interface for each role"
        assert "default" not in output.replace("group default", "")


def test_nothing_that_a_cell_changed_reaches_the_next(implementations, tmp_path):
    line = "-s records-state -c records-state -t handshake --sweep seed=1,2 --jobs 1"
    finished = cli.run(tmp_path / "run", line, implementations)
    finished.assert_passed(2)
    first, second = (finished.directory / cell["attempts"][0]["logs"] for cell in finished.cells)
    assert "vandalised" in (first / "output.txt").read_text()
    states = [
        sorted((folder / "client/state.txt").read_text().splitlines()) for folder in (first, second)
    ]
    assert len(states[0]) > 50
    assert states[0] == states[1]


def test_a_client_that_knocks_cannot_take_the_gates_own_port(tools_image):
    script = """if True:
        import socket, subprocess
        from agent import network

        def is_open():
            with socket.socket() as knock:
                return knock.connect_ex(("127.0.0.1", network.GATE_PORT)) == 0

        network.renew_namespace()
        subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
        print(any(is_open() for _ in range(60_000)))
        network.open_gate()
        print(is_open())
    """
    options = ("--rm", "--network=none", "--cap-add=NET_ADMIN", "--cap-add=SYS_ADMIN")
    said = cli.docker("run", *options, "--entrypoint=python3", tools_image, "-c", script)
    assert said.split() == ["False", "True"]
