"""Passing a named tuple of many arrays to kernels as one pointer.

Numba passes a tuple by value, with seven words or more for each array. For a workspace of a hundred arrays that
makes calls slow, and compiling slower. Kernels read a `Reference` as they would the tuple, by attribute.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import typeof, types
from numba.core.typing.templates import AttributeTemplate
from numba.extending import NativeValue, infer_getattr, lower_getattr_generic, models, register_model, unbox
from numba.np.arrayobj import populate_array

_WORD = ir.IntType(64)


class _ReferenceType(types.Type):
    def __init__(self, of: types.BaseNamedTuple) -> None:
        self.fields, self.n_words = {}, 0
        for name, kind in zip(of.fields, of.types, strict=True):
            kind = _ReferenceType(kind) if isinstance(kind, types.BaseNamedTuple) else kind
            self.fields[name] = self.n_words, kind
            self.n_words += 1 + kind.ndim if isinstance(kind, types.Array) else getattr(kind, "n_words", 1)
        self.of = of
        super().__init__(name=f"Reference({of.instance_class.__name__})")

    @property
    def key(self) -> Any:
        return self.of


class Reference:
    """To a named tuple of contiguous arrays, whole numbers, truth values and other such tuples."""

    def __init__(self, value: NamedTuple) -> None:
        self.value, self._words = value, np.array(list(_words(value)), np.int64)
        self.address = self._words.ctypes.data
        self._numba_type_ = _ReferenceType(typeof(value))


def _words(value: Any) -> Iterator[int]:
    if isinstance(value, tuple):
        for field in value:
            yield from _words(field)
    elif isinstance(value, np.ndarray) and value.flags.c_contiguous:
        yield from (value.ctypes.data, *value.shape)
    else:
        yield int(value) if isinstance(value, bool) else value.__index__()


@register_model(_ReferenceType)
class _ReferenceModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _ReferenceType) -> None:
        super().__init__(manager, kind, _WORD.as_pointer())


@unbox(_ReferenceType)
def _unbox(kind: _ReferenceType, reference: Any, boxer: Any) -> NativeValue:
    address = boxer.pyapi.object_getattr_string(reference, "address")
    pointer = boxer.builder.inttoptr(boxer.pyapi.long_as_longlong(address), _WORD.as_pointer())
    boxer.pyapi.decref(address)
    return NativeValue(pointer)


@infer_getattr
class _Fields(AttributeTemplate):
    key = _ReferenceType

    def generic_resolve(self, reference: _ReferenceType, name: str) -> Any:
        return reference.fields[name][1] if name in reference.fields else None


@lower_getattr_generic(_ReferenceType)
def _get_field(context: Any, builder: Any, reference: _ReferenceType, pointer: Any, name: str) -> Any:
    offset, kind = reference.fields[name]

    def word(index: int) -> Any:
        loaded = builder.load(builder.gep(pointer, [_WORD(offset + index)]))
        loaded.set_metadata("invariant.load", builder.module.add_metadata([]))  # So it leaves loops.
        return loaded

    if isinstance(kind, _ReferenceType):
        return builder.gep(pointer, [_WORD(offset)])
    if not isinstance(kind, types.Array):
        return context.cast(builder, word(0), types.int64, kind)
    array, element = context.make_array(kind)(context, builder), context.get_data_type(kind.dtype)
    shape, strides = [word(1 + axis) for axis in range(kind.ndim)], [_WORD(context.get_abi_sizeof(element))]
    for length in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], length))
    data = builder.inttoptr(word(0), element.as_pointer())
    return populate_array(array, data, shape, strides, strides[-1], None)._getvalue()
