"""The toy plug-in of programs/toy_plugin.cpp, under either runtime's Python package."""

import gc
import shutil
import weakref

import numpy as np

from support.build import parse
from support.native import compile_program, gcc

NAME = "ToyExecutionProvider"
X = np.float32([1, -2, 3])
KINDS = ["toy", "toy device", "toy kernels", "toy kernels device"]


def build_toy(folder):
    return compile_program(gcc(), "toy_plugin.cpp", folder / "libtoy.so", "-O0", "-shared", "-fPIC", "-ldl")


def named(model):
    """Gives each node the name of its first output."""
    graphs = [model.graph]
    for graph in graphs:
        for node in graph.node:
            node.name = f"makes_{node.output[0]}"
            graphs += [attribute.g for attribute in node.attribute if attribute.HasField("g")]
    return model


def chain():
    """The toy takes all but Softsign and Abs. See `chain_of`."""
    text = """g (float[N] x) => (float[N] y) {
        a = Add(x, w) \n b = Mul(a, a) \n c = Softsign(b) \n d = Abs(c) \n e = Neg(d) \n y = Mul(e, a) }"""
    return named(parse(text, w=np.float32([2, 3, -6])))


def chain_of(x):
    a = x + np.float32([2, 3, -6])
    return -(a * a / (1 + a * a)) * a


class Toy:
    """Each has its own copy of the library, whose statics belong to one runtime."""

    def __init__(self, engine, library, folder, monkeypatch):
        folder.mkdir()
        self.engine, self.folder, self._monkeypatch = engine, folder, monkeypatch
        self.library = shutil.copy(library, folder)
        self.registered = None
        self.sessions = weakref.WeakSet()

    def register(self, name):
        self._monkeypatch.setenv("TOY_TRACE", str(self.folder / "trace"))
        self.engine.register_execution_provider_library(name, self.library)
        self.registered = name
        return self

    def unregister(self):
        gc.collect()
        if self.registered:
            self.engine.unregister_execution_provider_library(self.registered)
        self.registered = None

    @property
    def device(self):
        (device,) = (device for device in self.engine.get_ep_devices() if device.ep_name == NAME)
        return device

    def options(self, settings=None, **entries):
        options = self.engine.SessionOptions()
        options.log_severity_level = 3
        for key, value in {"session.record_ep_graph_assignment_info": "1", **entries}.items():
            options.add_session_config_entry(key, value)
        options.add_provider_for_devices([self.device], settings or {})
        return options

    def session(self, model, options=None):
        source = model.SerializeToString() if hasattr(model, "graph") else model
        session = self.engine.InferenceSession(source, options or self.options(), enable_fallback=False)
        self.sessions.add(session)
        return session

    def trace(self):
        """Since it was last read."""
        file = self.folder / "trace"
        lines = file.read_text().splitlines() if file.exists() else []
        file.unlink(missing_ok=True)
        return lines


def taken_in(session):
    parts = session.get_provider_graph_assignment_info()
    return sorted(node.name for part in parts if part.ep_name == NAME for node in part.get_nodes())
