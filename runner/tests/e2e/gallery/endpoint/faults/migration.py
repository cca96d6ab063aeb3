"""Path validation, after a rebinding and at the preferred address."""

from ..paths import RESPONSE, MobileConnection
from .registry import fault, patch, returns


def trust_new_paths(role, condition=lambda _: True):
    @patch(MobileConnection, role)
    def validate(original, self, path):
        if condition(self):
            path.is_validated = True
            self.validated(path)
        else:
            original(self, path)


@fault
def no_path_challenge():
    """The server uses a new path without validating it (RFC 9000 9.3 and 9.6.2)."""
    trust_new_paths("server")


@fault
def challenges_only_the_first_move():
    """The server validates the first new path, and trusts the next (RFC 9000 9.3)."""
    trust_new_paths("server", lambda quic: len(quic._network_paths) > 2)


@fault
def constant_challenge():
    """Every PATH_CHALLENGE of the server holds the same bytes (RFC 9000 8.2.1)."""
    returns(MobileConnection, "challenge_data", b"whatever", "server")

    @patch(MobileConnection, "server")
    def _handle_path_response_frame(original, self, context, *more):
        self.challenges[b"whatever"] = context.network_path, 1200
        original(self, context, *more)


@fault
def wrong_path_response():
    """The client does not echo the challenge, and the server never compares (RFC 9000 8.2.2)."""

    @patch(MobileConnection, "client")
    def probe(original, self, path, frame_type, data):
        return original(self, path, frame_type, bytes(8) if frame_type == RESPONSE else data)

    @patch(MobileConnection, "server")
    def _handle_path_response_frame(original, self, context, *more):
        self.challenges[bytes(8)] = context.network_path, 1200
        original(self, context, *more)


@fault
def floods_the_new_path():
    """The server challenges a new address, but sends at will meanwhile (RFC 9000 9.3.1)."""

    @patch(MobileConnection, "server")
    def validate(original, self, path):
        path.bytes_received += 1 << 20
        # Or the window may be full of what was sent to the old address.
        self._loss._cc.congestion_window = self._loss.bytes_in_flight + 20_000
        original(self, path)


@fault
def moves_without_validating():
    """The client uses the preferred address without a PATH_CHALLENGE (RFC 9000 9.6.1)."""
    trust_new_paths("client")


@fault
def moves_before_the_response():
    """The client challenges the preferred address, and moves at once (RFC 9000 9.6.1)."""

    @patch(MobileConnection, "client")
    def validate(original, self, path):
        original(self, path)
        self.move_to(path)


@fault
def moves_before_confirmation():
    """The client turns to the preferred address before HANDSHAKE_DONE (RFC 9000 9)."""

    @patch(MobileConnection, "client")
    def may_migrate(_, self):
        return self._handshake_complete


def respond_on_the_first_path(role):
    @patch(MobileConnection, role)
    def _handle_path_challenge_frame(_, self, context, frame_type, buf):
        first = next(path for path in self._network_paths if path is not context.network_path)
        self.responses.append((first, buf.pull_bytes(8)))


@fault
def client_responds_on_the_old_path():
    """The client answers a challenge from the preferred address elsewhere (RFC 9000 8.2.2)."""
    respond_on_the_first_path("client")


@fault
def server_responds_on_the_old_path():
    """The server answers a challenge to its preferred address from elsewhere (RFC 9000 8.2.2)."""
    respond_on_the_first_path("server")


def keep_the_id(role):
    @patch(MobileConnection, role)
    def peer_id_on(_, self, path):
        return self._peer_cid


@fault
def client_keeps_its_id():
    """The client uses one connection ID towards both addresses (RFC 9000 9.5)."""
    keep_the_id("client")


@fault
def server_keeps_its_id():
    """The server uses one connection ID from both addresses (RFC 9000 9.5)."""
    keep_the_id("server")


@fault
def only_probes_the_preferred_address():
    """The client validates the preferred address, and stays where it is."""
    returns(MobileConnection, "validated", None, "client")


@fault
def server_stays_at_its_first_address():
    """The client moves, but the server goes on sending from its old address (RFC 9000 9.6.2)."""
    returns(MobileConnection, "follows_peer_to", False, "server")


@fault
def preferred_address_ignored():
    """The client does not move, which is legal, and leaves the test undone."""
    returns(MobileConnection, "may_migrate", False)
