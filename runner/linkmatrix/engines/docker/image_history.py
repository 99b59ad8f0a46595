"""Takes credentials out of an image's history, where Docker records the arguments of each step."""

import io
import json
import tarfile
from pathlib import Path

import docker

from linkmatrix.errors import InfrastructureError
from linkmatrix.images.layers import ImageArchive, add_file
from linkmatrix.site.credentials import Mask
from linkmatrix.store.store import Store


def hide_credentials(
    api: docker.APIClient, image: str, tag: str, credentials: set[bytes], store: Store
) -> bool:
    """If its history has any, moves the tag to a copy with the same layers, and says so."""
    if not credentials:
        return False
    mask = Mask(credentials)
    steps = [step["CreatedBy"] or "" for step in api.history(image)]
    if all(mask.hide_in_text(step) == step for step in steps):
        return False
    with store.scratch() as scratch:
        with (scratch / "saved").open("wb") as file:
            file.writelines(api.get_image(image))
        _rewrite(scratch / "saved", scratch / "copy", tag, mask)
        with (scratch / "copy").open("rb") as file:
            errors = [event["error"] for event in api.load_image(file) if "error" in event]
    if errors:
        raise InfrastructureError(f"cannot take the credentials out of {tag}: {errors[0]}")
    return True


def _rewrite(saved: Path, copy: Path, tag: str, mask: Mask) -> None:
    with tarfile.open(saved) as tar, tarfile.open(copy, "w") as new:
        old = ImageArchive(tar)
        config = old.config()
        config.pop("container_config", None)  # the last step, once more
        for step in config["history"]:
            step["created_by"] = mask.hide_in_text(step.get("created_by", ""))
        layers = []
        for number, name in enumerate(old.manifest["Layers"]):
            content = old.part(name)  # a layer that occurs twice is a link
            member = tarfile.TarInfo(f"{number}.tar")
            member.size = content.seek(0, io.SEEK_END)
            content.seek(0)
            new.addfile(member, content)
            layers.append(member.name)
        manifest = [{"Config": "config.json", "RepoTags": [tag], "Layers": layers}]
        add_file(new, "config.json", json.dumps(config).encode())
        add_file(new, "manifest.json", json.dumps(manifest).encode())
