"""The API, every exception class, and the quantizers of weights."""

from loadstone import *
from loadstone import _errors
from loadstone._ort_value import OrtValueVector as OrtValueVector
from loadstone._quantizers import *

globals().update(_errors.BY_NAME)
