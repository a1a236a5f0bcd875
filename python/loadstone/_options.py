from __future__ import annotations

import enum


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class SessionOptions:
    """Settings for a new session. Changing them later does not affect it."""

    # A misspelled setting is an error rather than a silent no-op.
    __slots__ = ("_entries", "graph_optimization_level", "inter_op_num_threads", "intra_op_num_threads")

    def __init__(self) -> None:
        self.intra_op_num_threads: int = 0
        """The threads that one run may use. 0 means one for each processor that the process may use."""

        self.inter_op_num_threads: int = 0
        """Has no effect, since nodes always run one after another."""

        self.graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
        """Each level above ORT_ENABLE_BASIC runs all passes."""

        self._entries: dict[str, str] = {}

    def add_session_config_entry(self, key: str, value: str) -> None:
        """Only "session.set_denormal_as_zero" has an effect: "0" keeps the denormal numbers that a run would flush."""
        self._entries[key] = value
