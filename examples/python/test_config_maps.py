from itertools import islice

import pytest
from kubernetes.client import ApiException, CoreV1Api, V1ConfigMap, V1ObjectMeta
from kubernetes.watch import Watch
from urllib3.exceptions import ProtocolError

from controls import Controls

MENU = V1ConfigMap(metadata=V1ObjectMeta(name="menu"), data={"lunch": "soup"})


def test_a_watch_sees_every_change(core: CoreV1Api, namespace: str) -> None:
    before = core.list_namespaced_config_map(namespace).metadata
    assert before is not None
    core.create_namespaced_config_map(namespace, MENU)
    core.patch_namespaced_config_map("menu", namespace, {"data": {"lunch": "pie"}})
    core.delete_namespaced_config_map("menu", namespace)

    events = Watch().stream(
        core.list_namespaced_config_map,
        namespace,
        field_selector="metadata.name=menu",
        resource_version=before.resource_version,
        timeout_seconds=30,
    )
    seen = [(event["type"], event["object"].data["lunch"]) for event in islice(events, 3)]
    assert seen == [("ADDED", "soup"), ("MODIFIED", "pie"), ("DELETED", "pie")]


def test_a_create_fails_once(core: CoreV1Api, controls: Controls, namespace: str) -> None:
    creates = {"verb": "create", "resource": "configmaps", "namespace": namespace}
    controls.call("POST", "faults", action="error", code=503, times=1, **creates)

    with pytest.raises(ApiException) as failure:
        core.create_namespaced_config_map(namespace, MENU)
    assert failure.value.status == 503
    core.create_namespaced_config_map(namespace, MENU)

    assert [request["code"] for request in controls.call("GET", "requests", **creates)["items"]] == [503, 201]


def test_a_create_takes_effect_though_its_reply_is_lost(core: CoreV1Api, controls: Controls, namespace: str) -> None:
    controls.call("POST", "faults", action="loseReply", verb="create", resource="configmaps", namespace=namespace)

    with pytest.raises(ProtocolError):
        core.create_namespaced_config_map(namespace, MENU)

    assert core.read_namespaced_config_map("menu", namespace).data == MENU.data
