"""What the plugin adds to pytest."""

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

from ._cluster import Cluster, start

if TYPE_CHECKING:
    from kubernetes.client import ApiClient


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "coracle(*flags): flags of `coracle run` for this test's cluster")


@pytest.fixture
def coracle(request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch) -> Iterator[Cluster]:
    """A cluster for this test alone. KUBECONFIG names it until the test ends."""
    # A module's flags come first, so that a test's manifests can build on them.
    markers = list(request.node.iter_markers("coracle"))[::-1]
    if any(marker.kwargs for marker in markers):
        pytest.fail('the coracle marker takes only flags, as in coracle("-f", "config/crd")', pytrace=False)
    with start(*(flag for marker in markers for flag in marker.args)) as cluster:
        monkeypatch.setenv("KUBECONFIG", str(cluster.kubeconfig))
        # The official client reads the variable once, at import, and would go on using your own cluster.
        if client := sys.modules.get("kubernetes.config.kube_config"):
            monkeypatch.setattr(client, "KUBE_CONFIG_DEFAULT_LOCATION", str(cluster.kubeconfig))
        yield cluster


@pytest.fixture
def coracle_client(coracle: Cluster) -> Iterator["ApiClient"]:
    """The official client, connected to this test's cluster. It needs the `kubernetes` package."""
    from kubernetes import config

    with config.new_client_from_config(str(coracle.kubeconfig)) as client:
        yield client
