"""Fixtures for tests that run under `coracle run -- pytest`."""

import os
from collections.abc import Iterator

import pytest
from kubernetes import config
from kubernetes.client import ApiClient, CoreV1Api, V1Namespace, V1ObjectMeta

from controls import Controls


@pytest.fixture(scope="session")
def api() -> Iterator[ApiClient]:
    # Without this, the client would fall back to your own cluster.
    if not os.environ.get("KUBECONFIG"):
        pytest.exit("run these tests with `coracle run -- pytest`")
    with config.new_client_from_config() as api:
        # Only a test cluster answers this, so no other is written to.
        Controls(api).call("GET", "clock")
        yield api


@pytest.fixture
def core(api: ApiClient) -> CoreV1Api:
    return CoreV1Api(api)


@pytest.fixture
def controls(api: ApiClient) -> Iterator[Controls]:
    controls = Controls(api)
    yield controls
    controls.call("DELETE", "faults")


@pytest.fixture
def namespace(core: CoreV1Api) -> str:
    """A namespace for one test. It goes with the cluster."""
    created = core.create_namespace(V1Namespace(metadata=V1ObjectMeta(generate_name="test-")))
    assert created.metadata is not None
    assert created.metadata.name is not None
    return created.metadata.name
