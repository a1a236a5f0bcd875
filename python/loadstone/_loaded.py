"""The engine's session, with what Python needs to feed it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, NoReturn, Protocol

from loadstone import _errors, _native, _values
from loadstone._options import RunOptions
from loadstone._types import DeclaredType, Kind

if TYPE_CHECKING:
    from loadstone._native import _Type


def _declarations(ports: list[tuple[str, _Type]]) -> dict[str, DeclaredType]:
    return {name: DeclaredType.decode(encoded) for name, encoded in ports}


def adapter_inputs(options: RunOptions, given: Iterable[str] = ()) -> dict[str, object]:
    """The encoded inputs that a run's adapters add to those that are `given`."""
    if not isinstance(options, RunOptions):
        raise TypeError(f"run_options is of type {type(options).__name__}, but must be RunOptions.")
    added: dict[str, object] = {}
    for adapter in options._adapters:
        if twice := {*given, *added} & adapter._parameters.keys():
            raise _errors.InvalidArgument(f'input "{min(twice)}" is given twice, once by an adapter.')
        added |= adapter._parameters
    return added


class LoadedModel:
    """A change of a session's providers replaces all of this at once."""

    def __init__(self, engine: _native.Session) -> None:
        self.engine = engine
        required = _declarations(engine.inputs())
        self.inputs = required | _declarations(engine.overridable_inputs())
        self.required = {name for name, declared in required.items() if declared.kind != Kind.OPTIONAL}

    def run(
        self,
        outputs: Iterable[str] | None,
        feed: dict[str, Any],
        options: RunOptions | None,
        decode: Callable[[Any], object] | None,
    ) -> list[Any]:
        if options is None:
            return self.engine.run(outputs, feed, None, self.encode_input, decode, None)
        feed = feed | {name: _values.Encoded(encoded) for name, encoded in adapter_inputs(options, feed).items()}
        return self.engine.run(outputs, feed, options._cancel, self.encode_input, decode, options._entries)

    def fail_for_missing(self, feed: dict[str, Any]) -> NoReturn:
        """ONNX Runtime's callers expect this class, also where a name is misspelled."""
        absent = self.required - feed.keys()
        missing = [f'"{name}" ({declared.spelling})' for name, declared in self.inputs.items() if name in absent]
        unknown = ", ".join(f'"{name}"' for name in feed if name not in self.inputs)
        raise ValueError(
            (f"input {missing[0]} is missing." if len(missing) == 1 else f"inputs {', '.join(missing)} are missing.")
            + (f" The model has no input named {unknown}." if unknown else " Give a value for each input.")
        )

    def encode_input(self, name: str, value: object) -> object:
        """Gives ... for an input that is left to its default."""
        declared = self.inputs.get(name, DeclaredType())
        if value is None and name not in self.required and declared.kind != Kind.OPTIONAL:
            return ...
        try:
            return _values.encode(value, declared, f'input "{name}"')
        except (ValueError, TypeError, OverflowError) as error:
            reason = str(error).rstrip(".")
            raise _errors.InvalidArgument(
                f'input "{name}" cannot be converted to {str(declared) or "a tensor"}: {reason}.'
            ) from error


class HasModel(Protocol):
    """What a binding needs of an InferenceSession."""

    _loaded: LoadedModel
