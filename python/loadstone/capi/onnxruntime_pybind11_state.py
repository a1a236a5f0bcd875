"""The API, every exception class, and the quantizers of weights."""

from loadstone import *
from loadstone import IOBinding, _errors
from loadstone._ort_value import OrtValueVector as OrtValueVector
from loadstone._quantizers import *

SessionIOBinding = IOBinding

globals().update(_errors.BY_NAME)
