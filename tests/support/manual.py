"""The pages of the manual, and their examples."""

import re
import shlex

from devtools.shell import ROOT


def page(name):
    return (ROOT / name).read_text(encoding="utf-8")


def examples(name, language):
    return re.findall(rf"```{language}\n(.*?)```", page(name), re.DOTALL)


def commands(name, start):
    """The words of each indented line that starts with this pattern."""
    return [shlex.split(line, comments=True) for line in re.findall(rf"^    ({start}.*)", page(name), re.MULTILINE)]
