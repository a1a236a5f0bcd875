"""Loadstone has each operator of ONNX Runtime's CPU provider, in each of its types."""

import collections
import faulthandler
import os

import numpy as np
import onnx
import pytest
from onnx import helper

import loadstone
from fuzz.operator_cases import operator_cases, runs
from support.build import floats, ints
from support.engines import loadstone_session, onnxruntime, ort_session
from support.tables import call

STATE = onnxruntime.capi.onnxruntime_pybind11_state
KERNELS = [kernel for kernel in STATE.get_all_opkernel_def() if kernel.provider == "CPUExecutionProvider"]
ELEMENTS = {f"tensor({name.lower()})": number for name, number in onnx.TensorProto.DataType.items()}
# Later rows are tried only for a type that was refused, as one that does not suit the attributes is.
MOST_ROWS = 16
# The tables have these operators only with attributes that rule some types out.
FURTHER_ROWS = [
    call("ScatterElements", floats(3), ints(1), floats(1)),
    call(
        "TfIdfVectorizer",
        ints(1, 2),
        min_gram_length=1,
        max_gram_length=1,
        max_skip_count=0,
        mode="TF",
        ngram_counts=[0],
        ngram_indexes=[0],
        pool_int64s=[2],
    ),
]


def name_of(domain, op_type):
    return f"{domain}.{op_type}".lstrip(".")


def test_no_operator_is_missing():
    theirs = {name_of(kernel.domain, kernel.op_name) for kernel in KERNELS}
    assert len(theirs) > 300
    assert theirs - set(loadstone.get_supported_operators()) == set()


def inputs_by_constraint(model, schemas):
    """The names of the node's inputs, by the type variable that its schema gives them."""
    (node,) = model.graph.node
    opset = next(entry.version for entry in model.opset_import if entry.domain == node.domain)
    fitting = [schema for schema in schemas[name_of(node.domain, node.op_type)] if schema.since_version <= opset]
    formal = max(fitting, key=lambda schema: schema.since_version).inputs if fitting else []
    groups = collections.defaultdict(list)
    for index, name in enumerate(node.input if formal else []):
        groups[formal[min(index, len(formal) - 1)].typeStr] += [name] * bool(name)
    return groups


def retyped(model, feed, names, element):
    """Numbers become positive, so that they fit every type and no integer is divided by zero."""
    model, feed = onnx.ModelProto.FromString(model.SerializeToString()), dict(feed)
    for port in (port for port in model.graph.input if port.name in names):
        port.type.tensor_type.elem_type = element
        values = np.asarray(feed[port.name])
        if values.dtype.kind in "OU":
            values = np.ones(values.shape)
        if values.dtype.kind in "fV":
            values = np.asarray(np.nan_to_num(abs(values.astype(np.float64))).clip(1, 100))
        is_text = element == onnx.TensorProto.STRING
        feed[port.name] = (
            values.astype(str).astype(object) if is_text else values.astype(helper.tensor_dtype_to_np_dtype(element))
        )
    for port in model.graph.output:
        port.ClearField("type")
    return model, feed


def run_on_ort(model, feed):
    def value(array):
        if array.dtype.kind == "V" or array.dtype.name.startswith("float8"):
            element = helper.np_dtype_to_tensor_dtype(array.dtype)
            return onnxruntime.OrtValue.ortvalue_from_numpy_with_onnx_type(array.view(f"u{array.itemsize}"), element)
        return onnxruntime.OrtValue.ortvalue_from_numpy(array)

    session, arrays = ort_session(model), {name: np.asarray(array) for name, array in feed.items()}
    if any(array.dtype.kind in "OU" for array in arrays.values()):
        session.run(None, arrays)
    else:
        session.run_with_ort_values(None, {name: value(array) for name, array in arrays.items()})


def runs_on_ort(model, feed):
    """In a child, since some nodes crash it."""
    if child := os.fork():
        return os.waitpid(child, 0)[1] == 0
    try:
        faulthandler.disable()
        run_on_ort(model, feed)
        os._exit(0)
    finally:
        os._exit(1)


def typed_cases(model, feed, schemas, wanted):
    """The inputs of a type variable change alone, and then with all others that had their type."""
    name = name_of(model.graph.node[0].domain, model.graph.node[0].op_type)
    for constraint, names in inputs_by_constraint(model, schemas).items():
        alike = [
            other
            for other in feed
            if any(np.asarray(feed[other]).dtype == np.asarray(feed[one]).dtype for one in names)
        ]
        for group in filter(None, [names, alike if len(alike) > len(names) else []]):
            for spelling in sorted(wanted[name, constraint]):
                yield (name, constraint, spelling), retyped(model, feed, group, ELEMENTS[spelling])


@pytest.mark.full
@pytest.mark.filterwarnings("ignore")
def test_no_type_is_missing():
    """Valid nodes get each type that a kernel lists for their inputs. If ONNX Runtime runs any, so must Loadstone."""
    schemas, wanted = collections.defaultdict(list), collections.defaultdict(set)
    for schema in STATE.get_all_operator_schema():
        schemas[name_of(schema.domain, schema.name)].append(schema)
    for kernel in KERNELS:
        for constraint, types in kernel.type_constraints.items():
            wanted[name_of(kernel.domain, kernel.op_name), constraint] |= ELEMENTS.keys() & types
    shared, refusals = set(), {}
    for rows in (*operator_cases().values(), *([row.build()] for row in FURTHER_ROWS)):
        for number, (model, feed) in enumerate(row for row in rows if runs(*row)):
            for key, case in typed_cases(model, feed, schemas, wanted):
                if key in shared or (number >= MOST_ROWS and key not in refusals) or not runs_on_ort(*case):
                    continue
                try:
                    loadstone_session(case[0]).run(None, case[1])
                    shared.add(key)
                except loadstone.Error as error:
                    refusals[key] = error
    print(f"Both run {len(shared)} types of inputs.")
    assert {key: error for key, error in refusals.items() if key not in shared} == {}
    assert len(shared) > 1000
