import os

import pytest


def unavailable(reason):
    """Skip a test that needs what this machine lacks. CI must have everything."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
