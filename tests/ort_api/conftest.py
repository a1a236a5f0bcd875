import pytest

from ort_api.binding import Api
from support.native import microsoft_library


@pytest.fixture(scope="session")
def ours(our_library):
    return Api(our_library)


@pytest.fixture(scope="session", params=["loadstone", "microsoft"])
def api(request, ours):
    """A test that takes this fixture must pass on Microsoft's library too."""
    return ours if request.param == "loadstone" else Api(microsoft_library())
