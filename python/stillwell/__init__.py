"""Ready-made stateful transforms for streams, with keyed state and exactly-once commit."""

from stillwell import _core
from stillwell._col import col as col
from stillwell._core import Row as Row
from stillwell._ends import Publisher as Publisher
from stillwell._ends import Sink as Sink
from stillwell._ends import Source as Source
from stillwell._errors import Error as Error
from stillwell._errors import InputError as InputError
from stillwell._errors import StoreError as StoreError
from stillwell._errors import UsageError as UsageError
from stillwell._export import Transfer as Transfer
from stillwell._export import export_state as export_state
from stillwell._export import import_state as import_state
from stillwell._export import shard_of as shard_of
from stillwell._group import run_group as run_group
from stillwell._map import StatefulMap as StatefulMap
from stillwell._map import stateful_map as stateful_map
from stillwell._operator import Model as Model
from stillwell._operator import Operator as Operator
from stillwell._operator import Stage as Stage
from stillwell._operator import Transform as Transform
from stillwell._pipeline import Pipeline as Pipeline
from stillwell._plot import plot as plot
from stillwell._rows import Rows as Rows
from stillwell._server import Server as Server
from stillwell._server import serve as serve
from stillwell._stages import Lookup as Lookup
from stillwell._stages import Silence as Silence
from stillwell._stages import Window as Window
from stillwell._state import State as State
from stillwell._state import Verification as Verification
from stillwell._state import open_state as open_state
from stillwell._step import Step as Step
from stillwell._step import StepResult as StepResult
from stillwell._step import decode_state as decode_state
from stillwell.operators import *  # noqa: F403

__version__: str = _core.version

# `help` lists what is named here. Type checkers go by the imports.
globals()["__all__"] = [name for name in dir() if not name.startswith("_") and name != "operators"]
