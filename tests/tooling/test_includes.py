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
