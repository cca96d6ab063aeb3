"""What is particular to the LSQUIC image."""

from quicrig.lanes.certificates import make_chain
from support import cli

SMALL = "-t bulkgoodput --set size=64MiB --set repetitions=1"


def test_it_declines_the_congestion_control_that_it_lacks(tmp_path):
    finished = cli.run(tmp_path / "run", f"-s lsquic -c lsquic {SMALL} --sweep cc=bbr,reno")
    assert [cell["outcome"] for cell in finished.cells] == ["passed", "unsupported"]


def test_it_resumes_without_the_early_data_that_a_ticket_allows(tmp_path):
    cli.run(tmp_path / "run", "-s picoquic -c lsquic -t resumption").assert_passed(1)


def test_a_refusal_reaches_the_client_and_the_server_goes_on(image, tmp_path):
    for name, text in make_chain(is_long=False).items():
        (tmp_path / name).write_text(text)
    script = """
        mkdir /www /downloads /logs; : > /www/empty
        perl -MIO::Socket -e '$s = IO::Socket::INET->new(LocalPort => 57832, Listen => 9); sleep' &
        for test in transfer http3; do
          export TESTCASE=$test
          ROLE=server endpoint & server=$!
          for path in ../certs/priv.key empty; do
            ROLE=client REQUESTS=https://server4/$path timeout 20 endpoint 2>&1
            echo "exit $?"
          done
          kill $server; wait $server
        done
    """
    options = ["--rm", "--network=none", "--entrypoint=bash"]
    options += [f"--add-host={name}:127.0.0.1" for name in ("sim", "server4")]
    options.append(f"--volume={tmp_path}:/certs:ro")
    assert cli.docker("run", *options, image("lsquic"), "-c", script).splitlines() == [
        "error: the server refused priv.key: reset",
        "exit 1",
        "exit 0",
        "error: the server refused priv.key: status 404",
        "exit 1",
        "exit 0",
    ]


def test_the_licences_that_the_crate_leaves_out_are_there(image):
    options = ["--rm", "--network=none", "--workdir=/usr/share/doc/quicrig", "--entrypoint=cat"]
    text = cli.docker("run", *options, image("lsquic"), "lsquic/LICENSE", "lsquic/LICENSE.chrome")
    for words in ("LiteSpeed", "Permission is hereby granted", "Chromium", "Redistribution"):
        assert words in text
