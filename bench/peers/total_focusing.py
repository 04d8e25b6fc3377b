"""Total focusing of a full matrix of analytic signals onto 512 x 512 pixels.

The peers are given each element's travel times to the pixels, which are computed beforehand and not timed.
"""

from collections.abc import Callable
from math import isqrt
from typing import Any

import numpy as np

SAMPLES, PIXELS = 2048, 512
RATE, PITCH, SPEED = 50e6, 0.5e-3, 5900.0
X, Z = (-0.03, 0.03), (0.005, 0.06)
DTYPE = "complex64"


def shape(elements: int) -> tuple[int, int, int]:
    return 1, elements**2, SAMPLES


def arguments(elements: int) -> list[str]:
    senders, listeners = np.divmod(np.arange(elements**2), elements)
    return [
        "beamform",
        *(f"{name}={{start: {ends[0]}, stop: {ends[1]}, count: {PIXELS}}}" for name, ends in (("x", X), ("z", Z))),
        f"transmitters={senders.tolist()}",
        f"receivers={listeners.tolist()}",
        *f"pitch={PITCH} sound_speed={SPEED} f_number=0 carrier=0 --set input.sample_rate={RATE}".split(),
    ]


_KERNEL = """
extern "C" __global__ void focus(const float2* lines, const float* times, float2* image, int elements, int samples) {
  const int pixels = gridDim.x * blockDim.x, pixel = blockIdx.x * blockDim.x + threadIdx.x;
  float2 sum{};
  for (int sender = 0; sender < elements; ++sender) {
    const float outward = times[sender * pixels + pixel];
    for (int listener = 0; listener < elements; ++listener, lines += samples) {
      const float time = outward + times[listener * pixels + pixel];
      const int index = time;
      if (index >= samples - 1) continue;
      const float2 early = lines[index], late = lines[index + 1];
      sum.x += early.x + (time - index) * (late.x - early.x);
      sum.y += early.y + (time - index) * (late.y - early.y);
    }
  }
  image[pixel] = sum;
}"""


def _times(x: np.ndarray) -> np.ndarray:
    """[element, x, z], in samples."""
    count = isqrt(x.shape[1])
    elements = (np.arange(count) - (count - 1) / 2) * PITCH
    aside = np.linspace(*X, PIXELS) - elements[:, None]
    return np.hypot(aside[..., None], np.linspace(*Z, PIXELS)) * RATE / SPEED


def scipy(x: np.ndarray) -> Callable[[], Any]:
    times, samples = _times(x), np.arange(SAMPLES)
    pairs = list(zip(*np.divmod(np.arange(x.shape[1]), len(times)), x[0], strict=True))
    return lambda: np.atleast_2d(sum(np.interp(times[a] + times[b], samples, line, 0, 0) for a, b, line in pairs))


def cupy(x: np.ndarray) -> Callable[[], Any]:
    import cupy as cp

    kernel, threads = cp.RawKernel(_KERNEL, "focus"), 128
    lines, times, image = cp.asarray(x), cp.asarray(_times(x), cp.float32), cp.empty((1, PIXELS, PIXELS), cp.complex64)

    def run() -> Any:
        kernel((PIXELS**2 // threads,), (threads,), (lines, times, image, np.int32(len(times)), np.int32(SAMPLES)))
        return image

    return run
