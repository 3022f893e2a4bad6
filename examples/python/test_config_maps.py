from itertools import islice

import pytest
from kubernetes.client import ApiClient, ApiException, CoreV1Api, V1ConfigMap, V1ObjectMeta
from kubernetes.watch import Watch
from pytest_coracle import Cluster
from urllib3.exceptions import ProtocolError

MENU = V1ConfigMap(metadata=V1ObjectMeta(name="menu"), data={"lunch": "soup"})


@pytest.fixture
def core(coracle_client: ApiClient) -> CoreV1Api:
    return CoreV1Api(coracle_client)


def test_a_watch_sees_every_change(core: CoreV1Api) -> None:
    before = core.list_namespaced_config_map("default").metadata
    assert before is not None
    core.create_namespaced_config_map("default", MENU)
    core.patch_namespaced_config_map("menu", "default", {"data": {"lunch": "pie"}})
    core.delete_namespaced_config_map("menu", "default")

    events = Watch().stream(
        core.list_namespaced_config_map,
        "default",
        field_selector="metadata.name=menu",
        resource_version=before.resource_version,
        timeout_seconds=30,
    )
    seen = [(event["type"], event["object"].data["lunch"]) for event in islice(events, 3)]
    assert seen == [("ADDED", "soup"), ("MODIFIED", "pie"), ("DELETED", "pie")]


def test_a_create_fails_once(core: CoreV1Api, coracle: Cluster) -> None:
    creates = {"verb": "create", "resource": "configmaps", "name": "menu"}
    coracle.control("POST", "faults", action="error", code=503, times=1, **creates)

    with pytest.raises(ApiException) as failure:
        core.create_namespaced_config_map("default", MENU)
    assert failure.value.status == 503
    core.create_namespaced_config_map("default", MENU)

    assert [request["code"] for request in coracle.control("GET", "requests", **creates)["items"]] == [503, 201]


def test_a_create_takes_effect_though_its_reply_is_lost(core: CoreV1Api, coracle: Cluster) -> None:
    coracle.control("POST", "faults", action="loseReply", verb="create", resource="configmaps", name="menu")

    with pytest.raises(ProtocolError):
        core.create_namespaced_config_map("default", MENU)

    assert core.read_namespaced_config_map("menu", "default").data == MENU.data
