from __future__ import annotations

import copy
import enum
import operator
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from loadstone import _library, _logging, _native, _plugins
from loadstone._errors import InvalidArgument, NoSuchFile
from loadstone._pickles import PICKLE_FORMAT, absolute, check_format, without_pointers
from loadstone._types import Choice

if TYPE_CHECKING:
    from loadstone._ort_value import OrtValue


class GraphOptimizationLevel(Choice):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(Choice):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(Choice):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


class _Settings:
    """A misspelled setting, or a value of the wrong type, is an error at once. Each default shows its type."""

    def __init__(self) -> None:
        self._entries: dict[str, str] = {}

    def __setattr__(self, name: str, value: Any) -> None:
        default = getattr(type(self), name, None)
        if isinstance(default, int | str):
            convert: Any = {int: operator.index, str: os.fsdecode}.get(type(default), type(default))
            try:
                value = convert(value)
            except (TypeError, ValueError):
                raise TypeError(f"{name} is {value!r}, but must be of type {type(default).__name__}.") from None
        elif default is None and not name.startswith("_") and type(self).__module__ == "loadstone":
            raise AttributeError(f"{type(self).__name__} has no setting {name!r}.")
        super().__setattr__(name, value)

    def _add_entry(self, key: str, value: str) -> None:
        if not isinstance(key, str) or not isinstance(value, str):
            raise TypeError(f"the key and value of a configuration entry must be strings, not {key!r} and {value!r}.")
        if not key:
            raise InvalidArgument("the key of a configuration entry is empty.")
        self._entries[key] = value

    def _entry(self, key: str) -> str:
        if key not in self._entries:
            raise InvalidArgument(f"{type(self).__name__} has no configuration entry {key!r}.")
        return self._entries[key]


def texts_of(options: Mapping[Any, Any]) -> dict[str, str]:
    return {str(key): str(value) for key, value in options.items()}


def _checked_size(name: str, size: int) -> int:
    if operator.index(size) < 0:
        raise InvalidArgument(f'the dimension "{name}" cannot have the size {size}.')
    return int(size)


class SessionOptions(_Settings):
    """Settings for a new session. Changing them later does not affect it."""

    __module__ = "loadstone"

    intra_op_num_threads: int = 0
    """The threads that one run may use. 0 means one for each physical core that the process may use."""
    use_per_session_threads: bool = True
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    """Each level above ORT_ENABLE_BASIC runs all passes."""
    optimized_model_filepath: str = ""
    """Receives the model with these options' initializers and dimensions written in. Its nodes stay as they are."""
    enable_profiling: bool = False
    profile_file_prefix: str = "onnxruntime_profile_"
    log_severity_level: int = -1
    logid: str = ""

    # These have no effect: nodes run one after another, memory is always planned, and results are always repeatable.
    inter_op_num_threads: int = 0
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    use_deterministic_compute: bool = False
    log_verbosity_level: int = 0

    def __init__(self) -> None:
        super().__init__()
        self._providers: dict[str, dict[str, str]] = {}
        self._devices: dict[str, list[int]] = {}
        self._selection: int | _plugins.SelectionDelegate | None = None
        self._named_dimensions: dict[str, int] = {}
        self._denoted_dimensions: dict[str, int] = {}
        self._initializers: dict[str, tuple[object, bool]] = {}
        self._files: dict[str, tuple[Any, int]] = {}
        self._libraries: dict[str, _native.OperatorLibrary] = {}
        self._cancel = _native.Flag()

    def add_session_config_entry(self, key: str, value: str, /) -> None:
        self._add_entry(key, value)

    def get_session_config_entry(self, key: str, /) -> str:
        return self._entry(key)

    def add_provider(self, name: str, options: Mapping[str, str], /) -> None:
        self._providers.setdefault(name, texts_of(options))

    def add_provider_for_devices(self, devices: Sequence[_plugins.OrtEpDevice], options: Mapping[str, str], /) -> None:
        places, first = _plugins.places_among_its_own(devices), devices[0]
        self._devices.setdefault(first.ep_name, places)
        is_ours = first.ep_name not in _native.plugin_providers()
        self.add_provider(first.ep_name, {**options, **first.ep_options} if is_ours else options)

    def set_provider_selection_policy(self, policy: _plugins.OrtExecutionProviderDevicePolicy, /) -> None:
        """It chooses the devices of a session that names no provider."""
        self._selection = int(_plugins.OrtExecutionProviderDevicePolicy(policy))

    def set_provider_selection_policy_delegate(self, delegate: _plugins.SelectionDelegate, /) -> None:
        """It gets the devices, the model's metadata, an empty dict, and the most devices that it may return."""
        self._selection = delegate

    def has_providers(self) -> bool:
        return bool(self._providers) or self._selection is not None

    def add_free_dimension_override_by_name(self, name: str, size: int, /) -> None:
        self._named_dimensions[name] = _checked_size(name, size)

    def add_free_dimension_override_by_denotation(self, denotation: str, size: int, /) -> None:
        self._denoted_dimensions[denotation] = _checked_size(denotation, size)

    def add_initializer(self, name: str, value: OrtValue, /) -> None:
        """Replaces the model's initializer of this name, if it has one.

        Each run reads the value anew, unless a node packs it at load, which "session.disable_prepacking" prevents.
        """
        self._add_initializers([name], [value], required=False)

    def add_external_initializers(self, names: Sequence[str], values: Sequence[OrtValue], /) -> None:
        """Replaces initializers that the model must have."""
        self._add_initializers(names, values, required=True)

    def _add_initializers(self, names: Sequence[str], values: Sequence[OrtValue], required: bool) -> None:
        from loadstone._ort_value import checked

        if len(names) != len(values):
            raise InvalidArgument(f"there are {len(names)} names for {len(values)} initializers.")
        added = dict(self._initializers)
        for name, value in zip(names, values, strict=True):
            if name in added:
                raise InvalidArgument(f'the initializer "{name}" is given twice. Give it once.')
            added[name] = checked(value, f'the initializer "{name}"')._encoded_tensor(), required
        self._initializers = added

    def add_external_initializers_from_files_in_memory(
        self, names: Sequence[str], buffers: Sequence[Any], lengths: Sequence[int], /
    ) -> None:
        """Gives the content of files of external data, by the names that the model has for them."""
        if not len(names) == len(buffers) == len(lengths):
            raise InvalidArgument("there must be one buffer and one length for each name.")
        for name, buffer, length in zip(names, buffers, lengths, strict=True):
            if not 0 <= length <= memoryview(buffer).nbytes:
                raise InvalidArgument(f'the buffer of "{name}" has {memoryview(buffer).nbytes} bytes, not {length}.')
            self._files[name] = buffer, length

    def register_custom_ops_library(self, path: str | os.PathLike[str], /) -> None:
        """If the library does not load, the error has doctor's diagnosis."""
        name = os.fsdecode(path)
        # A bare name is for the system to search.
        key = absolute(name) if "/" in name or os.sep in name else name
        if key not in self._libraries:
            self._libraries[key] = _native.OperatorLibrary(name)

    def set_load_cancellation_flag(self, cancel: bool, /) -> None:
        """Set from another thread, it makes sessions that are loading raise ModelLoadCanceled."""
        self._cancel.value = bool(cancel)

    def _snapshot(self) -> SessionOptions:
        """A copy that shares the flag, the libraries and the tensors."""
        other = SessionOptions()
        vars(other).update({name: copy.copy(v) if isinstance(v, dict) else v for name, v in vars(self).items()})
        return other

    def _file_contents(self) -> dict[str, memoryview]:
        return {name: memoryview(buffer).cast("B")[:length] for name, (buffer, length) in self._files.items()}

    def _severity(self) -> int:
        return _logging.default_severity if self.log_severity_level == -1 else self.log_severity_level

    def _request(self, providers: dict[str, dict[str, str]], passes: list[str], seed: int | None) -> _native._Request:
        return {
            "threads": min(max(self.intra_op_num_threads, 0), 2**31 - 1),
            "shared_threads": None if self.use_per_session_threads else _library.shared_threads(),
            "level": int(self.graph_optimization_level),
            "disabled_passes": passes,
            "seed": seed,
            "providers": providers or self._providers,
            "devices": self._devices,
            "selection": _plugins.chooser_for(self._selection) if callable(self._selection) else self._selection,
            "skips_unknown_providers": False,
            "skips_unknown_provider_options": False,
            "configuration": self._entries,
            "named_dimensions": self._named_dimensions,
            "denoted_dimensions": self._denoted_dimensions,
            "initializers": self._initializers,
            "external_files": self._file_contents(),
            "libraries": list(self._libraries.values()),
            "profile_prefix": self.profile_file_prefix if self.enable_profiling else None,
            "saved_model": self.optimized_model_filepath,
            "log_level": self._severity(),
            "log_id": self.logid,
            "cancel": self._cancel,
        }

    def __getstate__(self) -> dict[str, Any]:
        settings = {name: v.value if isinstance(v, enum.Enum) else v for name, v in vars(self).items()}
        settings["_files"] = {name: (bytes(content), len(content)) for name, content in self._file_contents().items()}
        del settings["_libraries"], settings["_cancel"]
        return {"format": PICKLE_FORMAT, "settings": settings, "libraries": list(self._libraries)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_format(state)
        SessionOptions.__init__(self)
        for name, value in state["settings"].items():
            setattr(self, name, copy.copy(value))
        # Release 0.1.0 stored only that there was a policy, and each came to the CPU.
        if vars(self).pop("_has_policy", False):
            self._selection = int(_plugins.OrtExecutionProviderDevicePolicy.DEFAULT)
        self._providers = without_pointers(self._providers)
        for library in state["libraries"]:
            self.register_custom_ops_library(library)


def read_adapter_file(path: str | os.PathLike[str]) -> tuple[int, int, dict[str, object]]:
    """The adapter's version, its model's, and the encoded parameters."""
    try:
        with open(path, "rb") as file:
            return _native.read_adapter(file.read())
    except OSError as error:
        raise NoSuchFile(f"{os.fspath(path)}: {error.strerror}. Check the path.") from None
    except InvalidArgument as error:
        raise InvalidArgument(f"{os.fspath(path)}: {error}") from None


class LoraAdapter:
    """Values for a model's overridable initializers, from one of ONNX Runtime's .onnx_adapter files."""

    def __init__(self) -> None:
        self._parameters: dict[str, object] = {}

    def Load(self, path: str | os.PathLike[str], /) -> None:
        self._parameters = read_adapter_file(path)[2]


class RunOptions(_Settings):
    __module__ = "loadstone"

    # These have no effect.
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    only_execute_path_to_fetches: bool = False

    def __init__(self) -> None:
        super().__init__()
        self._cancel = _native.Flag()
        self._adapters: list[LoraAdapter] = []

    @property
    def terminate(self) -> bool:
        """Set from another thread, it makes the runs that have these options raise Fail."""
        return self._cancel.value

    @terminate.setter
    def terminate(self, value: bool) -> None:
        self._cancel.value = bool(value)

    def add_run_config_entry(self, key: str, value: str, /) -> None:
        """With "disable_synchronize_execution_providers" as "1", a run does not wait for CUDA.

        The other keys are for plug-ins.
        """
        self._add_entry(key, value)

    def get_run_config_entry(self, key: str, /) -> str:
        return self._entry(key)

    def add_active_adapter(self, adapter: LoraAdapter, /) -> None:
        self._adapters.append(adapter)
