from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from loadstone import _errors, _native, _values
from loadstone._options import GraphOptimizationLevel, SessionOptions
from loadstone._types import DeclaredType, Kind, NodeArg

if TYPE_CHECKING:
    from loadstone._native import _Type


def _declarations(ports: list[tuple[str, _Type]]) -> dict[str, DeclaredType]:
    return {name: DeclaredType.decode(encoded) for name, encoded in ports}


def _node_args(ports: list[tuple[str, _Type]]) -> list[NodeArg]:
    types = [DeclaredType.decode(encoded) for _, encoded in ports]
    return [NodeArg(port[0], str(declared), list(declared.shape)) for port, declared in zip(ports, types, strict=True)]


def _names(names: Iterable[str] | None, parameter: str) -> list[str]:
    if isinstance(names, str):
        raise TypeError(f"{parameter} is a string, but must be a list of them: write [{names!r}].")
    return list(names or ())


class InferenceSession:
    """A model that is ready to run. Any number of threads may run it at once."""

    def __init__(
        self,
        path_or_bytes: str | bytes | os.PathLike[str],
        sess_options: SessionOptions | None = None,
        providers: Sequence[str | tuple[str, Mapping[str, Any]]] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        *,
        disabled_optimizers: Iterable[str] | None = None,
    ) -> None:
        """Loads a model from a file or from its bytes.

        A provider that is not available gives a warning, and the CPU runs the model. The CPU has no options.
        """
        if not isinstance(path_or_bytes, str | bytes | os.PathLike):
            raise TypeError(f"the model is of type {type(path_or_bytes).__name__}, but must be a path or bytes.")
        requests = [providers] if isinstance(providers, str) else list(providers or ())
        if provider_options is not None and len(provider_options) != len(requests):
            raise ValueError("provider_options must have one entry for each of providers.")
        options = sess_options or SessionOptions()
        level = GraphOptimizationLevel(options.graph_optimization_level)

        self._session, notes = _native.open_session(
            path_or_bytes if isinstance(path_or_bytes, bytes) else os.fsdecode(path_or_bytes),
            options.intra_op_num_threads,
            min(level, GraphOptimizationLevel.ORT_ENABLE_EXTENDED).value,
            options._entries.get("session.set_denormal_as_zero") != "0",
            _names(disabled_optimizers, "disabled_optimizers"),
            [request if isinstance(request, str) else request[0] for request in requests],
        )
        for note in notes:
            warnings.warn(note, UserWarning, stacklevel=2)
        required = _declarations(self._session.inputs())
        self._declared = required | _declarations(self._session.overridable_inputs())
        self._required = {name for name, declared in required.items() if declared.kind != Kind.OPTIONAL}

    def get_inputs(self) -> list[NodeArg]:
        return _node_args(self._session.inputs())

    def get_outputs(self) -> list[NodeArg]:
        return _node_args(self._session.outputs())

    def get_overridable_initializers(self) -> list[NodeArg]:
        """The inputs for which the model has a default value."""
        return _node_args(self._session.overridable_inputs())

    def get_providers(self) -> list[str]:
        """The providers that run the model."""
        return self._session.providers()

    def get_operator_counts(self) -> dict[str, int]:
        """How many nodes of each operator are left after optimization."""
        return self._session.operator_counts()

    def get_rewrite_counts(self) -> dict[str, int]:
        """How often each of the optimizer's rewrites applied. The names may change between releases."""
        return self._session.rewrite_counts()

    def run(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any], run_options: None = None
    ) -> list[Any]:
        """Returns the named outputs, or with None all of them. Other Python threads run meanwhile.

        A tensor is a NumPy array, a sequence is a list, a map is a dict, and an empty optional is None. Arrays must
        have the model's element type, and must not be changed during the call. Lists are converted to it.
        """
        if run_options is not None:
            raise _errors.NotImplemented("run_options is not supported. Pass None.")
        feed = input_feed if isinstance(input_feed, dict) else dict(input_feed)
        try:
            return self._session.run(_names(output_names, "output_names"), feed, self._encode_input, _values.decode)
        except _errors.InvalidArgument as error:
            # ONNX Runtime's callers expect this class for a missing input.
            if not self._required <= feed.keys():
                raise ValueError(str(error)) from None
            raise

    def _encode_input(self, name: str, value: object) -> object:
        declared = self._declared.get(name, DeclaredType())
        try:
            return _values.encode(value, declared)
        except (ValueError, TypeError, OverflowError) as error:
            reason = str(error).rstrip(".")
            raise _errors.InvalidArgument(
                f'input "{name}" cannot be converted to {str(declared) or "a tensor"}: {reason}.'
            ) from error
