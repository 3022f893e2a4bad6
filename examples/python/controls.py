"""Coracle's test controls, reached with the client's own connection and credentials."""

import json
from typing import Any

from kubernetes.client import ApiClient, ApiException


class Controls:
    def __init__(self, api: ApiClient) -> None:
        self._api = api

    def call(self, method: str, path: str, **fields: object) -> dict[str, Any]:
        """Sends a request to /coracle/v1/PATH, with the fields as its query (GET) or its body (POST)."""
        request = self._api.param_serialize(
            method,
            f"/coracle/v1/{path}",
            query_params=list(fields.items()) if method == "GET" else None,
            body=fields if method == "POST" else None,
            header_params={"Content-Type": "application/json"},
            auth_settings=["BearerToken"],
        )
        response = self._api.call_api(*request)
        body = response.read()
        if response.status >= 400:
            raise ApiException(http_resp=response)
        answer: dict[str, Any] = json.loads(body)
        return answer
