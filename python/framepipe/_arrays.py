"""Lends the arrays of any library to the core, and makes results in that library."""

import functools
import math
import sys
from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._backing import share_a_file, share_memory
from ._errors import ConfigError, warn

# In the order of the library's Dtype.
DTYPES = tuple(map(np.dtype, "i1 u1 i2 u2 i4 u4 i8 u8 f2 f4 f8 c8 c16".split()))
_CODES = {dtype: code for code, dtype in enumerate(DTYPES)} | {np.dtype(bool): DTYPES.index(np.dtype("u1"))}
_DLPACK_CPU, _DLPACK_CUDA, _DLPACK_PINNED, _DLPACK_MANAGED = 1, 2, 3, 13
# This handle means another stream on each thread, and the work may run on another.
_PER_THREAD_STREAM = 2
_WORTH_A_CALL = 2**20

SEQUENCES = (list, tuple, deque)

Shape = tuple[int, ...]


def _code_of(dtype: np.dtype[Any]) -> int:
    code = _CODES.get(dtype.newbyteorder("=") if dtype.kind in "iufc" else dtype)
    if code is None:
        raise ConfigError(
            f"the array's type is {dtype}; give integers, or real or complex floats, as with astype('f4')"
        )
    return code


class Values:
    """One array. The base is for the host, where results are NumPy's."""

    __slots__ = ("code", "gpu", "shape", "x")

    def __init__(self, x: Any, shape: Shape, code: int, gpu: int | None = None) -> None:
        self.x, self.shape, self.code, self.gpu = x, shape, code, gpu

    def __reduce__(self) -> tuple[Any, ...]:
        return values_of, (self.x,)

    def data(self) -> Any:
        """What the core reads, as of now: on a GPU, it comes after the work on the library's current stream."""
        raise NotImplementedError

    def new(self, shape: Shape, code: int) -> _core.Array:
        """Room for a result, which `result` then takes."""
        return lend_numpy(np.empty(shape, DTYPES[code]))

    def result(self, filled: _core.Array) -> Any:
        return filled.owner

    def converted(self, code: int) -> "Values":
        return values_of(self.x.astype(DTYPES[code]))


def lend_numpy(x: NDArray[Any]) -> _core.Array:
    return _core.Array.at(x, x.__array_interface__["data"][0], _CODES[x.dtype], x.shape, x.strides, x.itemsize, None, 0)


class NumPy(Values):
    __slots__ = ()

    def data(self) -> _core.Array:
        return lend_numpy(self.x)


class Sliced(Values):
    """What cannot be lent is read a part at a time: masked or byte-swapped values, an h5py dataset, a Dask array."""

    __slots__ = ()

    def __init__(self, x: Any) -> None:
        shape = tuple(x.shape)
        if not all(isinstance(size, int | np.integer) for size in shape):
            raise ConfigError(f"the array's shape {shape} is not known; compute it first")
        # A netCDF variable gives other numbers than it stores, and masks them.
        corner = _loaded(x[(slice(0, 1),) * len(shape) or ...])
        dtype = np.asarray(corner).dtype
        if isinstance(corner, np.ma.MaskedArray) and dtype.kind in "biu":
            dtype = np.result_type(dtype, "f4")
        super().__init__(x, shape, _code_of(dtype))

    def data(self) -> tuple[Any, int, Shape, Shape]:
        return self._read, self.code, self.shape, _chunk_of(self.x, DTYPES[self.code].itemsize)

    def _read(self, corner: list[int], shape: list[int]) -> _core.Array:
        slices = [slice(first, first + size) for first, size in zip(corner, shape, strict=True)]
        return lend_numpy(_packed(_loaded(self.x[tuple(slices) if self.shape else ...]), DTYPES[self.code]))


def _chunk_of(x: Any, itemsize: int) -> Shape:
    """h5py and Zarr give one size for each dimension, and Dask all of them. Small chunks are read several at a time."""
    chunks = getattr(x, "chunks", None)
    sizes = [int(np.max(each)) for each in chunks] if isinstance(chunks, tuple) else []
    if len(sizes) != len(x.shape) or not all(sizes):
        return ()
    for d in reversed(range(len(sizes))):
        sizes[d] = min(sizes[d] * max(_WORTH_A_CALL // (math.prod(sizes) * itemsize), 1), x.shape[d])
    return tuple(sizes)


def _loaded(part: Any) -> Any:
    """NumPy would take a Dask array's values without their mask."""
    return part.compute() if derives_from(type(part), "dask.array", "Array") else part


def _packed(part: Any, dtype: np.dtype[Any]) -> NDArray[Any]:
    if np.ma.is_masked(part):
        part = part.astype(dtype).filled(np.nan)
    return np.ascontiguousarray(np.asarray(part), dtype)


class CuPy(Values):
    __slots__ = ()

    def data(self) -> _core.Array:
        return self._lend(self.x)

    def new(self, shape: Shape, code: int) -> _core.Array:
        cupy = sys.modules["cupy"]
        if cupy.cuda.runtime.getDevice() == self.gpu:
            return self._lend(cupy.ndarray(shape, DTYPES[code]))
        with self.x.device:
            return self._lend(cupy.ndarray(shape, DTYPES[code]))

    def _lend(self, x: Any) -> _core.Array:
        assert self.gpu is not None
        stream = sys.modules["cupy"].cuda.get_current_stream(self.gpu).ptr
        if stream == _PER_THREAD_STREAM:
            stream = _core.handover_stream(self.gpu)
            x.__dlpack__(stream=stream)
        return _core.Array.at(x, x.data.ptr, _CODES[x.dtype], x.shape, x.strides, x.itemsize, self.gpu, stream)


class Torch(Values):
    __slots__ = ()
    _codes: dict[Any, int] = {}

    def __init__(self, x: Any) -> None:
        torch = sys.modules["torch"]
        if not self._codes:
            names = {dtype.name: code for dtype, code in _CODES.items() if hasattr(torch, dtype.name)}
            self._codes.update({getattr(torch, name): code for name, code in names.items()})
        if not (x.is_cuda or x.is_cpu) or x.layout != torch.strided or x.is_quantized or x.is_nested:
            raise ConfigError("the tensor is not a dense one on the CPU or a CUDA GPU; convert it to one")
        if x.requires_grad:
            x = x.detach()
        if x.dtype not in self._codes:
            x = x.to(torch.complex64 if x.is_complex() else torch.float32)
        if x.is_conj() or x.is_neg():
            x = x.resolve_conj().resolve_neg()
        super().__init__(x, tuple(x.shape), self._codes[x.dtype], x.get_device() if x.is_cuda else None)

    def data(self) -> _core.Array:
        return self._lend(self.x, self.code)

    def new(self, shape: Shape, code: int) -> _core.Array:
        return self._lend(self.x.new_empty(shape, dtype=self._type(code)), code)

    def converted(self, code: int) -> Values:
        return Torch(self.x.to(self._type(code)))

    def _type(self, code: int) -> Any:
        return getattr(sys.modules["torch"], DTYPES[code].name)

    def _lend(self, x: Any, code: int) -> _core.Array:
        stream = 0 if self.gpu is None else sys.modules["torch"].cuda.current_stream(self.gpu).cuda_stream
        return _core.Array.at(x, x.data_ptr(), code, tuple(x.shape), x.stride(), 1, self.gpu, stream)


class DLPack(Values):
    """Any other library, such as JAX. Its arrays may be immutable, so it adopts a result that is complete."""

    __slots__ = ()

    def __init__(self, x: Any) -> None:
        if "float" in str(getattr(x, "dtype", "")) and _is_exotic(x.dtype):
            x = x.astype("float32")
        try:
            kind, number = x.__dlpack_device__()
        except (BufferError, RuntimeError, TypeError, ValueError) as error:
            raise ConfigError(f"the array cannot be lent ({error}); gather it on one device") from error
        if kind not in (_DLPACK_CPU, _DLPACK_CUDA, _DLPACK_PINNED, _DLPACK_MANAGED):
            raise ConfigError("the array is neither on the host nor on a CUDA GPU; move it to one of them")
        super().__init__(x, (), 0, number if kind in (_DLPACK_CUDA, _DLPACK_MANAGED) else None)
        lent = self.data()
        self.shape, self.code = lent.shape, lent.dtype

    def data(self) -> _core.Array:
        try:
            if self.gpu is None:
                return lend_numpy(np.from_dlpack(self.x))
            stream = _core.handover_stream(self.gpu)
            return _core.Array.from_capsule(self.x.__dlpack__(stream=stream), self.gpu, stream)
        except (BufferError, RuntimeError, TypeError) as error:
            raise ConfigError(f"the array cannot be lent ({error}); convert it to float32 on one device") from error

    def new(self, shape: Shape, code: int) -> _core.Array:
        return super().new(shape, code) if self.gpu is None else _core.Array.on_gpu(code, shape, self.gpu)

    def result(self, filled: _core.Array) -> Any:
        made = filled.owner if self.gpu is None else DeviceArray(filled)
        namespace = self.x.__array_namespace__() if hasattr(self.x, "__array_namespace__") else None
        return namespace.from_dlpack(made) if namespace is not None else made


def _is_exotic(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype not in _CODES


class DeviceArray:
    """Finished values on a GPU, for `torch.from_dlpack`, `cupy.from_dlpack` and their like."""

    def __init__(self, array: _core.Array) -> None:
        self._array = array
        self.shape, self.dtype, self.ndim = array.shape, DTYPES[array.dtype], len(array.shape)

    def __dlpack_device__(self) -> tuple[int, int | None]:
        return _DLPACK_CUDA, self._array.gpu

    def __dlpack__(
        self, *, stream: Any = None, max_version: Any = None, dl_device: Any = None, copy: Any = None
    ) -> Any:
        if copy or (dl_device is not None and tuple(dl_device) != self.__dlpack_device__()):
            raise BufferError("this array can only be shared on its own GPU; copy it in the library that takes it")
        return self._array.capsule()

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        return {"shape": self.shape, "typestr": self.dtype.str, "data": (self._array.address, False), "version": 3}

    def __repr__(self) -> str:
        return f"<{self.dtype} array {self.shape} on GPU {self._array.gpu}, for from_dlpack>"


def derives_from(kind: type, module: str, name: str) -> bool:
    """Imports nothing: no class derives from one that is not loaded."""
    base: Any = getattr(sys.modules.get(module, None), name, None)
    return isinstance(base, type) and issubclass(kind, base)


def _of_numpy(x: NDArray[Any]) -> Values:
    code = _CODES.get(x.dtype)
    if code is not None and (x.flags.c_contiguous or not any(stride % x.itemsize for stride in x.strides)):
        return NumPy(x, x.shape, code)
    return Sliced(x)


def _of_cupy(x: Any) -> Values:
    return CuPy(x, x.shape, _CODES.get(x.dtype) or _code_of(x.dtype), x.device.id)


def _of_any(x: Any) -> Values:
    if hasattr(x, "__dlpack__"):
        return DLPack(x)
    if isinstance(getattr(x, "dtype", None), np.dtype) and len(getattr(x, "shape", ())) > 0 and not hasattr(x, "iloc"):
        return Sliced(x)
    if isinstance(x, str | bytes) or hasattr(x, "__fspath__"):
        raise ConfigError(f"{x!r} is no array; a file goes to framepipe.open")
    try:
        array = _stacked(x)
    except (ValueError, TypeError, RuntimeError) as error:
        raise ConfigError(
            f"the values make no array ({error}); give numbers in rows of one length, padded with NaN if need be"
        ) from error
    return values_of(array)


def _holds_a_mask(x: Any) -> bool:
    return any(map(_holds_a_mask, x)) if isinstance(x, SEQUENCES) else isinstance(x, np.ma.MaskedArray)


def _stacked(x: Any) -> NDArray[Any]:
    """NumPy would drop the masks of the rows."""
    if isinstance(x, SEQUENCES) and _holds_a_mask(x):
        return np.ma.stack([_stacked(row) for row in x])
    return x if isinstance(x, np.ma.MaskedArray) else np.asarray(x)


@functools.lru_cache
def _reader_for(kind: type) -> Callable[[Any], Values]:
    readers: dict[tuple[str, str], Callable[[Any], Values]] = {
        ("numpy.ma", "MaskedArray"): Sliced,
        ("numpy", "ndarray"): _of_numpy,
        ("cupy", "ndarray"): _of_cupy,
        ("torch", "Tensor"): Torch,
    }
    return next((reader for base, reader in readers.items() if derives_from(kind, *base)), _of_any)


def values_of(x: Any) -> Values:
    kind: type = type(x)
    return _reader_for(kind)(x)


def source_values(x: Any) -> Values:
    """Like `values_of`, for the input of a chain."""
    values = values_of(x)
    if values.x is not x and getattr(x, "requires_grad", False) and sys.modules["torch"].is_grad_enabled():
        warn(["no gradient passes through the stages; detach() the tensor to say that none is needed"])
    return values


def lend_out(out: Any, source: Values) -> _core.Array:
    values = values_of(out)
    direct = values.x is out and isinstance(values, NumPy | CuPy | Torch)
    if not direct or (isinstance(values, NumPy) and not out.flags.writeable):
        raise ConfigError("out cannot be written to as it is; give a plain array of NumPy, CuPy or PyTorch")
    # The core compares the addresses that it is lent.
    if share_a_file(source.x, out) or (
        isinstance(source, Sliced) and values.gpu is None and share_memory(source.x, out)
    ):
        raise ConfigError("out overlaps the input, which is never written to; give it memory of its own")
    return values.data()


def on_host(x: Any) -> NDArray[Any]:
    """For small arrays, such as an option's."""
    if derives_from(type(x), "cupy", "ndarray"):
        return x.get()
    if derives_from(type(x), "torch", "Tensor"):
        return Torch(x).x.cpu().numpy()
    return np.asarray(x) if hasattr(x, "__array__") else np.from_dlpack(x)
