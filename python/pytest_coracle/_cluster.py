"""Starting a cluster and reaching its test controls, with the standard library alone."""

import base64
import json
import os
import re
import selectors
import ssl
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from http.client import HTTPSConnection
from importlib import metadata
from pathlib import Path
from typing import IO, Any
from urllib.parse import urlencode, urlsplit

_PATIENCE_SECONDS = 120
# The command that `coracle run` keeps the cluster for. Its input ends with this process, however that ends.
_HOLD = 'printf "%s\\n" "$KUBECONFIG" > "/dev/fd/$0"; read -r _'


class CoracleError(Exception):
    """A cluster did not start, or refused a request to its test controls."""


class Cluster:
    """A running cluster, as `start` and the `coracle` fixture give it."""

    def __init__(self, kubeconfig: Path) -> None:
        self.kubeconfig = kubeconfig
        """The file with an administrator's credentials."""
        # Coracle writes each of these values plainly, on one line.
        self._fields: dict[str, str] = dict(re.findall(r"^ +([a-z-]+): (\S+)$", kubeconfig.read_text(), re.MULTILINE))
        self.url = self._fields["server"]
        """Where the API is served, on loopback."""

    def control(self, method: str, path: str, /, **fields: object) -> dict[str, Any]:
        """Sends a request to /coracle/v1/PATH, with the fields as its body (POST) or else as its query."""
        body, query = (json.dumps(fields), "") if method == "POST" else (None, urlencode(fields))
        target = f"/coracle/v1/{path}?{query}".removesuffix("?")
        with closing(HTTPSConnection(urlsplit(self.url).netloc, context=self._tls, timeout=_PATIENCE_SECONDS)) as link:
            link.request(method, target, body, {"Content-Type": "application/json"})
            response = link.getresponse()
            answer: dict[str, Any] = json.load(response)
        if response.status >= 400:
            raise CoracleError(f"{method} {target} was answered with {response.status}: {answer.get('message')}")
        return answer

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        authority, certificate, key = (
            base64.b64decode(self._fields[f"{name}-data"])
            for name in ("certificate-authority", "client-certificate", "client-key")
        )
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(cadata=authority.decode())
        with tempfile.NamedTemporaryFile(buffering=0) as identity:
            identity.write(certificate + key)
            context.load_cert_chain(identity.name)
        return context


@contextmanager
def start(*flags: str | os.PathLike[str]) -> Iterator[Cluster]:
    """Runs a cluster in memory, with these flags of `coracle run`, until the block ends."""
    reader, writer = os.pipe()
    with open(reader, "rb") as report, open(writer, "wb") as their_end, tempfile.TemporaryFile() as log:
        command = [_binary(), "run", *flags, "--", "/bin/sh", "-c", _HOLD, str(writer)]
        # In a session of its own, it outlasts the Ctrl-C that a debugger takes or that starts a teardown.
        process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stderr=log, pass_fds=[writer], start_new_session=True
        )
        try:
            their_end.close()
            kubeconfig = _first_line(report)
            if not kubeconfig:
                process.kill()
                raise CoracleError(f"the cluster did not start: {_text(log).strip() or 'it gave no reason'}")
            yield Cluster(Path(os.fsdecode(kubeconfig)))
        finally:
            _stop(process)
            # pytest shows this if the test has failed.
            sys.stderr.write(_text(log))


def _binary() -> str:
    if chosen := os.environ.get("CORACLE_BINARY"):
        return chosen
    # The folder of scripts need not be on PATH.
    for distribution in metadata.distributions(name="coracle"):
        for file in distribution.files or []:
            if file.name == "coracle":
                return str(file.locate())
    raise CoracleError("there is no coracle binary; install the wheel, or set CORACLE_BINARY to the path of one")


def _first_line(pipe: IO[bytes]) -> bytes:
    with selectors.DefaultSelector() as selector:
        selector.register(pipe, selectors.EVENT_READ)
        return pipe.readline().removesuffix(b"\n") if selector.select(_PATIENCE_SECONDS) else b""


def _stop(process: subprocess.Popen[bytes]) -> None:
    try:
        # Closing would not be enough if the test has forked.
        process.communicate(b"\n", timeout=_PATIENCE_SECONDS)
    finally:
        process.kill()
        process.wait()


def _text(log: IO[bytes]) -> str:
    log.seek(0)
    return log.read().decode(errors="replace")
