"""Programs that the holder runs for the runner."""

import shlex
import subprocess
import tempfile
import time
from pathlib import Path
from typing import IO

STOP_TIMEOUT_S = 10

_services: list[tuple[subprocess.Popen[bytes], IO[bytes]]] = []
_side_by_side: dict[str, tuple[str, subprocess.Popen[bytes]]] = {}


def run_in_turn(commands: list[list[str]]) -> None:
    for command in commands:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        if done.returncode != 0:
            raise RuntimeError(f"`{shlex.join(command)}` failed: {done.stderr.strip()}")


def start_side_by_side(commands: dict[str, list[str]]) -> None:
    """Starts each command with its output in the file named."""
    for _, process in _side_by_side.values():
        process.kill()
        process.wait()
    _side_by_side.clear()
    for output, command in commands.items():
        with Path(output).open("wb") as file, Path(output + ".err").open("wb") as errors:
            # The simulators of other lanes run in real time; this can wait.
            niced = ["nice", *command]
            process = subprocess.Popen(niced, stdin=subprocess.DEVNULL, stdout=file, stderr=errors)
        _side_by_side[output] = command[0], process


def watch_side_by_side(patience_s: float) -> tuple[bool, dict[str, int]]:
    """Waits a little for the commands. Returns whether all have ended, and the files' sizes."""
    deadline, have_ended = time.monotonic() + patience_s, True
    for output, (program, process) in _side_by_side.items():
        try:
            if process.wait(max(0, deadline - time.monotonic())) != 0:
                errors = Path(output + ".err").read_text(errors="replace").strip()
                raise RuntimeError(f"{program} failed: {errors[-500:]}")
        except subprocess.TimeoutExpired:
            have_ended = False
    return have_ended, {output: Path(output).stat().st_size for output in _side_by_side}


def start_service(command: list[str], output: str = "") -> None:
    """Starts a program, and waits until it prints `ready`, or else until it has made `output`."""
    stop_service()
    errors = tempfile.TemporaryFile()  # noqa: SIM115 - stop_service closes it
    process = subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=errors
    )
    _services.append((process, errors))
    if output:
        while not (is_ready := Path(output).exists()) and process.poll() is None:
            time.sleep(0.01)
    else:
        is_ready = process.stdout is not None and process.stdout.readline().strip() == b"ready"
    if not is_ready:
        raise RuntimeError(f"{command[0]} did not start: {stop_service()}")


def has_service_ended() -> bool:
    return any(process.poll() is not None for process, _ in _services)


def stop_service() -> str:
    """Returns what went wrong with the program, or nothing if it ended well."""
    if not _services:
        return ""
    process, errors = _services.pop()
    with process, errors:
        process.terminate()
        try:
            process.wait(STOP_TIMEOUT_S)
        except subprocess.TimeoutExpired:
            process.kill()
        errors.seek(0)
        said = errors.read()[-500:].decode(errors="replace").strip()
    return "" if process.returncode == 0 else said or f"exit status {process.returncode}"
