from devtools import includes
from doctor.files import put

COMPONENTS = """
loadstone_component(base)
loadstone_component(graph USES base)
loadstone_component(ops USES graph)
"""


def test_only_includes_against_the_direction_are_named(tmp_path):
    put(tmp_path / "src/CMakeLists.txt", COMPONENTS)
    put(tmp_path / "src/base/platform/a.cpp", "#include <unistd.h>\n")
    put(tmp_path / "src/ops/b.cpp", '#include <vector>\n#include "base/a.h"\n#include "loadstone/a.h"\n')
    put(tmp_path / "src/graph/c.h", '#include <sys/mman.h>\n#include "ops/b.h"\n')
    put(tmp_path / "src/cli/d.cpp", '#include "graph/c.h"\n')
    put(tmp_path / "include/loadstone/e.h", '#include "base/a.h"\n')
    assert [problem.split(",")[0].split(". ")[0] for problem in includes.problems(tmp_path)] == [
        'src/cli/d.cpp includes "graph/c.h"',
        "src/graph/c.h includes <sys/mman.h>",
        'src/graph/c.h includes "ops/b.h"',
        'include/loadstone/e.h includes "base/a.h"',
    ]


def test_the_gpu_s_kernels_and_its_devices_are_kept_apart(tmp_path):
    put(
        tmp_path / "src/CMakeLists.txt",
        COMPONENTS + "loadstone_component(gpu USES ops)\nloadstone_component(vulkan USES gpu)\n",
    )
    put(tmp_path / "src/ops/a.h", "")
    put(tmp_path / "src/gpu/b.cpp", '#include "vulkan/c.h"\nint axis = node.attributes.integer("axis");\n')
    put(tmp_path / "src/vulkan/c.h", '#include "gpu/device.h"\n#include "ops/a.h"\nbool is_conv(Node&);\n')
    assert [problem.split(",")[0] for problem in includes.problems(tmp_path)] == [
        "src/gpu/b.cpp mentions node.attributes",
        'src/gpu/b.cpp includes "vulkan/c.h"',
        "src/vulkan/c.h mentions Node",
        'src/vulkan/c.h includes "ops/a.h"',
    ]
