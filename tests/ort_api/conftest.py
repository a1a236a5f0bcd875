import pytest

import loadstone
from ort_api.binding import Api
from ort_api.toy import Toy, build_toy
from support.engines import onnxruntime
from support.native import microsoft_library


@pytest.fixture(scope="session")
def ours(our_library):
    return Api(our_library)


@pytest.fixture(scope="session", params=["loadstone", "microsoft"])
def api(request, ours):
    """A test that takes this fixture must pass on Microsoft's library too."""
    return ours if request.param == "loadstone" else Api(microsoft_library())


@pytest.fixture(scope="session")
def toy_library(tmp_path_factory):
    return build_toy(tmp_path_factory.mktemp("toy"))


@pytest.fixture
def toy(toy_library, tmp_path, monkeypatch):
    made = Toy(loadstone, toy_library, tmp_path / "ours", monkeypatch)
    yield made
    made.unregister()


@pytest.fixture
def toy_under_ort(toy_library, tmp_path, monkeypatch):
    made = Toy(onnxruntime, toy_library, tmp_path / "theirs", monkeypatch)
    yield made
    # A failed test keeps its sessions, and ONNX Runtime crashes if one outlives its plug-in.
    for session in made.sessions:
        session._sess = None
    made.unregister()


@pytest.fixture(params=["toy", "toy_under_ort"])
def either_toy(request):
    """A test that takes this fixture must pass on ONNX Runtime too."""
    return request.getfixturevalue(request.param)
