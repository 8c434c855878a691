"""Starting Ray so that it contacts nobody."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from unittest import mock

from jc_envs.errors import require


@contextmanager
def private_ray() -> Iterator[None]:
    """A Ray cluster that is started inside keeps to loopback, and contacts nobody.

    Even with the dashboard and usage statistics off, Ray's API server asks the cloud's metadata
    address and reports home. Nothing here needs that server, and Ray has no switch for it.
    """
    loopback = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
    with mock.patch.dict(os.environ, loopback):
        node = require("ray._private.node", "ray").Node
        with mock.patch.object(node, "start_api_server"):
            yield
