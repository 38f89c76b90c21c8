"""The shared library through ctypes, with NumPy arrays for its tensors.

`qk.name(...)` calls `qk_name`. A struct is a dict, or a tuple of its first fields. An enumerator is
the end of its name. Arguments that are left out are NULL, and `OUT` stands for a result.
"""

import ctypes
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from header import Variable, read_header
from layout import Types

OUT = object()
UNWRITTEN = 0xA5


class QkError(Exception):
    def __init__(self, code: int, message: str) -> None:
        super().__init__(code, message)
        self.code, self.message = code, message


class Library:
    def __init__(self, header: Path, path: Path) -> None:
        self.header = read_header(header)
        self.types = Types(self.header)
        loaded = ctypes.CDLL(str(path))
        self.functions = {
            name: self.types.function(signature)((name, loaded))
            for name, signature in self.header.functions.items()
        }


def fields_of_array(struct: str, array: np.ndarray) -> dict[str, Any]:
    steps = [stride // array.itemsize for stride in array.strides]
    if struct in ("qk_floats", "qk_integers"):
        return {"values": array, "count": array.size}
    if struct == "qk_memory":
        return {"data": array, "size": array.nbytes}
    fields: dict[str, Any] = {"data": array, "type": array.dtype.name}
    if struct == "qk_bias":
        return fields | {"count": array.size}
    if struct.endswith("tensor"):
        strides = None if array.flags.c_contiguous else steps
        return fields | {"rank": array.ndim, "shape": list(array.shape), "strides": strides}
    if struct.endswith("matrix"):
        return fields | {"rows": array.shape[0], "columns": array.shape[1], "row_stride": steps[0]}
    names = "batch", "height", "width", "channels", "batch_stride", "row_stride", "pixel_stride"
    return fields | dict(zip(names, (*array.shape, *steps[:3]), strict=True))


class Calls:
    """Whatever its calls make or point to lives until the end of its `with`."""

    def __init__(self, library: Library) -> None:
        self.library, self.header, self.types = library, library.header, library.types
        self.kept: list[Any] = []
        self.handles: list[tuple[str, int]] = []

    def __enter__(self) -> Any:
        return self

    def __exit__(self, *exception: object) -> None:
        for kind, handle in self.handles:
            self.library.functions[f"{kind}_destroy"](handle)

    def __getattr__(self, name: str) -> Any:
        return partial(self.call, f"qk_{name}")

    def address_of(self, name: str) -> int | None:
        return ctypes.cast(self.library.functions[f"qk_{name}"], ctypes.c_void_p).value

    def call(self, name: str, *given: Any) -> Any:
        signature = self.header.functions[name]
        error = self.types.named["qk_error"]()
        arguments, results = [], []
        for index, declared in enumerate(signature.arguments):
            value = given[index] if index < len(given) else None
            if declared.base == "qk_error":
                arguments.append(ctypes.addressof(error))
                continue
            if value is OUT:
                kind = self.types.named.get(declared.base, ctypes.c_void_p)
                result = kind.from_buffer_copy(bytes([UNWRITTEN]) * ctypes.sizeof(kind))
                results.append((declared.base, result))
                value = ctypes.addressof(result)
            arguments.append(self.convert(name, declared, value))
        returned = self.library.functions[name](*arguments)
        if signature.result.base != "qk_status":
            return returned
        if returned != 0:
            assert error.code == returned
            assert all(set(bytes(each)) == {UNWRITTEN} for _, each in results), name
            raise QkError(returned, error.message.decode())
        assert not any(bytes(error)), name
        self.handles += [(k, each.value) for k, each in results if k in self.header.handles]
        values = [getattr(each, "value", each) for _, each in results]
        return values[0] if len(values) == 1 else values

    def convert(self, owner: str, declared: Variable, value: Any) -> Any:
        """For an argument of the function `owner`, or a field of that struct."""
        base = declared.base
        if value is None or isinstance(value, int | float | bytes):
            return value
        if isinstance(value, str):
            names = self.header.enums[base]
            return names[min((n for n in names if n.endswith(f"_{value.upper()}")), key=len)]
        if base in self.header.structs:
            struct = self.build(base, value)
            return self.address(struct) if declared.pointers else struct
        if isinstance(value, np.ndarray):
            self.kept.append(value)
            return value.ctypes.data
        if base in self.header.callbacks:
            self.kept.append(self.types.function(self.header.callbacks[base])(value))
            return ctypes.cast(self.kept[-1], ctypes.c_void_p).value
        if declared.length:
            return value
        if declared.pointers == 2:
            self.kept.append(value)
            rows = [None if row is None else row.ctypes.data for row in value]
            return self.address((ctypes.c_void_p * len(rows))(*rows))
        return self.address((self.types.named[base] * len(value))(*value))

    def build(self, name: str, value: Any) -> Any:
        fields = self.header.structs[name]
        struct = self.types.named[name]()
        if self.header.is_sized(name):
            struct.struct_size = ctypes.sizeof(struct)
            fields = fields[1:]
        if isinstance(value, np.ndarray):
            value = fields_of_array(name, value)
        elif isinstance(value, tuple):
            value = {each.name: item for each, item in zip(fields, value, strict=False)}
        elif not isinstance(value, dict):
            value = {each.name: getattr(value, each.name) for each in fields}
        declared = {each.name: each for each in fields}
        for member, item in value.items():
            if (converted := self.convert(name, declared[member], item)) is not None:
                setattr(struct, member, converted)
        return struct

    def address(self, value: Any) -> int:
        self.kept.append(value)
        return ctypes.addressof(value)
