#include "python/core/array.hpp"

#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include <map>
#include <mutex>

#include "kernels/arrays/arrays.hpp"
#include "pipeline/library/lent_array.hpp"
#include "python/core/job.hpp"

namespace framepipe::python {
namespace {

using Tensor = nb::ndarray<nb::ro>;
using Code = nb::dlpack::dtype_code;
using Sizes = std::vector<std::int64_t>;

[[noreturn]] void refuse(const std::string& message) { throw Error(Error::Kind::config, message); }

/// One for each GPU, which only allocates and stands between a producer's stream and a lane's. Never closed, since the
/// driver may be gone when the process ends.
GpuQueue& handover_queue(int device) {
  static std::mutex mutex;
  static auto& queues = *new std::map<int, std::unique_ptr<GpuQueue>>;
  const std::scoped_lock lock(mutex);
  std::unique_ptr<GpuQueue>& queue = queues[device];
  if (!queue) queue = open_gpu(device);
  queue->bind_thread();
  return *queue;
}

nb::dlpack::dtype dlpack_type(Dtype dtype) {
  const Type type = type_for(dtype);
  const Code integer = name_of(type.scalar)[0] == 'u' ? Code::UInt : Code::Int;
  const Code code = type.complex ? Code::Complex : is_integer(type.scalar) ? integer : Code::Float;
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * type.bytes()), 1};
}

Dtype dtype_from(nb::dlpack::dtype given) {
  if (given == nb::dtype<bool>()) return Dtype::uint8;
  for (int code = 0; code <= static_cast<int>(Dtype::complex128); ++code) {
    if (dlpack_type(static_cast<Dtype>(code)) == given) return static_cast<Dtype>(code);
  }
  refuse("the array's type is no standard integer, float or complex one; convert it to float32");
}

void* as_pointer(std::uintptr_t address) {
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr): Python has no pointers.
}

Array from_capsule(const Tensor& tensor, std::optional<int> gpu, std::uintptr_t stream) {
  ArrayView view{const_cast<void*>(tensor.data()), dtype_from(tensor.dtype()), {}, {}, gpu, as_pointer(stream)};
  view.shape.assign(tensor.shape_ptr(), tensor.shape_ptr() + tensor.ndim());
  view.strides.assign(tensor.stride_ptr(), tensor.stride_ptr() + tensor.ndim());
  return {view, nb::capsule(new Tensor(tensor), [](void* held) noexcept { delete static_cast<Tensor*>(held); })};
}

Array at(nb::object owner, std::uintptr_t address, int dtype, Sizes shape, Sizes strides, std::int64_t per_value,
         std::optional<int> gpu, std::uintptr_t stream) {
  for (std::size_t d = 0; d < strides.size(); ++d) {
    if (strides[d] % per_value != 0 && shape.at(d) > 1) refuse("the array's values are not evenly packed; copy it");
    strides[d] /= per_value;
  }
  return {
      {as_pointer(address), static_cast<Dtype>(dtype), std::move(shape), std::move(strides), gpu, as_pointer(stream)},
      std::move(owner)};
}

/// For an array from `new_array`.
template <class... Framework>
nb::ndarray<Framework...> exported(nb::pointer_and_handle<Array> self) {
  const ArrayView& view = self.p->view;
  const std::vector<std::size_t> shape(view.shape.begin(), view.shape.end());
  const int device_type = view.gpu ? nb::device::cuda::value : nb::device::cpu::value;
  return {view.data,   shape.size(),        shape.data(), self.h, nullptr, dlpack_type(view.dtype),
          device_type, view.gpu.value_or(0)};
}

}  // namespace

std::int64_t dense_bytes(const ArrayView& view) { return product(view.shape) * type_for(view.dtype).bytes(); }

Array new_array(Dtype dtype, const Sizes& shape, std::optional<int> gpu) {
  Array array{{.dtype = dtype, .shape = shape, .gpu = gpu}};
  const CurrentGpuGuard callers_gpu;
  const Index bytes = dense_bytes(array.view);
  array.memory = gpu ? handover_queue(*gpu).context().allocate(bytes) : make_cpu_context()->allocate(bytes);
  array.view.data = array.memory.get();
  if (gpu) array.view.stream = gpu_place(handover_queue(*gpu).context())->stream;
  return array;
}

void bind_array(nb::module_& module) {
  using namespace nb::literals;
  nb::class_<Array>(module, "Array")
      .def_static("at", at, "owner"_a, "address"_a, "dtype"_a, "shape"_a, "strides"_a, "per_value"_a, "gpu"_a.none(),
                  "stream"_a)
      .def_static("from_capsule", from_capsule, "capsule"_a.noconvert(), "gpu"_a.none(), "stream"_a)
      .def_static("on_gpu",
                  [](int dtype, const Sizes& shape, int gpu) {
                    return briefly([&] { return new_array(static_cast<Dtype>(dtype), shape, gpu); });
                  })
      .def_ro("owner", &Array::owner)
      .def_prop_ro("shape", [](const Array& array) { return nb::tuple(nb::cast(array.view.shape)); })
      .def_prop_ro("dtype", [](const Array& array) { return static_cast<int>(array.view.dtype); })
      .def_prop_ro("gpu", [](const Array& array) { return array.view.gpu; })
      .def_prop_ro("address", [](const Array& array) { return reinterpret_cast<std::uintptr_t>(array.view.data); })
      .def("capsule", exported<>)
      .def("numpy", exported<nb::numpy>);
  module.def("handover_stream", [](int gpu) {
    return briefly([&] { return reinterpret_cast<std::uintptr_t>(gpu_place(handover_queue(gpu).context())->stream); });
  });
}

}  // namespace framepipe::python
