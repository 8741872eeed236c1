from pathlib import Path

import pytest

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/surface.json"))

# What a release wrote is data, even where it is Python.
collect_ignore = [release.name for release in RELEASES]


@pytest.fixture(scope="module", params=RELEASES, ids=lambda path: path.name)
def release(request):
    """The folder of a locked release. Nothing may write there."""
    return request.param
