"""What the gateway tells Prometheus."""

import time
from dataclasses import dataclass

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Info
from starlette.types import ASGIApp, Message, Receive, Scope, Send

BUCKET_SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 1800)


class Metrics:
    def __init__(self) -> None:
        self.registry = own = CollectorRegistry()
        self.requests = Counter("egocast_requests", "Answers.", ["route", "status"], registry=own)
        self.seconds = Histogram(
            "egocast_request_seconds",
            "Time to answer.",
            ["route"],
            registry=own,
            buckets=BUCKET_SECONDS,
        )
        self.open = Gauge(
            "egocast_open", "Videos, forecasts and streams in hand.", ["kind"], registry=own
        )
        self.pipeline = Info("egocast_pipeline", "The version that takes traffic.", registry=own)


@dataclass
class Measuring:
    app: ASGIApp
    metrics: Metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, status = time.monotonic(), 500

        async def noting(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self.app(scope, receive, noting)
        finally:
            if scope["type"] == "http":
                route = getattr(scope.get("route"), "path", "other")
                self.metrics.requests.labels(route, status).inc()
                self.metrics.seconds.labels(route).observe(time.monotonic() - started)
