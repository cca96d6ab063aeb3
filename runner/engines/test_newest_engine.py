"""A maintainer's first use: a new engine with no images, and then a stack of their own."""

import json
import time

import pytest

from quicrig.stacks.images import INFRASTRUCTURE


@pytest.fixture(scope="module")
def repository(publish):
    return publish("quiche", "picoquic")


@pytest.fixture(scope="module")
def first_run(newest, repository, tmp_path_factory):
    if held := newest.docker("images", "--all", "--quiet").split():
        newest.docker("rmi", "--force", *set(held))
    assert newest.names() == []
    line = "-s quiche,picoquic -c quiche,picoquic -t handshake,transfer --debug"
    began = time.monotonic()
    finished = newest.run(tmp_path_factory.mktemp("first"), line, "--registry", repository)
    print(f"\nFrom no images to {len(finished.cells)} verdicts: {time.monotonic() - began:.0f} s")
    return finished


def test_the_first_verdicts_need_no_build(first_run, repository):
    first_run.assert_passed(8)
    assert "docker build" not in first_run.stderr
    assert "docker compose --file" in first_run.stderr
    [digest] = first_run.recorded["stacks"]["quiche"]["image_digests"]
    assert digest.startswith(f"{repository}@sha256:")


def test_published_stacks_are_profile_guided_and_the_run_says_so(first_run):
    stacks = first_run.recorded["stacks"]
    assert [stacks[name]["is_profile_guided"] for name in ("quiche", "picoquic")] == [True, True]


def test_the_engine_is_set_up_as_new_ones_are(newest, first_run):
    assert "io.containerd.snapshotter" in newest.docker("info", "--format={{.DriverStatus}}")
    options = ("--rm", "--network=none", INFRASTRUCTURE["base"].reference)
    assert newest.docker("run", *options, "sh", "-c", "ulimit -n") == "1024"
    assert newest.docker("ps", "--all", "--quiet") + newest.docker("volume", "ls", "--quiet") == ""


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "otter").mkdir()
    (folder / "manifest.yaml").write_text("format: 1\nrole: server\n")
    (folder / "note").write_text("first")
    (folder / "Dockerfile").write_text("ARG FROM=quicrig/quiche\nFROM $FROM\nCOPY note /\n")
    return folder


def test_a_stacks_folder_keeps_its_image_for_resume_and_pin(newest, first_run, folder, tmp_path):
    line = f"--implementations={folder} -s otter -c picoquic -t handshake"
    first = newest.run(tmp_path / "first", line)
    first.assert_passed(1)
    earlier = first.recorded
    assert earlier["stacks"]["otter"]["image_digests"] == []

    # As if it had been stopped before its cell.
    (tmp_path / "first/run.json").write_text(json.dumps({**earlier, "cells": []}))
    resumed = newest.run(tmp_path / "first", "--resume")
    resumed.assert_passed(1)
    assert resumed.recorded["stacks"] == earlier["stacks"]

    # A pin also brings back a peer that has left the engine.
    peer = earlier["stacks"]["picoquic"]["image_id"]
    newest.docker("rmi", "--force", peer)
    pinned = newest.run(tmp_path / "pinned", line, "--pin", tmp_path / "first")
    pinned.assert_passed(1)
    assert f"picoquic is pinned to {peer}" in pinned.stderr
    assert pinned.recorded["stacks"]["otter"] == earlier["stacks"]["otter"]


def test_a_builder_that_the_user_chose_is_not_used(newest, first_run, folder):
    newest.docker("buildx", "create", "--name=elsewhere", "--driver=docker-container")
    built = newest.quicrig(
        "build", "otter", "--implementations", folder, BUILDX_BUILDER="elsewhere"
    )
    assert built.status == 0, built.stderr
    assert "quicrig/otter:latest" in newest.names()
