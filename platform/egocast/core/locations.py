"""Where a file is: on this machine, or in an S3 bucket."""

import os
from pathlib import Path
from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator
from upath import UPath

Location = Path | UPath

S3_OPTIONS: dict[str, Any] = {
    # s3fs would remember a listing for good, and so miss what other processes have written since.
    "use_listings_cache": False,
    # About a minute of attempts, which outlasts a store's restart.
    "config_kwargs": {"retries": {"mode": "standard", "total_max_attempts": 10}},
}


def locate(place: object) -> Location:
    """Return an `s3://` address, or else an absolute path, since workers run in other folders."""
    if not isinstance(place, str | Path | UPath):
        raise ValueError("it should be a path")
    scheme, is_address, rest = str(place).partition("://")
    if not is_address:
        return Path(os.path.expanduser(str(place))).absolute()
    if isinstance(place, UPath):
        return place
    if scheme.lower() != "s3" or not rest.strip("/"):
        raise ValueError("it should be a path, or an address such as s3://bucket/folder")
    if "@" in rest.partition("/")[0]:
        raise ValueError("keys belong in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
    address: UPath = UPath(f"s3://{rest.rstrip('/')}", **S3_OPTIONS)
    return address


LocationSetting = Annotated[
    Location,
    PlainValidator(locate, json_schema_input_type=str),
    PlainSerializer(str, when_used="json"),
]
