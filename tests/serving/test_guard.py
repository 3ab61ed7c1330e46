import asyncio

import pytest
from fastapi import FastAPI, HTTPException
from fastapi.testclient import TestClient

from egocast.serving.guard import Guard, digest, is_loopback


def status(token, path="/v1/secret", **headers):
    app = FastAPI()
    app.get("/{path:path}")(lambda: "ok")
    client = TestClient(
        Guard(app, lambda: token and digest(token), lambda: 100), "http://localhost:8000"
    )
    return client.get(
        path, headers={key.replace("_", "-"): own for key, own in headers.items()}
    ).status_code


@pytest.mark.parametrize(
    ("headers", "expected"),
    [
        ({}, 200),
        ({"host": "[::1]:8000"}, 200),
        ({"origin": "http://localhost:8000", "sec_fetch_site": "same-origin"}, 200),
        ({"origin": "http://localhost:3000"}, 403),
        ({"origin": "null"}, 403),
        ({"sec_fetch_site": "cross-site"}, 403),
        ({"host": "localhost.other.example"}, 403),
    ],
    ids=str,
)
def test_without_a_token_only_this_machine_and_its_own_page_may_call(headers, expected):
    assert status(None, **headers) == expected


def test_with_a_token_everything_but_the_page_and_health_needs_it():
    assert [status("key", path) for path in ("/", "/health", "/metrics", "/v1/jobs/1")] == [
        200,
        200,
        401,
        401,
    ]
    assert status("key", authorization="Bearer other") == 401
    assert status("key", authorization="Bearer key", host="gpu.example") == 200


def test_listening_on_every_interface_is_not_loopback():
    assert [is_loopback(host) for host in ("127.0.0.1", "::1", "0.0.0.0", "::", "")] == [
        True
    ] * 2 + [False] * 3


def test_an_upload_that_stalls_gives_up_its_place(monkeypatch):
    monkeypatch.setattr("egocast.serving.guard.STALLED_SECONDS", 0.01)
    scope = {"type": "http", "path": "/v1/predict", "headers": [(b"host", b"localhost")]}
    guard = Guard(lambda _, receive, send: receive(), lambda: None, lambda: 100)
    with pytest.raises(HTTPException, match="408"):
        asyncio.run(guard(scope, asyncio.Event().wait, None))
