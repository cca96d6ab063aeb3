import pytest

from quicrig.basics.errors import UsageError
from quicrig.planning.plan import make_plan
from quicrig.planning.selection import choose
from quicrig.planning.shards import cells_of
from quicrig.results.keys import Shard, parse_shard
from quicrig.results.model import Selection
from quicrig.results.summary import run_status
from support.cells import planned
from support.runs import result, run_of

STACKS = ("quiche", "picoquic", "msquic", "lsquic-dpdk")


@pytest.fixture(scope="module")
def matrix():
    selection = Selection(servers=STACKS, clients=STACKS, sweeps=["gso=on,off"])
    return make_plan(choose(selection)).cells


@pytest.mark.parametrize("count", [1, 2, 7, 16])
def test_shards_hold_every_cell_once_and_take_equally_long(matrix, count):
    shards = [cells_of(Shard(index, count), matrix) for index in range(1, count + 1)]
    assert sorted(cell.key for shard in shards for cell in shard) == sorted(c.key for c in matrix)
    times = [sum(cell.total_s for cell in shard) for shard in shards]
    assert max(times) < 1.02 * min(times)


def test_the_order_of_the_names_does_not_change_a_shard():
    def keys(stacks, tests):
        return {cell.key for cell in planned(stacks, stacks, tests, shard="2/3")}

    assert keys(STACKS, "handshake,retry") == keys(STACKS[::-1], "retry,handshake")
    assert 10 <= len(keys(STACKS, "handshake,retry")) <= 12


@pytest.mark.parametrize("text", ["0/4", "5/4", "1/0", "2", "a/b", "-1/2", "1/2/3"])
def test_a_bad_shard_is_refused(text):
    with pytest.raises(UsageError, match="I from 1 to N"):
        parse_shard(text)


def test_only_the_first_shard_must_have_work():
    assert [len(planned(shard=f"{index} / 3")) for index in (1, 2, 3)] == [1, 0, 0]

    def status(shard, *cells):
        return run_status(run_of(*cells, selection=Selection(shard=shard)))

    assert (status("1/3", result("skipped")), status("2/3", result("skipped"))) == (3, 0)
    assert (status("3/3"), status("3/3", result("failed")), status("")) == (0, 1, 3)
    assert status("2/3", result("unsupported")) == 3
