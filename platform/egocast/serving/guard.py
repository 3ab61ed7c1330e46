"""Who may call, and how much they may send. A request is refused before its body is read."""

import asyncio
import hashlib
import hmac
import ipaddress
import re
from collections.abc import Callable
from dataclasses import dataclass

from fastapi import HTTPException, Request
from fastapi.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

PUBLIC = re.compile(r"/(|health|docs|openapi\.json|(page|static-offline-docs)/[^/]+)")
MOST_JSON_BYTES = 2**21
STALLED_SECONDS = 120


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def digest(token: str) -> str:
    """Only this reaches the cluster."""
    return hashlib.sha256(token.encode()).hexdigest()


@dataclass
class Guard:
    app: ASGIApp
    token_digest: Callable[[], str | None]
    most_bytes: Callable[[], int]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        most = MOST_JSON_BYTES if scope["path"] == "/v1/forecast" else self.most_bytes()
        too_large, received = HTTPException(413, f"A request may have {most:,} bytes at most."), 0

        is_whole = False

        async def counting() -> Message:
            nonlocal received, is_whole
            try:
                async with asyncio.timeout(None if is_whole else STALLED_SECONDS):
                    message = await receive()
            except TimeoutError:
                raise HTTPException(408, "The upload stalled; send it again.") from None
            is_whole = not message.get("more_body")
            received += len(message.get("body", b""))
            if received > most:
                raise too_large
            return message

        request = Request(scope)
        try:
            self._admit(request)
            if int(request.headers.get("content-length", 0)) > most:
                raise too_large
        except HTTPException as refusal:
            reply = JSONResponse({"detail": refusal.detail}, refusal.status_code, refusal.headers)
            return await reply(scope, receive, send)
        return await self.app(scope, counting, send)

    def _admit(self, request: Request) -> None:
        headers, is_public = request.headers, PUBLIC.fullmatch(request.scope["path"])
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        if (expected := self.token_digest()) is None:
            # Another site can make its own name point here, but the Host header then has that name.
            if not is_loopback(re.sub(r":\d+$", "", host).strip("[]")):
                raise HTTPException(
                    403, "Without a token it answers only as localhost or 127.0.0.1."
                )
            is_foreign = origin and origin.lower() != f"http://{host}"
            if is_foreign or (
                headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
                and not is_public
            ):
                raise HTTPException(403, "Pages of other sites may not call this server.")
            return
        scheme, _, token = headers.get("authorization", "").partition(" ")
        if not (
            is_public
            or (scheme.lower() == "bearer" and hmac.compare_digest(digest(token), expected))
        ):
            advice = "Send the deployment's token as `Authorization: Bearer TOKEN`."
            raise HTTPException(401, advice, {"WWW-Authenticate": "Bearer"})
