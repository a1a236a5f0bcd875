"""The ways in which ONNX Runtime's callers name providers and their options."""

from __future__ import annotations

import warnings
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


def check_and_normalize_provider_args(
    providers: Providers | None, provider_options: ProviderOptions | None, available_provider_names: Sequence[str]
) -> tuple[list[str], list[dict[str, str]]]:
    """The names and their options as two lists. It warns of a name that is repeated or not available."""
    requests = requests_of(providers, provider_options)
    if not isinstance(providers, str) and len(providers or ()) > len(requests):
        warnings.warn("a provider is named twice. The first counts.", UserWarning, stacklevel=2)
    for name in (name for name in requests if name not in available_provider_names):
        warnings.warn(f"{name} is not among the available providers.", UserWarning, stacklevel=2)
    return list(requests), list(requests.values())
