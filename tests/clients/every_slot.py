"""Calls each function of this environment's loader with nulls, and checks who complains."""

import ctypes
import re
import sys
from pathlib import Path

prefix = Path(sys.prefix)
[listing] = prefix.glob("include/**/ur_api_funcs.def")
names = re.findall(r"_UR_API\((\w+)\)", listing.read_text())
names = [name for name in names if not name.startswith("urLoader") and name != "urAdapterGet"]

loader = ctypes.CDLL(str(prefix / "lib/libur_loader.so.0"))
adapter, message, code = ctypes.c_void_p(), ctypes.c_char_p(), ctypes.c_int32()
assert loader.urLoaderInit(0, None) == 0
assert loader.urAdapterGet(1, ctypes.byref(adapter), None) == 0
for name in names:
    # No function has this many words of arguments.
    assert getattr(loader, name)(*[None] * 32) != 0, name
    assert loader.urAdapterGetLastError(adapter, ctypes.byref(message), ctypes.byref(code)) == 0
    assert message.value.startswith(f"{name}: ".encode()), (name, message.value)
print(len(names))
