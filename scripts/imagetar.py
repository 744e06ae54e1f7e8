"""Writes a single-layer container image as a tar file, with no daemon.

The format is that of `docker save`, which `docker load`, `ctr images import` and skopeo's docker-archive
transport all read. The same inputs give the same bytes.
"""

import hashlib
import io
import json
import platform
import re
import subprocess
import tarfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath


@dataclass(frozen=True)
class Symlink:
    target: str


@dataclass(frozen=True)
class Directory:
    mode: int = 0o755


# A Path is a file of this machine, copied with its links followed. Bytes become a plain file.
Entry = Path | bytes | Symlink | Directory

_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


def architecture() -> str:
    """This machine's architecture, as images name it."""
    return _ARCHITECTURES.get(platform.machine(), platform.machine())


def shared_libraries(elf: Path, beside_libc: Iterable[str] = ()) -> dict[str, Path]:
    """Every library that `elf` loads, and the loader, by the path at which each is looked for.

    `beside_libc` adds parts of the C library that only a later dlopen needs, such as "libdl.so.2".
    """
    ldd = subprocess.run(["ldd", elf], capture_output=True, text=True, env={"PATH": "/usr/bin:/bin"})
    if ldd.returncode != 0:
        if re.search("not a dynamic executable", ldd.stdout + ldd.stderr):
            return {}
        raise RuntimeError(f"cannot list the libraries of {elf}: {ldd.stderr.strip()}")
    if missing := re.findall(r"(\S+) => not found", ldd.stdout):
        raise RuntimeError(f"{elf} needs {', '.join(missing)}, which this machine lacks")

    paths = [Path(path) for path in re.findall(r"(?:^\s*|=> )(/\S+)", ldd.stdout, re.MULTILINE)]
    for libc in [path for path in paths if path.name.startswith("libc.so")]:
        paths += [libc.with_name(name) for name in beside_libc]
    return {str(path): path for path in paths}


def write_image(
    output: Path,
    tag: str,
    files: Mapping[str, Entry],
    *,
    entrypoint: Sequence[str] = (),
    cmd: Sequence[str] = (),
    env: Mapping[str, str] | None = None,
    labels: Mapping[str, str] | None = None,
) -> str:
    """Writes the image `tag` ("name:version") to `output`, and returns its ID."""
    layer = _archive(files)
    layer_digest = hashlib.sha256(layer).hexdigest()
    config = _json(
        {
            "architecture": architecture(),
            "os": "linux",
            "created": "1970-01-01T00:00:00Z",
            "config": {
                "Entrypoint": list(entrypoint) or None,
                "Cmd": list(cmd) or None,
                "Env": [f"{name}={value}" for name, value in sorted((env or {}).items())],
                "Labels": dict(labels or {}),
            },
            "rootfs": {"type": "layers", "diff_ids": [f"sha256:{layer_digest}"]},
        }
    )
    config_digest = hashlib.sha256(config).hexdigest()
    config_name, layer_name = f"{config_digest}.json", f"{layer_digest}/layer.tar"
    manifest = _json([{"Config": config_name, "RepoTags": [tag], "Layers": [layer_name]}])

    # An interrupted build must not leave something that make takes for an image.
    partial = output.with_name(output.name + ".partial")
    partial.write_bytes(_archive({"manifest.json": manifest, config_name: config, layer_name: layer}))
    partial.replace(output)
    return f"sha256:{config_digest}"


def _json(value: object) -> bytes:
    return json.dumps(value, sort_keys=True, separators=(",", ":")).encode()


def _archive(files: Mapping[str, Entry]) -> bytes:
    entries = {PurePosixPath(name.lstrip("/")): entry for name, entry in files.items()}
    for path in list(entries):
        for parent in path.parents[:-1]:
            if not isinstance(entries.setdefault(parent, Directory()), Directory):
                raise ValueError(f"/{path} lies under /{parent}, which is not a directory")

    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=tarfile.PAX_FORMAT) as archive:
        for path in sorted(entries):
            _add(archive, str(path), entries[path])
    return buffer.getvalue()


def _add(archive: tarfile.TarFile, name: str, entry: Entry) -> None:
    # A fresh TarInfo belongs to root and dates from 1970.
    info = tarfile.TarInfo(name)
    content = b""
    if isinstance(entry, Directory):
        info.type, info.mode = tarfile.DIRTYPE, entry.mode
    elif isinstance(entry, Symlink):
        info.type, info.mode, info.linkname = tarfile.SYMTYPE, 0o777, entry.target
    elif isinstance(entry, Path):
        content = entry.read_bytes()
        info.mode = 0o755 if entry.stat().st_mode & 0o100 else 0o644
    else:
        content, info.mode = entry, 0o644
    info.size = len(content)
    archive.addfile(info, io.BytesIO(content))
