"""Where a cell runs: the holder containers, the link between them, and each endpoint's container.

`attach` and `contract` decide, as plain data, how a link is wired and what an endpoint is given.
The other modules carry that out through `hosts`. They change nothing outside a lane's own
namespaces, except for `hardware`, which journals every change to a host before it makes it.
"""
