"""Plans made without Docker."""

from quicrig.planning.plan import make_plan
from quicrig.planning.selection import choose, entries_of
from quicrig.results.model import Selection
from quicrig.stacks.entries import Entry


def planned(server="quiche", client="quiche", test="bulkgoodput", *, stock=("stock",), **selected):
    """`stock` names further stacks, whose images know only upstream's contract."""
    servers, clients = ([names] if isinstance(names, str) else names for names in (server, client))
    selection = Selection(servers=servers, clients=clients, tests=test.split(","), **selected)
    entries = entries_of(selection) | {name: Entry(name, "image") for name in stock}
    return make_plan(choose(selection, entries)).cells


def one_cell(*arguments, **selected):
    [cell] = planned(*arguments, **selected)
    return cell
