"""The cluster's certificate authority. Its keys are elliptic, because those take no time to make."""

import base64
import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from gpulab.support import run

_OPENSSL_CONFIG = "[req]\ndistinguished_name = name\n[name]\n"


@dataclass(frozen=True)
class Identity:
    certificate: Path
    key: Path


class Authority:
    def __init__(self, directory: Path) -> None:
        self._directory = directory
        # The host's own configuration would add extensions.
        self._config = directory / "openssl.conf"
        self._config.write_text(_OPENSSL_CONFIG)
        extensions = ["basicConstraints=critical,CA:TRUE", "keyUsage=critical,keyCertSign"]
        self._own = self._certify("ca", "/CN=gpulab", extensions, signer=None)
        self.certificate = self._own.certificate

    def new_key(self, name: str) -> Path:
        key = self._directory / f"{name}.key"
        run(["openssl", "ecparam", "-name", "prime256v1", "-genkey", "-noout", "-out", key])
        return key

    def issue(self, user: str, groups: Iterable[str] = (), addresses: Iterable[str] = ()) -> Identity:
        """A certificate for a client, and for a server at `addresses` (such as "IP:192.0.2.1")."""
        subject = "".join(f"/O={group}" for group in groups) + f"/CN={user}"
        extensions = ["extendedKeyUsage=clientAuth,serverAuth"]
        if names := ",".join(addresses):
            extensions.append(f"subjectAltName={names}")
        return self._certify(f"user-{user.replace(':', '-')}", subject, extensions, self._own)

    def write_kubeconfig(self, path: Path, server: str, identity: Identity) -> Path:
        cluster = {"server": server, "certificate-authority-data": _encoded(self.certificate)}
        user = {
            "client-certificate-data": _encoded(identity.certificate),
            "client-key-data": _encoded(identity.key),
        }
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "lab", "cluster": cluster}],
            "users": [{"name": "lab", "user": user}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}],
            "current-context": "lab",
        }
        path.touch(0o600)
        path.write_text(json.dumps(config, indent=2))
        return path

    def _certify(self, name: str, subject: str, extensions: list[str], signer: Identity | None) -> Identity:
        identity = Identity(self._directory / f"{name}.crt", self.new_key(name))
        command: list[str | Path] = ["openssl", "req", "-config", self._config, "-x509", "-days", "365"]
        command += ["-subj", subject, "-key", identity.key, "-out", identity.certificate]
        for extension in extensions:
            command += ["-addext", extension]
        if signer:
            command += ["-CA", signer.certificate, "-CAkey", signer.key]
        run(command)
        return identity


def _encoded(path: Path) -> str:
    return base64.b64encode(path.read_bytes()).decode()
