from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from loadstone import _devices, _errors, _library, _logging, _native, _plugins, _threads, _values
from loadstone._binding import IOBinding
from loadstone._loaded import LoadedModel
from loadstone._options import RunOptions, SessionOptions, texts_of
from loadstone._ort_value import OrtValue, OrtValueVector
from loadstone._pickles import PICKLE_FORMAT, absolute, check_format, without_pointers
from loadstone._providers import ProviderOptions, Providers, requests_of
from loadstone._types import (
    DeclaredType,
    ModelMetadata,
    NodeArg,
    NodePlacement,
    OrtEpAssignedNode,
    OrtEpAssignedSubgraph,
)

if TYPE_CHECKING:
    from loadstone._native import _Type


def _node_args(ports: list[tuple[str, _Type]]) -> list[NodeArg]:
    types = [DeclaredType.decode(encoded) for _, encoded in ports]
    return [NodeArg(port[0], str(declared), list(declared.shape)) for port, declared in zip(ports, types, strict=True)]


def _names(names: Iterable[str] | None, parameter: str) -> list[str]:
    if isinstance(names, str):
        raise TypeError(f"{parameter} is a string, but must be a list of them: write [{names!r}].")
    return [] if names is None else list(names)


class InferenceSession:
    """A model that is ready to run. Any number of threads may run it at once.

    It keeps working in a forked child. It pickles as its path, or the bytes that it was given, and its options.
    """

    __module__ = "loadstone"

    def __init__(
        self,
        path_or_bytes: str | bytes | os.PathLike[str],
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: ProviderOptions | None = None,
        **kwargs: Any,
    ) -> None:
        """Loads a model from a file or from its bytes.

        TensorRT is served by CUDA, and DirectML by Vulkan. Without a GPU, or for another provider, there is a warning,
        and the CPU runs the model. So it is for a mistake in the list of them, unless `enable_fallback` is 0. The only
        other keyword with an effect is `disabled_optimizers`.
        """
        if not isinstance(path_or_bytes, str | bytes | os.PathLike):
            raise TypeError(f"the model is of type {type(path_or_bytes).__name__}, but must be a path or bytes.")
        if not isinstance(sess_options, SessionOptions | None):
            raise TypeError(f"sess_options is of type {type(sess_options).__name__}, but must be SessionOptions.")
        # Other packages read these three, as they are named in ONNX Runtime.
        self._model_path = None if isinstance(path_or_bytes, bytes) else os.fsdecode(path_or_bytes)
        self._model_bytes = path_or_bytes if isinstance(path_or_bytes, bytes) else None
        self._sess_options = (sess_options or SessionOptions())._snapshot()

        self._absolute_path = self._model_path and absolute(self._model_path)
        # The names with capitals are those of ONNX Runtime's optimizers.
        disabled = _names(kwargs.get("disabled_optimizers"), "disabled_optimizers")
        self._disabled_passes = [name for name in disabled if name.islower()]
        self._seed = _library.seed
        falls_back = bool(int(kwargs.get("enable_fallback", 1)))
        try:
            requests = requests_of(providers, provider_options)
        except ValueError as error:
            # Programs with such a mistake run on ONNX Runtime.
            if not falls_back or os.environ.get("LOADSTONE_STRICT_PROVIDER") == "1":
                raise
            warnings.warn(f"{error} The model runs on the CPU.", UserWarning, stacklevel=2)
            requests = {"CPUExecutionProvider": {}}
        self._load(self._model_path, requests, falls_back=falls_back)

    def _load(
        self,
        path: str | None,
        requests: dict[str, dict[str, str]],
        saves: bool = True,
        falls_back: bool = True,
        is_stored: bool = False,
    ) -> None:
        """A stored session opens whatever options it was made with."""
        options = self._sess_options
        request = options._request(requests, self._disabled_passes, self._seed)
        request["skips_unknown_providers"] = falls_back
        request["skips_unknown_provider_options"] = is_stored
        if not saves:
            request["saved_model"] = ""
            request["configuration"] = {**request["configuration"], "ep.context_enable": "0"}
        engine, notes = _native.open_session(self._model_bytes or b"" if path is None else path, request)
        self._loaded, self._requests = LoadedModel(engine), requests
        self._providers = engine.providers()
        self._provider_options = dict(zip(self._providers, engine.provider_options(), strict=True))
        for note in notes:
            if _logging.receiver is not None and options._severity() <= _logging.WARNING:
                _logging.write(_logging.WARNING, options.logid, note)
            warnings.warn(note, UserWarning, stacklevel=3)

    def __getstate__(self) -> dict[str, Any]:
        remade = ("_loaded", "_providers", "_provider_options")
        return {"format": PICKLE_FORMAT, "attributes": {k: v for k, v in vars(self).items() if k not in remade}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_format(state)
        vars(self).update(state["attributes"])
        self._model_path = self._absolute_path
        self._load(self._absolute_path, without_pointers(self._requests), saves=False, is_stored=True)

    def get_inputs(self) -> list[NodeArg]:
        return _node_args(self._loaded.engine.inputs())

    def get_outputs(self) -> list[NodeArg]:
        return _node_args(self._loaded.engine.outputs())

    def get_overridable_initializers(self) -> list[NodeArg]:
        """The inputs for which the model has a default value."""
        return _node_args(self._loaded.engine.overridable_inputs())

    def get_modelmeta(self) -> ModelMetadata:
        return ModelMetadata(*self._loaded.engine.metadata())

    def get_session_options(self) -> SessionOptions:
        return self._sess_options

    def get_providers(self) -> list[str]:
        """The providers that run the model."""
        return list(self._providers)

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return self._provider_options

    def set_providers(
        self, providers: Providers | None = None, provider_options: ProviderOptions | None = None
    ) -> None:
        """Loads the model again. If that fails, the session stays as it was."""
        self._load(self._absolute_path, requests_of(providers, provider_options), saves=False)

    def get_input_memory_infos(self) -> list[_devices.OrtMemoryInfo]:
        return [_plugins.decode_memory(device[5]) for device in self._loaded.engine.input_devices()]

    def get_output_memory_infos(self) -> list[_devices.OrtMemoryInfo]:
        return [_plugins.decode_memory(device[5]) for device in self._loaded.engine.output_devices()]

    def get_input_epdevices(self) -> list[_plugins.OrtEpDevice]:
        return [_plugins.decode_device(device) for device in self._loaded.engine.input_devices()]

    def get_thread_count(self) -> int:
        """The threads that one run may use, the caller included."""
        return self._loaded.engine.thread_count()

    def get_operator_counts(self) -> dict[str, int]:
        """How many nodes of each operator are left after optimization."""
        return self._loaded.engine.operator_counts()

    def get_rewrite_counts(self) -> dict[str, int]:
        """How often each of the optimizer's rewrites applied. The names may change between releases."""
        return self._loaded.engine.rewrite_counts()

    def get_placement(self) -> list[NodePlacement]:
        """Where each node runs. Without a GPU it is empty, unless session.record_ep_graph_assignment_info is set."""
        return [NodePlacement(*node) for node in self._loaded.engine.placement()]

    def get_provider_graph_assignment_info(self) -> list[OrtEpAssignedSubgraph]:
        """It needs the configuration entry session.record_ep_graph_assignment_info."""
        return [
            OrtEpAssignedSubgraph(provider, tuple(map(OrtEpAssignedNode._make, nodes)))
            for provider, nodes in self._loaded.engine.assignment()
        ]

    def get_device_statistics(self) -> dict[str, int]:
        """The GPU's parts and memory, and its submissions and copies over all runs."""
        return self._loaded.engine.device_statistics()

    def get_device_kernels(self) -> dict[str, int]:
        """Each GPU kernel's launches, counted once for each set of shapes that has run."""
        return self._loaded.engine.device_kernels()

    def end_profiling(self) -> str:
        """Writes the profile and returns its path, or "" if there is none to write."""
        return self._loaded.engine.end_profile()

    def get_profiling_start_time_ns(self) -> int:
        return self._loaded.engine.profile_start()

    def run(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any], run_options: RunOptions | None = None
    ) -> list[Any]:
        """Returns the named outputs, or with None all of them. Other Python threads run meanwhile, and Ctrl-C works.

        A tensor is a NumPy array, a sequence is a list, a map is a dict, and an empty optional is None. Arrays must
        have the model's element type, and must not be changed during the call. Lists are converted to it.
        """
        loaded = self._loaded
        if output_names is not None and type(output_names) is not list:
            output_names = _names(output_names, "output_names")
        feed = input_feed if type(input_feed) is dict else dict(input_feed)
        if not feed.keys() >= loaded.required:
            loaded.fail_for_missing(feed)
        if run_options is None:
            return loaded.engine.run(output_names, feed, None, loaded.encode_input, _values.decode, None)
        return loaded.run(output_names, feed, run_options, _values.decode)

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Any], Any, str], object],
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        """Calls ``callback(outputs, user_data, error)`` on another thread. The error is "" or a message."""
        names, feed = _names(output_names, "output_names"), dict(input_feed)
        if not callable(callback):
            raise TypeError(f"the callback is of type {type(callback).__name__}, but must be callable.")
        if not feed.keys() >= self._loaded.required:
            self._loaded.fail_for_missing(feed)
        # What has to be copied is copied now, since the caller may reuse it.
        feed = {name: _values.Encoded.for_feed(self._loaded.encode_input(name, value)) for name, value in feed.items()}

        def job() -> None:
            try:
                outputs, problem = self._loaded.run(names, feed, run_options, _values.decode), ""
            except Exception as error:
                outputs, problem = [], str(error) or type(error).__name__
            callback(outputs, user_data, problem)

        _threads.run_in_background(job)

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        names, feed = _names(output_names, "output_names"), dict(input_dict_ort_values)
        if not feed.keys() >= self._loaded.required:
            self._loaded.fail_for_missing(feed)
        return [OrtValue._of(value) for value in self._loaded.run(names, feed, run_options, None)]

    def run_with_ortvaluevector(
        self,
        run_options: RunOptions | None,
        feed_names: Sequence[str],
        feeds: Sequence[OrtValue],
        fetch_names: Sequence[str],
        fetches: OrtValueVector,
        fetch_devices: object,
    ) -> None:
        """Fills the tensors in `fetches`, or if it is empty, appends new values to it."""
        if len(feed_names) != len(feeds) or len(fetches) not in (0, len(fetch_names)):
            raise _errors.InvalidArgument("there must be one value for each name.")
        binding = IOBinding(self)
        for name, value in zip(feed_names, feeds, strict=True):
            binding.bind_cpu_input(name, value)
        for name, value in zip(
            fetch_names, fetches or [OrtValue._of(_native.Value.share(None))] * len(fetch_names), strict=True
        ):
            binding.bind_ortvalue_output(name, value)
        binding._run(self._loaded, run_options)
        results = binding._named_outputs()
        fetches[:] = [results[name] for name in fetch_names]

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(self, iobinding: IOBinding, run_options: RunOptions | None = None) -> None:
        iobinding._run(self._loaded, run_options)

    def create_ortvalue_from_shape_and_type(
        self, shape: Sequence[int], element_type: Any, device_type: str, device_id: int = 0, vendor_id: int = -1
    ) -> OrtValue:
        """Unless on "cpu", the zeros are on this session's device."""
        zeros = OrtValue.ortvalue_from_shape_and_type(shape, element_type)
        return (
            zeros
            if _devices.is_host(device_type)
            else OrtValue._of(zeros.encoded.copy_for_session(self._loaded.engine))
        )

    def enable_fallback(self) -> None:
        """Has no effect: the CPU always takes what no other provider can run."""

    def disable_fallback(self) -> None:
        """Has no effect. LOADSTONE_STRICT_PROVIDER=1 forbids the CPU in place of a GPU."""

    def set_ep_dynamic_options(self, options: Mapping[str, str]) -> None:
        """Only plug-ins have such options."""
        self._loaded.engine.set_dynamic_options(texts_of(options))

    def release_captured_graph(self, graph_annotation_id: int = 0) -> None:
        """Has no effect."""

    def get_tuning_results(self) -> list[dict[str, Any]]:
        """Always empty, since nothing is tuned at run time."""
        return []

    def set_tuning_results(self, results: object, *, error_on_invalid: bool = False) -> None:
        if results and error_on_invalid:
            raise _errors.InvalidArgument("the tuning results are for providers that Loadstone does not have.")

    @property
    def _inputs_meta(self) -> list[NodeArg]:
        return self.get_inputs()

    @property
    def _outputs_meta(self) -> list[NodeArg]:
        return self.get_outputs()
