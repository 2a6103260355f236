"""The calls of the C library that Python does not offer."""

import ctypes
import os

_library = ctypes.CDLL(None, use_errno=True)
_Argument = int | bytes | ctypes.Array[ctypes.c_char] | None


def call(name: str, *arguments: _Argument) -> int:
    # Some of them take any number of arguments, and read each as a whole word.
    words = (ctypes.c_long(each) if isinstance(each, int) else each for each in arguments)
    result: int = getattr(_library, name)(*words)
    if result < 0:
        raise OSError(number := ctypes.get_errno(), os.strerror(number))
    return result


def syscall(number: int, *arguments: _Argument) -> int:
    return call("syscall", number, *arguments)
