from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from loadstone import _errors, _native, _values
from loadstone._devices import OrtDevice
from loadstone._types import DeclaredType, OrtSparseFormat

Array = npt.NDArray[Any]


class SparseView(NamedTuple):
    positions: Array

    def indices(self) -> Array:
        return self.positions


class SparseRowView(NamedTuple):
    columns: Array
    row_starts: Array

    def inner(self) -> Array:
        return self.columns

    def outer(self) -> Array:
        return self.row_starts


def _read_only(array: Array) -> Array:
    view = array.view()
    view.flags.writeable = False
    return view


def _encoded_indices(indices: object) -> object:
    array = np.asarray(indices)
    if array.dtype.kind not in "iu" and array.size > 0:
        raise _errors.InvalidArgument(f"the indices are of {array.dtype}, but must be integers.")
    return _values.encode_array(array.astype(np.int64, copy=False), "the indices")


class SparseTensor(_values.Encoded):
    """It is on the host, and shares the memory of its arrays where they are dense. Indices must be int64 for that."""

    __module__ = "loadstone"

    def __init__(self, sparse_tensor: SparseTensor) -> None:
        """Another handle to the same tensor. The class methods make new ones."""
        if not isinstance(sparse_tensor, SparseTensor):
            raise ValueError(f"the tensor is of type {type(sparse_tensor).__name__}, but must be a SparseTensor.")
        super().__init__(sparse_tensor.encoded)

    @classmethod
    def _of(cls, encoded: object) -> SparseTensor:
        made = cls.__new__(cls)
        made.encoded = encoded
        return made

    @classmethod
    def _from_arrays(
        cls, form: OrtSparseFormat, shape: Sequence[int], values: Array, indices: object, row_starts: object = ()
    ) -> SparseTensor:
        parts = _values.encode_array(values, "the values"), _encoded_indices(indices), _encoded_indices(row_starts)
        encoded = ("sparse", int(form), [int(size) for size in shape], *parts)
        _native.Value.share(encoded)  # The engine checks that the parts fit.
        return cls._of(encoded)

    @classmethod
    def sparse_coo_from_numpy(
        cls, dense_shape: Sequence[int], values: Array, coo_indices: Array, ort_device: OrtDevice
    ) -> SparseTensor:
        """Each value has a flat position, or a row of coordinates."""
        indices = np.asarray(coo_indices)
        if indices.ndim == 1 and 0 < len(values) < len(indices) == len(values) * len(dense_shape):
            indices = indices.reshape(len(values), -1)
        return cls._from_arrays(OrtSparseFormat.ORT_SPARSE_COO, dense_shape, values, indices)

    @classmethod
    def sparse_csr_from_numpy(
        cls,
        dense_shape: Sequence[int],
        values: Array,
        inner_indices: Array,
        outer_indices: Array,
        ort_device: OrtDevice,
    ) -> SparseTensor:
        """The inner indices are the values' columns. The outer ones are where each row starts, and the last ends."""
        return cls._from_arrays(OrtSparseFormat.ORT_SPARSE_CSRC, dense_shape, values, inner_indices, outer_indices)

    def format(self) -> OrtSparseFormat:
        return OrtSparseFormat(self.encoded[1])

    def dense_shape(self) -> list[int]:
        return list(self.encoded[2])

    def values(self) -> Array:
        return _read_only(_values.decode(self.encoded[3]))

    def as_coo_view(self) -> SparseView:
        return SparseView(self._indices_in(OrtSparseFormat.ORT_SPARSE_COO)[0])

    def as_csrc_view(self) -> SparseRowView:
        return SparseRowView(*self._indices_in(OrtSparseFormat.ORT_SPARSE_CSRC))

    def as_blocksparse_view(self) -> SparseView:
        return SparseView(self._indices_in(OrtSparseFormat.ORT_SPARSE_BLOCK_SPARSE)[0])

    def _indices_in(self, form: OrtSparseFormat) -> tuple[Array, Array]:
        if self.format() != form:
            raise _errors.InvalidArgument(f"the sparse tensor is {self.format().name}, not {form.name}.")
        return _read_only(self.encoded[4]), _read_only(self.encoded[5])

    def data_type(self) -> str:
        return str(DeclaredType.decode(_native.Value.share(self.encoded).type()))

    def device_name(self) -> str:
        return "cpu"

    def to_cuda(self, ort_device: OrtDevice) -> SparseTensor:
        raise _errors.NotImplemented("a sparse tensor stays on the host, where the operator that reads it runs.")
