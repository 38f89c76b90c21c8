"""The types of qk.h as ctypes has them."""

import ctypes
from typing import Any

from header import Header, Signature, Variable


class Types:
    def __init__(self, header: Header) -> None:
        self.named: dict[str, Any] = {"void": None, "qk_bool": ctypes.c_int32}
        for name in ("char", "float", "double", "size_t"):
            self.named[name] = getattr(ctypes, f"c_{name}")
        for name in ("uint8", "int32", "uint32", "uint64"):
            self.named[f"{name}_t"] = getattr(ctypes, f"c_{name}")
        self.named |= dict.fromkeys(header.enums, ctypes.c_int32)
        self.named |= dict.fromkeys(header.callbacks, ctypes.c_void_p)
        for name, fields in header.structs.items():
            members = [(each.name, self.of(each)) for each in fields]
            self.named[name] = type(name, (ctypes.Structure,), {"_fields_": members})

    def of(self, declared: Variable) -> Any:
        if declared.pointers:
            return ctypes.c_char_p if declared.base == "char" else ctypes.c_void_p
        element = self.named[declared.base]
        return element * declared.length if declared.length else element

    def function(self, signature: Signature) -> Any:
        return ctypes.CFUNCTYPE(self.of(signature.result), *map(self.of, signature.arguments))
