"""A pytest plugin that gives each test a Kubernetes API of its own."""

from ._cluster import Cluster, CoracleError, start
from ._fixtures import coracle, coracle_client, pytest_configure

__all__ = ["Cluster", "CoracleError", "coracle", "coracle_client", "pytest_configure", "start"]
