"""Loadstone.Native in real builds, from a local feed, beside stand-ins for Microsoft's packages."""

import os
import re
import zipfile

import pytest

from devtools import dist, nuget
from doctor.files import fetched, put
from doctor.pe_files import pe_file
from suite import clients
from support.manual import commands, page

# As in Microsoft's packages, whose .props file copies the library for projects that do not use runtimes/.
PROPS = """<Project><ItemGroup>{}</ItemGroup></Project>""".format(
    "".join(
        f"""<None Include="$(MSBuildThisFileDirectory)../runtimes/win-{architecture}/native/onnxruntime.dll"
        Condition="'$(PlatformTarget)' == '{architecture}'
            Or ('$(PlatformTarget)' == 'AnyCPU' And '$(Prefer32Bit)' {test} 'true')">
        <Link>onnxruntime.dll</Link><CopyToOutputDirectory>PreserveNewest</CopyToOutputDirectory></None>"""
        for architecture, test in (("x64", "!="), ("x86", "=="))
    )
)
CPU, GPU, DIRECTML = (f"Microsoft.ML.OnnxRuntime{suffix}" for suffix in ("", ".Gpu", ".DirectML"))
OURS = nuget.NAME
FOLDERS = ("-p:OutDir=out/", "-p:PublishDir=published/")
PROGRAM = "class Program { static void Main() {} }"


def ours_for(target):
    """With a lower file version than Microsoft's, as the real one has."""
    return pe_file(exports=[target], version="0.1.0.0")


def publish_stand_in(feed, name, files, needs=None):
    dependencies = f'<dependencies><dependency id="{needs}" version="1.0.0" /></dependencies>' if needs else ""
    facts = f"<id>{name}</id><version>1.0.0</version><authors>tests</authors><description>stand-in</description>"
    nuspec = f"<package><metadata>{facts}{dependencies}</metadata></package>"
    nuget.write_package(feed, name, "1.0.0", {f"{name}.nuspec": nuspec.encode(), **files})


@pytest.fixture(scope="module")
def feed(tmp_path_factory):
    feed, libraries = tmp_path_factory.mktemp("feed"), tmp_path_factory.mktemp("libraries")
    files = {name: put(libraries / name / target.library, ours_for(name)) for name, target in dist.TARGETS.items()}
    nuget.pack(feed, "1.0.0", files, "notices")
    theirs = pe_file(exports=["microsoft"], version="1.29.0.0")
    places = ["win-x64/native/onnxruntime.dll", "win-x86/native/onnxruntime.dll", "linux-x64/native/libonnxruntime.so"]
    native = {f"runtimes/{place}": theirs for place in [*places, "osx-x64/native/libonnxruntime.dylib"]}
    for name in (CPU, f"{GPU}.Windows", DIRECTML):
        props = {f"{folder}/{name}.props": PROPS.encode() for folder in ("build", "buildTransitive")}
        publish_stand_in(feed, name, native | props)
    publish_stand_in(feed, GPU, {}, needs=f"{GPU}.Windows")
    publish_stand_in(feed, "Some.Library", {}, needs=GPU)
    return feed


def write_project(folder, packages, references=(), **properties):
    properties = {
        "OutputType": "Exe",
        "TargetFramework": "net10.0",
        "UseAppHost": "false",
        "NuGetAudit": "false",
    } | properties
    if properties["TargetFramework"] == "net48":
        properties |= {
            "AutomaticallyUseReferenceAssemblyPackages": "false",
            "FrameworkPathOverride": fetched(clients.framework_assemblies),
        }
    settings = "".join(f"<{name}>{value}</{name}>" for name, value in properties.items())
    items = "".join(f'<PackageReference Include="{name}" Version="1.0.0" />' for name in packages)
    items += "".join(f'<ProjectReference Include="{project}" />' for project in references)
    put(folder / "Program.cs", PROGRAM)
    groups = f"<PropertyGroup>{settings}</PropertyGroup><ItemGroup>{items}</ItemGroup>"
    return put(folder / f"{folder.name}.csproj", f'<Project Sdk="Microsoft.NET.Sdk">{groups}</Project>')


def libraries_in(folder):
    """Whose each is: one of our targets, or Microsoft's."""
    known = {ours_for(name): name for name in dist.TARGETS}
    files = folder.rglob("*onnxruntime.*")
    return {file.relative_to(folder).as_posix(): known.get(file.read_bytes(), "microsoft") for file in files}


def make_newer(folder):
    for file in folder.rglob("*onnxruntime.*"):
        os.utime(file, (4e9, 4e9))


@pytest.fixture
def outputs(dotnet_sdk, feed, tmp_path):
    """What is in the output after each step. Microsoft's library is there first, with a later date."""

    def build(write):
        app, found = tmp_path / "App", {}
        write(app, [])
        dotnet_sdk(app, "publish", "-c", "Debug", *FOLDERS, "-p:ErrorOnDuplicatePublishOutputFiles=false", feed=feed)
        for folder in (app / "out", app / "published"):
            assert set(libraries_in(folder).values()) == {"microsoft"}
            make_newer(folder)
        write(app, [OURS])
        for step, command, folder in [
            ("build", ["build"], "out"),
            ("rebuild", ["build", "--no-incremental"], "out"),
            ("publish", ["publish", "-c", "Debug"], "published"),
        ]:
            dotnet_sdk(app, *command, *FOLDERS, feed=feed)
            found[step] = libraries_in(app / folder)
        assert found["build"] == found["rebuild"] == found["publish"], found
        return found["build"]

    return build


def test_the_guides_commands_put_our_library_in_a_project(dotnet_sdk, feed, tmp_path):
    app = write_project(tmp_path / "App", [CPU]).parent
    # The first command adds to this file, which also keeps the public feed out.
    put(app / "nuget.config", "<configuration><packageSources><clear /></packageSources></configuration>")
    for _, *arguments in commands("docs/dotnet.md", "dotnet "):
        dotnet_sdk(app, *(feed if word == "/path/to/dist" else word for word in arguments))
    dotnet_sdk(app, "build", *FOLDERS)
    assert libraries_in(app / "out")["runtimes/win-x64/native/onnxruntime.dll"] == "windows-x64"


@pytest.mark.full
def test_the_guides_property_gives_a_class_library_32_bits(dotnet_sdk, feed, tmp_path):
    name, value = re.search(r"set the property `(\w+)` to `(\w+)`", page("docs/dotnet.md")).groups()
    write_project(tmp_path / "Library", [CPU, OURS], OutputType="Library", TargetFramework="net48", **{name: value})
    dotnet_sdk(tmp_path / "Library", "build", *FOLDERS, feed=feed)
    assert libraries_in(tmp_path / "Library" / "out") == {"onnxruntime.dll": "windows-x86"}


def full(*values):
    return pytest.param(*values, marks=pytest.mark.full)


@pytest.mark.parametrize("package", [CPU, full(DIRECTML), full("Some.Library")])
def test_any_cpu(outputs, package):
    expected = {
        f"runtimes/{nuget.runtime_identifier(name)}/native/{target.library}": name
        for name, target in dist.TARGETS.items()
    }
    expected["runtimes/osx-x64/native/libonnxruntime.dylib"] = "microsoft"
    assert outputs(lambda app, ours: write_project(app, [package, *ours])) == expected


@pytest.mark.parametrize(
    ("identifier", "package", "file", "target"),
    [
        ("win-x64", "Some.Library", "onnxruntime.dll", "windows-x64"),
        full("win-x86", CPU, "onnxruntime.dll", "windows-x86"),
        full("linux-musl-x64", CPU, "libonnxruntime.so", "linux-musl-x64"),
    ],
)
def test_one_runtime(outputs, identifier, package, file, target):
    settings = {"RuntimeIdentifier": identifier, "SelfContained": "false", "EnableRuntimePackDownload": "false"}
    assert outputs(lambda app, ours: write_project(app, [package, *ours], **settings)) == {file: target}


@pytest.mark.full
@pytest.mark.parametrize("identifier", ["android-arm64", "linux-bionic-x64"])
def test_android_does_not_get_the_library_for_linux(dotnet_sdk, feed, tmp_path, identifier):
    write_project(
        tmp_path / "App", [OURS], RuntimeIdentifier=identifier, SelfContained="false", EnableRuntimePackDownload="false"
    )
    dotnet_sdk(tmp_path / "App", "build", *FOLDERS, feed=feed)
    assert libraries_in(tmp_path / "App" / "out") == {}


@pytest.mark.full
@pytest.mark.parametrize(
    ("settings", "target"),
    [
        ({"PlatformTarget": "AnyCPU"}, "windows-x64"),
        ({"PlatformTarget": "AnyCPU", "Prefer32Bit": "true"}, "windows-x86"),
        ({"PlatformTarget": "x86"}, "windows-x86"),
        ({"PlatformTarget": "x64"}, "windows-x64"),
        # As the SDK starts out on Windows, when the project names no platform.
        (
            {
                "RuntimeIdentifier": "win-x86",
                "_UsingDefaultRuntimeIdentifier": "true",
                "_UsingDefaultPlatformTarget": "true",
            },
            "windows-x64",
        ),
    ],
)
def test_dotnet_framework(outputs, command, tmp_path, settings, target):
    found = outputs(lambda app, ours: write_project(app, [CPU, *ours], TargetFramework="net48", **settings))
    assert found == {"onnxruntime.dll": target}
    report = command("doctor", tmp_path / "App" / "out" / "App.exe", "--json", status=None).stdout
    assert f'"architecture":"{target[-3:]}"' in report.replace(" ", "")


@pytest.mark.full
@pytest.mark.parametrize("framework", ["net10.0", "net48"])
def test_both_packages_come_through_a_project(outputs, tmp_path, framework):
    def write(app, ours):
        library = write_project(
            tmp_path / "Library", [GPU, *ours], OutputType="Library", TargetFramework=framework, PlatformTarget="AnyCPU"
        )
        write_project(
            app,
            [],
            [library],
            TargetFramework=framework,
            PlatformTarget="AnyCPU",
            Prefer32Bit=str(framework == "net48"),
        )

    found = outputs(write)
    assert (
        found == {"onnxruntime.dll": "windows-x86"}
        if framework == "net48"
        else list(found.values()).count("microsoft") == 1
    )


@pytest.mark.full
@pytest.mark.parametrize(("prefers_32_bit", "target"), [("true", "windows-x86"), ("false", "windows-x64")])
def test_packages_config(dotnet_sdk, feed, tmp_path, prefers_32_bit, target):
    """NuGet installs into such a project by unpacking each package, and importing its files from build/."""
    for name in (CPU, OURS):
        with zipfile.ZipFile(feed / f"{name}.1.0.0.nupkg") as package:
            package.extractall(tmp_path / "packages" / name)
    put(tmp_path / "App" / "Program.cs", PROGRAM)
    project = f"""<Project ToolsVersion="15.0" DefaultTargets="Build">
      <Import Project="../packages/{CPU}/build/{CPU}.props" />
      <PropertyGroup>
        <OutputType>Exe</OutputType><OutputPath>out/</OutputPath><TargetFrameworkVersion>v4.8</TargetFrameworkVersion>
        <PlatformTarget>AnyCPU</PlatformTarget><Prefer32Bit>{prefers_32_bit}</Prefer32Bit>
        <FrameworkPathOverride>{fetched(clients.framework_assemblies)}</FrameworkPathOverride>
      </PropertyGroup>
      <ItemGroup><Compile Include="Program.cs" /></ItemGroup>
      <Import Project="$(MSBuildToolsPath)/Microsoft.CSharp.targets" />
      <Import Project="../packages/{OURS}/build/{OURS}.targets" />
    </Project>"""
    put(tmp_path / "App" / "App.csproj", project)
    for options in ([], ["--no-incremental"]):
        dotnet_sdk(tmp_path / "App", "build", "--no-restore", *options)
        assert libraries_in(tmp_path / "App" / "out") == {"onnxruntime.dll": target}
