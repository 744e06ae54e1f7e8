import io
import json
import tarfile
from pathlib import Path

import pytest

from imagetar import Symlink, shared_libraries, write_image


def test_the_same_files_give_the_same_bytes(tmp_path):
    files = {"/bin/true": Path("/bin/true"), "/etc/motd": b"hello", "/bin/yes": Symlink("true")}
    write_image(tmp_path / "a.tar", "x:1", files)
    write_image(tmp_path / "b.tar", "x:1", dict(reversed(files.items())))
    assert (tmp_path / "a.tar").read_bytes() == (tmp_path / "b.tar").read_bytes()

    with tarfile.open(tmp_path / "a.tar") as image:
        [manifest] = json.load(image.extractfile("manifest.json"))
        with tarfile.open(fileobj=io.BytesIO(image.extractfile(manifest["Layers"][0]).read())) as layer:
            modes = {member.name: member.mode for member in layer}
    assert modes == {"bin": 0o755, "bin/true": 0o755, "bin/yes": 0o777, "etc": 0o755, "etc/motd": 0o644}


def test_nothing_may_lie_under_a_link(tmp_path):
    with pytest.raises(ValueError, match="not a directory"):
        write_image(tmp_path / "a.tar", "x:1", {"/lib": Symlink("usr/lib"), "/lib/a": b""})


def test_the_closure_has_the_loader_and_what_was_asked_for():
    names = {path.name for path in shared_libraries(Path("/bin/true"), ["libm.so.6"]).values()}
    assert {"libc.so.6", "libm.so.6"} < names
    assert any(name.startswith("ld-") for name in names)
