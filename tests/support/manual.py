"""The pages of the manual, and their examples."""

import re

from devtools.shell import ROOT


def page(name):
    return (ROOT / name).read_text(encoding="utf-8")


def examples(name, language):
    return re.findall(rf"```{language}\n(.*?)```", page(name), re.DOTALL)
