"""A real Prometheus in the lab, and promtool."""

import json
import socket
import subprocess
from contextlib import suppress
from urllib.error import HTTPError, URLError
from urllib.parse import urlencode
from urllib.request import urlopen

from gpulab import scaled, wait_for
from gpulab.support import kill, raise_if_ended


def check_metrics(text):
    """promtool's complaints about an exposition, one for each line that it prints."""
    result = subprocess.run(["promtool", "check", "metrics"], input=text, capture_output=True, text=True)
    complaints = (result.stdout + result.stderr).splitlines()
    assert complaints or result.returncode == 0
    return complaints


class Prometheus:
    """Runs for the length of a `with` block, which starts once every `host:port` target has been scraped."""

    def __init__(self, directory, targets):
        self._directory, self._targets = directory, list(targets)
        self._log = directory / "prometheus.log"
        with socket.create_server(("127.0.0.1", 0)) as vacant:
            self._address = f"127.0.0.1:{vacant.getsockname()[1]}"

    def __enter__(self):
        job = {"job_name": "lab", "scrape_interval": "500ms", "static_configs": [{"targets": self._targets}]}
        config = self._directory / "prometheus.yaml"
        config.write_text(json.dumps({"scrape_configs": [job]}))
        argv = [
            "prometheus",
            f"--config.file={config}",
            f"--storage.tsdb.path={self._directory / 'tsdb'}",
            f"--web.listen-address={self._address}",
        ]
        with open(self._log, "ab") as log:
            self._process = subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        try:
            wait_for("Prometheus to scrape every target", self._has_scraped, timeout=60)
        except BaseException:
            kill(self._process)
            raise
        return self

    def __exit__(self, *exception):
        kill(self._process)

    def query(self, expression):
        """The instant vector, as (labels, value) pairs."""
        url = f"http://{self._address}/api/v1/query?{urlencode({'query': expression})}"
        try:
            with urlopen(url, timeout=scaled(30)) as response:
                result = json.load(response)["data"]["result"]
        except HTTPError as error:
            # Until it is ready, it answers 503.
            assert error.code == 503, f"{expression}: {error.read().decode()}"
            raise
        return [(each["metric"], float(each["value"][1])) for each in result]

    def _has_scraped(self):
        raise_if_ended(self._process, self._log)
        with suppress(URLError):
            return len(self.query("up == 1")) == len(self._targets)
        return False
