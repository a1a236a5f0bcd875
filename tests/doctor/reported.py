"""The .NET application that several reported failures share."""

from doctor.files import put, put_files
from doctor.pe_files import pe_file

ORT_CALL = [("onnxruntime", "OrtGetApiBase")]


def dotnet_application(
    windows, dotnet, files, calls=ORT_CALL, package="Microsoft.ML.OnnxRuntime.Gpu/1.14.1", **options
):
    folder = windows.drive / "project" / "bin" / "Debug" / "net6.0"
    put(windows.drive / "project" / "App.csproj", "<Project />")
    put_files(folder / "runtimes" / "win-x64" / "native", files)
    dotnet.application(folder, calls, {package: [f"runtimes/win-x64/native/{file.name}" for file in files]}, **options)
    put(folder / "App.exe", pe_file({"kernel32.dll": ["Sleep"]}, program=True))
    return folder, folder / "runtimes" / "win-x64" / "native"
