"""The API, and every exception class."""

from loadstone import *
from loadstone import _errors
from loadstone._ort_value import OrtValueVector as OrtValueVector

globals().update(_errors.BY_NAME)
