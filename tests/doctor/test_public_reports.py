"""Each report of the folder `reports`, from its files and from its message alone."""

import importlib
import inspect
import pkgutil
import re

import pytest

from doctor import reports
from doctor.reports.machines import Linux, Windows

MODULES = [
    importlib.import_module(f"{reports.__name__}.{item.name}") for item in pkgutil.iter_modules(reports.__path__)
]
# Doctor gives the right cause and fix from the files, but as a warning, since the program may never make that load.
ONLY_WARNED = {
    "dll_import_names_libdl_without_its_version",
    "dll_import_names_a_link_that_only_the_dev_package_has",
    "a_package_expects_the_systems_plplot",
    "a_wrapper_comes_without_its_native_dll",
    "a_profilers_soname_is_not_the_imported_name",
    "javas_font_library_needs_freetype",
}
# Nothing that doctor reads shows that the program makes the load, so it needs the message.
NEED_THE_MESSAGE = {
    "a_desktop_program_on_a_headless_java",
    "a_dependency_is_unpacked_under_a_random_name",
    "an_x86_dll_exports_decorated_names",
    "the_project_folder_is_not_searched",
    "java_library_path_does_not_reach_a_dependency",
}
UNSOLVED = {"dll_import_names_a_macro_of_kernel32"}


def marks_of(module, name):
    slow = [pytest.mark.full] * ("round" in module.__name__)
    return slow + [pytest.mark.xfail(reason="doctor gives only likely causes", strict=True)] * (name in UNSOLVED)


BUILDERS = [
    pytest.param(function, id=f"{module.__name__.rpartition('.')[2]}-{name}", marks=marks_of(module, name))
    for module in MODULES
    for name, function in inspect.getmembers(module, inspect.isfunction)
    if re.match(r"\S+#\d+", function.__doc__ or "")
]


@pytest.fixture
def linux(tmp_path, linker):
    return Linux(tmp_path / "root", linker)


@pytest.fixture
def windows(tmp_path):
    return Windows(tmp_path)


@pytest.mark.parametrize("build", BUILDERS)
def test_it_gets_its_cause_and_its_fix(doctor, request, build):
    fixtures = [request.getfixturevalue(name) for name in inspect.signature(build).parameters]
    machine, case = fixtures[0], build(*fixtures)
    options = ["--root", machine.root, "--path", case.path]
    answers = [(doctor("--error", case.message, *options, folder=machine / case.folder), {"error"})]
    if build.__name__ not in NEED_THE_MESSAGE:
        may_warn = case.warns or build.__name__ in ONLY_WARNED
        answers.append((doctor(case.target, *options, folder=machine.root), {"error", "warning" if may_warn else ""}))
    for report, severities in answers:
        first = report["findings"][0]
        assert first["severity"] in severities, first
        assert re.search(case.cause, first["message"], re.IGNORECASE | re.DOTALL), first
        assert re.search(case.fix, first["fix"], re.IGNORECASE | re.DOTALL), first
