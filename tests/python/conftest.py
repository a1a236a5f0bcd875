import pytest

import loadstone
from support.engines import onnxruntime


@pytest.fixture(params=[loadstone, onnxruntime], ids=["loadstone", "microsoft"])
def ort(request):
    """A test that takes this states only what holds for Microsoft's package too."""
    return request.param
