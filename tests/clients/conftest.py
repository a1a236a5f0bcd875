import pytest

from doctor.files import fetched, put
from suite import clients
from support.native import execute


@pytest.fixture
def swap(build_folder):
    def run(target, *options, status=0):
        return execute(build_folder / "bin" / "loadstone", "swap", target, "--yes", *options, status=status).stdout

    return run


@pytest.fixture(scope="session")
def dotnet_sdk(tmp_path_factory):
    """Runs `dotnet` in a folder, with no package source but `feed`."""
    program, home = fetched(clients.dotnet_sdk) / "dotnet", tmp_path_factory.mktemp("dotnet-home")
    settings = {
        "DOTNET_CLI_HOME": home,
        "DOTNET_CLI_TELEMETRY_OPTOUT": 1,
        "DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE": 1,
        "DOTNET_GENERATE_ASPNET_CERTIFICATE": "false",
        "DOTNET_NOLOGO": 1,
        "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": 1,
        "DOTNET_EnableDiagnostics": 0,
    }

    def run(folder, *arguments, feed=None, status=0, environment=None):
        if arguments[0] in ("build", "publish"):
            source = f'<add key="local" value="{feed}" />' if feed else ""
            put(
                folder.parent / "nuget.config",
                f"<configuration><packageSources><clear />{source}</packageSources></configuration>",
            )
            arguments = (*arguments, "--disable-build-servers")
        return execute(program, *arguments, folder=folder, environment=settings | (environment or {}), status=status)

    return run
