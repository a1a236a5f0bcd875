"""The ways in which ONNX Runtime's callers name providers and their options."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from loadstone._options import texts_of

Providers = Sequence[str | tuple[str, Mapping[Any, Any]]]
ProviderOptions = Sequence[Mapping[Any, Any]]


def requests_of(providers: Providers | None, provider_options: ProviderOptions | None) -> dict[str, dict[str, str]]:
    """Each provider's options, in order of preference. Of one that is named twice, the first counts."""
    if providers is None:
        return {}
    if not isinstance(providers, Sequence):
        raise ValueError(f"providers is of type {type(providers).__name__}, but must be a list.")
    entries: list[Any] = [providers] if isinstance(providers, str) else list(providers)
    if provider_options is not None:
        if not isinstance(provider_options, Sequence) or len(provider_options) != len(entries):
            raise ValueError("provider_options must be a list with one dict for each of providers.")
        entries = list(zip(entries, provider_options, strict=True))
    requests: dict[str, dict[str, str]] = {}
    for entry in entries:
        match entry:
            case str(name):
                requests.setdefault(name, {})
            case (str(name), Mapping() as options):
                requests.setdefault(name, texts_of(options))
            case _:
                raise ValueError(f"a provider is {entry!r}, but must be a name, or a name with a dict of options.")
    return requests
