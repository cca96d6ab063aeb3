"""Makes many images from one, differing only in their configuration.

A `docker build` for each would take seconds apiece on some storage drivers.
"""

import hashlib
import io
import json
import tarfile

from support.cli import docker


def derive(image, variants, folder):
    """`variants` gives, for each new tag, the keys of the configuration to replace."""
    saved, edited = folder / "saved.tar", folder / "edited.tar"
    docker("save", "--output", saved, image)
    with tarfile.open(saved) as source, tarfile.open(edited, "w") as target:

        def add(name, data):
            member = tarfile.TarInfo(name)
            member.size = len(data)
            target.addfile(member, io.BytesIO(data))

        [manifest] = json.load(source.extractfile("manifest.json"))
        original = json.load(source.extractfile(manifest["Config"]))
        for layer in set(manifest["Layers"]):
            add(layer, source.extractfile(layer).read())
        manifests = []
        for tag, replaced in variants.items():
            config = json.dumps({**original, "config": original["config"] | replaced}).encode()
            name = f"{hashlib.sha256(config).hexdigest()}.json"
            add(name, config)
            manifests.append({"Config": name, "RepoTags": [tag], "Layers": manifest["Layers"]})
        add("manifest.json", json.dumps(manifests).encode())
    docker("load", "--input", edited)
    saved.unlink()
    edited.unlink()
