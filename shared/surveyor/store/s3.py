"""The public store as an S3 bucket."""

import hashlib
from typing import TYPE_CHECKING, Any

from botocore.exceptions import ClientError

from surveyor.errors import Conflict, UsageError
from surveyor.store import layout
from surveyor.store.aws import attempts, error_code, translated

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client


class S3Files:
    def __init__(self, client: "S3Client", name: str) -> None:
        self._client = client
        self._name = name

    def get(self, key: str) -> bytes | None:
        """Needs s3:ListBucket too. Without it S3 answers 403 for a missing key, which is never taken for absence."""
        with translated(self._url(key)):
            try:
                return self._client.get_object(Bucket=self._name, Key=key)["Body"].read()
            except ClientError as error:
                if error_code(error) != "NoSuchKey":
                    raise
        return None

    def put(self, key: str, data: bytes) -> None:
        with translated(self._url(key)):
            self._put(key, data)

    def swap(self, key: str, old: bytes | None, new: bytes) -> None:
        condition = {"IfNoneMatch": "*"} if old is None else {"IfMatch": _etag(old)}
        for _ in attempts(self._url(key)):
            with translated(self._url(key)):
                try:
                    self._put(key, new, **condition)
                    return
                except ClientError as error:
                    if error_code(error) in ("PreconditionFailed", "NoSuchKey"):
                        raise Conflict(f"{key} has changed") from None
                    # A 409 says only that another write was under way. The next attempt learns how that ended.
                    if error_code(error) != "ConditionalRequestConflict":
                        raise

    def delete(self, key: str) -> None:
        with translated(self._url(key)):
            self._client.delete_object(Bucket=self._name, Key=key)

    def keys(self, folder: str) -> list[str]:
        with translated(self._url(folder)):
            pages = self._client.get_paginator("list_objects_v2").paginate(Bucket=self._name, Prefix=folder)
            return [found["Key"] for page in pages for found in page.get("Contents", ())]

    def make_private(self) -> None:
        raise UsageError("publish is false, and a stack's bucket is public")

    def _put(self, key: str, data: bytes, **condition: Any) -> None:
        self._client.put_object(
            Bucket=self._name,
            Key=key,
            Body=data,
            ContentType=layout.content_type(key),
            CacheControl=layout.cache_control(key),
            **condition,
        )

    def _url(self, key: str) -> str:
        return f"s3://{self._name}/{key}"


def _etag(data: bytes) -> str:
    """True of an object that was put in one piece under S3's own encryption, as all of ours are."""
    return f'"{hashlib.md5(data, usedforsecurity=False).hexdigest()}"'
