"""The plugin as the wheel installs it. `cargo xtask interop install/wheel` runs these."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from kubernetes import config
from kubernetes.client import ApiClient, CoreV1Api, V1Namespace, V1ObjectMeta

from pytest_coracle import Cluster, CoracleError, start


@pytest.mark.parametrize("turn", ["first", "second"])
def test_no_test_sees_the_objects_of_another(coracle_client: ApiClient, turn: str) -> None:
    CoreV1Api(coracle_client).create_namespace(V1Namespace(metadata=V1ObjectMeta(name="taken")))


def test_a_client_that_is_given_no_kubeconfig_finds_the_cluster(coracle: Cluster) -> None:
    assert os.environ["KUBECONFIG"] == str(coracle.kubeconfig)
    with config.new_client_from_config() as client:
        assert client.configuration.host == coracle.url


@pytest.mark.coracle("--service-cluster-ip-range", "10.7.0.0/24")
def test_the_marker_gives_flags(coracle_client: ApiClient) -> None:
    service = CoreV1Api(coracle_client).read_namespaced_service("kubernetes", "default")
    assert service.spec is not None
    assert service.spec.cluster_ip == "10.7.0.1"


def test_a_refused_control_says_why(coracle: Cluster) -> None:
    with pytest.raises(CoracleError, match="explode"):
        coracle.control("POST", "faults", action="explode")


def test_a_cluster_that_cannot_start_says_why(tmp_path: Path) -> None:
    with pytest.raises(CoracleError, match=r"absent\.yaml"), start("-f", tmp_path / "absent.yaml"):
        pass


def test_the_binary_need_not_be_on_the_path(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("PATH", "")
    with start() as cluster:
        assert cluster.control("GET", "faults")["items"] == []
    assert not cluster.kubeconfig.exists()


def test_a_cluster_ends_with_a_process_that_is_killed() -> None:
    script = """
import os, pytest_coracle
with pytest_coracle.start() as cluster:
    print(cluster.kubeconfig, flush=True)
    os.kill(os.getpid(), 9)
"""
    # Coracle has this output too, which therefore ends only when Coracle does.
    killed = subprocess.run([sys.executable, "-c", script], check=False, stdout=subprocess.PIPE, text=True, timeout=120)
    assert "kubeconfig" in killed.stdout
    assert not Path(killed.stdout.strip()).exists()
