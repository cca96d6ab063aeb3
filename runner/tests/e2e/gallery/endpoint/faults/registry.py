"""A fault is a function that patches the endpoint. Its docstring names the rule that it breaks.

Both ends of a cell run the same fault, so a fault also patches the peer where that has to put up
with it. The files must still arrive: only the check may notice that something is wrong. Those of
`stalls` are the exception.
"""

import functools

from .. import contract
from ..paths import MobileConnection

FAULTS = {}


def fault(function):
    FAULTS[function.__name__.replace("_", "-")] = function
    return function


def patch(owner, role=None):
    """Replaces the owner's function of the same name, in one role or both.

    The replacement gets the original as its first argument.
    """

    def install(replacement):
        if role in (None, contract.ROLE):
            original = getattr(owner, replacement.__name__)

            @functools.wraps(original)
            def patched(*arguments, **options):
                return replacement(original, *arguments, **options)

            setattr(owner, replacement.__name__, patched)

    return install


def returns(owner, name, value, role=None):
    """Has a function do nothing but return this value."""
    if role in (None, contract.ROLE):
        assert hasattr(owner, name), name
        setattr(owner, name, lambda *_, **__: value)


def configure(role=None, **values):
    @patch(contract, role)
    def configuration(original):
        made = original()
        for key, value in values.items():
            assert hasattr(made, key), key
            setattr(made, key, value)
        return made


def announce_falsely(sender, **values):
    """The sender puts these values into its transport parameters, whatever it goes by itself."""

    @patch(MobileConnection, sender)
    def announce(original, self, parameters):
        original(self, parameters)
        vars(parameters).update(values)


def assume(receiver, **values):
    """The receiver acts as if its peer had announced these. A function gets the connection."""

    @patch(MobileConnection, receiver)
    def learn(original, self, parameters):
        for key, value in values.items():
            setattr(parameters, key, value(self) if callable(value) else value)
        original(self, parameters)
