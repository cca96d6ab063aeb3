"""Recognises a configuration of TUM's framework, and says what does the same here. No I/O."""

import shlex
from collections.abc import Mapping

_TELLING_KEYS = {
    *("testbed", "filesize", "only_same_implementation", "implementation_directory"),
    *("continue_on_error", "use_client_timestamps", "server_prerunscript", "client_prerunscript"),
}
_CARRIED_OVER = {
    *("testbed", "server", "client", "test", "filesize", "repetitions"),
    "only_same_implementation",
}


def advice_for(data: Mapping[str, object]) -> str:
    """Empty for any other file."""
    if "format" in data or not _TELLING_KEYS & data.keys():
        return ""
    given = {key: value.replace(" ", "") for key, value in data.items() if isinstance(value, str)}
    size = given.get("filesize", "")
    options = (
        ("-s", given.get("server")),
        ("-c", given.get("client")),
        ("-t", given.get("test", "goodput").replace("goodput", "bulkgoodput")),
        ("--set", size and f"size={size}{'MiB' * size.isdecimal()}"),
        ("--set", "repetitions" in given and f"repetitions={given['repetitions']}"),
        ("--profile", "testbed" in given and "lab.yaml"),
    )
    run = ["quicrig", "run", *(word for flag, value in options if value for word in (flag, value))]
    run += ["--same-stack"] * (given.get("only_same_implementation", "").casefold() == "true")
    draft = ["quicrig", "hw", "discover", "--tum", str(data.get("testbed")), "-o", "lab.yaml"]
    commands = ", and then ".join(
        f"`{shlex.join(c)}`" for c in (*[draft] * ("testbed" in given), run)
    )
    others = ", ".join(key for key in data if key not in _CARRIED_OVER)
    return f"this is a configuration of TUM's framework, not an experiment. Run {commands}" + (
        f". That leaves out: {others}" if others else ""
    )
