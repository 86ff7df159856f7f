// A sketch of torch's host API: declarations only, read by nvcc's front ends and by nothing else.
//
// It lets them check the source and find which kernels it launches. The host code that they pass on
// is then compiled against the real headers, which decide what it means and whether it is valid.
// So every name lives in its real namespace, and nothing here can be called from device code.
// A line such as `// @at` is replaced by the real declarations of the names that the source uses.

namespace c10 {

// @enum
// @c10

struct Half;
struct BFloat16;

template <class T>
struct ArrayRef {
  ArrayRef();
  ArrayRef(const T&);
  ArrayRef(const T*, size_t);
  ArrayRef(const std::initializer_list<T>&);
  template <size_t N> ArrayRef(const T (&)[N]);
  template <class C, class = decltype(static_cast<const T*>(((C*)0)->data()))> ArrayRef(const C&);
  const T* begin() const;
  const T* end() const;
  const T* data() const;
  size_t size() const;
  bool empty() const;
  const T& front() const;
  const T& back() const;
  const T& at(size_t) const;
  const T& operator[](size_t) const;
  bool equals(ArrayRef) const;
  ArrayRef slice(size_t, size_t = 0) const;
  std::vector<T> vec() const;  // @if vec
  friend bool operator==(ArrayRef, ArrayRef);
  friend bool operator!=(ArrayRef, ArrayRef);
  const T* data_;
  size_t size_;
};
using IntArrayRef = ArrayRef<int64_t>;

struct OptionalIntArrayRef {
  OptionalIntArrayRef();
  OptionalIntArrayRef(std::nullopt_t);
  OptionalIntArrayRef(const int64_t&);
  OptionalIntArrayRef(const std::initializer_list<int64_t>&);
  template <class C, class = decltype(((C*)0)->data())> OptionalIntArrayRef(const C&);
};

using std::nullopt;
using std::optional;
using DeviceIndex = int8_t;

struct Scalar {
  Scalar();
  template <class T, class = std::enable_if_t<std::is_arithmetic_v<T>>> Scalar(T);
  template <class T> T to() const;
  float toFloat() const;
  double toDouble() const;
  int toInt() const;
  int64_t toLong() const;
};

struct Device {
  Device(DeviceType, DeviceIndex = -1);
  DeviceType type() const;
  DeviceIndex index() const;
  bool is_cuda() const;
  bool is_cpu() const;
  bool operator==(const Device&) const;
  bool operator!=(const Device&) const;
};

}  // namespace c10

namespace caffe2 {
struct TypeMeta {
  c10::ScalarType toScalarType() const;
  size_t itemsize() const;
  friend bool operator==(TypeMeta, TypeMeta);
  friend bool operator!=(TypeMeta, TypeMeta);
  friend bool operator==(TypeMeta, c10::ScalarType);
  friend bool operator!=(TypeMeta, c10::ScalarType);
  friend bool operator==(c10::ScalarType, TypeMeta);
  friend bool operator!=(c10::ScalarType, TypeMeta);
};
}  // namespace caffe2

namespace c10 {

struct TensorOptions {
  TensorOptions();
  TensorOptions(ScalarType);
  TensorOptions(caffe2::TypeMeta);
  TensorOptions(Device);
  TensorOptions(DeviceType);
  TensorOptions(Layout);
  TensorOptions(MemoryFormat);
  template <class T> TensorOptions dtype(T) const;
  template <class... T> TensorOptions device(T...) const;
  caffe2::TypeMeta dtype() const;
  Device device() const;
  TensorOptions layout(Layout) const;
  TensorOptions memory_format(MemoryFormat) const;
  TensorOptions requires_grad(bool) const;
  TensorOptions pinned_memory(bool) const;
};
template <class T> TensorOptions dtype(T);
TensorOptions device(Device);
const char* toString(ScalarType);
size_t elementSize(ScalarType);

template <class... T> const char* str(const T&...);

namespace detail {
template <class... T> const char* torchCheckMsgImpl(const T&...);
template <class... T> [[noreturn]] void torchCheckFail(const T&...);
template <class... T> [[noreturn]] void torchInternalAssertFail(const T&...);
void deprecated_AT_ERROR();
void deprecated_AT_ASSERT();
void deprecated_AT_ASSERTM();
}  // namespace detail

struct SourceLocation {
  const char* function;
  const char* file;
  uint32_t line;
};
struct Error { Error(SourceLocation, const char*); };
struct NotImplementedError : Error { using Error::Error; };
struct ValueError : Error { using Error::Error; };
struct TypeError : Error { using Error::Error; };
struct IndexError : Error { using Error::Error; };

namespace impl {
template <ScalarType> struct ScalarTypeToCPPType;
template <> struct ScalarTypeToCPPType<ScalarType::Byte> { using type = uint8_t; };
template <> struct ScalarTypeToCPPType<ScalarType::Char> { using type = int8_t; };
template <> struct ScalarTypeToCPPType<ScalarType::Short> { using type = int16_t; };
template <> struct ScalarTypeToCPPType<ScalarType::Int> { using type = int; };
template <> struct ScalarTypeToCPPType<ScalarType::Long> { using type = int64_t; };
template <> struct ScalarTypeToCPPType<ScalarType::Half> { using type = Half; };
template <> struct ScalarTypeToCPPType<ScalarType::Float> { using type = float; };
template <> struct ScalarTypeToCPPType<ScalarType::Double> { using type = double; };
template <> struct ScalarTypeToCPPType<ScalarType::Bool> { using type = bool; };
template <> struct ScalarTypeToCPPType<ScalarType::BFloat16> { using type = BFloat16; };
template <ScalarType N> using ScalarTypeToCPPTypeT = typename ScalarTypeToCPPType<N>::type;
}  // namespace impl

struct DeviceGuard { explicit DeviceGuard(Device); };
struct OptionalDeviceGuard { explicit OptionalDeviceGuard(optional<Device>); };

namespace cuda {
struct CUDAStream {
  operator cudaStream_t() const;
  cudaStream_t stream() const;
  void synchronize() const;
};
CUDAStream getCurrentCUDAStream(DeviceIndex = -1);
CUDAStream getDefaultCUDAStream(DeviceIndex = -1);
DeviceIndex current_device();
struct CUDAGuard {
  explicit CUDAGuard(DeviceIndex);
  explicit CUDAGuard(Device);
};
struct OptionalCUDAGuard {
  explicit OptionalCUDAGuard(optional<Device>);
  explicit OptionalCUDAGuard(optional<DeviceIndex>);
};
struct CUDAErrorLogCapture { CUDAErrorLogCapture(); };
template <class... T> void c10_cuda_check_implementation(const T&...);
}  // namespace cuda

}  // namespace c10

namespace at {

using namespace c10;

class Tensor;
using TensorList = ArrayRef<Tensor>;
using ITensorListRef = ArrayRef<Tensor>;

struct DeprecatedTypeProperties {
  bool is_cuda() const;
  ScalarType scalarType() const;
};

class Tensor {
 public:
  Tensor();
  Tensor(const Tensor&);
  ~Tensor();
  Tensor& operator=(const Tensor&);
  Tensor& operator=(const Scalar&);
  bool defined() const;
  int64_t dim() const;
  int64_t ndimension() const;
  int64_t numel() const;
  int64_t size(int64_t) const;
  int64_t stride(int64_t) const;
  int64_t storage_offset() const;
  int64_t element_size() const;
  size_t itemsize() const;
  size_t nbytes() const;
  IntArrayRef sizes() const;
  IntArrayRef strides() const;
  bool is_cuda() const;
  bool is_cpu() const;
  bool requires_grad() const;
  bool is_contiguous(MemoryFormat = MemoryFormat::Contiguous) const;
  Tensor contiguous(MemoryFormat = MemoryFormat::Contiguous) const;
  Tensor cuda() const;
  Tensor cpu() const;
  Tensor toType(ScalarType) const;
  Device device() const;
  DeviceIndex get_device() const;
  TensorOptions options() const;
  ScalarType scalar_type() const;
  caffe2::TypeMeta dtype() const;
  DeprecatedTypeProperties& type() const;
  void* data_ptr() const;
  void* mutable_data_ptr() const;
  const void* const_data_ptr() const;
  template <class T> T* data() const;
  template <class T> T* data_ptr() const;
  template <class T> T* mutable_data_ptr() const;
  template <class T> const T* const_data_ptr() const;
  template <class T> T item() const;
  Tensor operator[](int64_t) const;
  Tensor operator-() const;
  template <class T> Tensor& operator+=(const T&);
  template <class T> Tensor& operator-=(const T&);
  template <class T> Tensor& operator*=(const T&);
  template <class T> Tensor& operator/=(const T&);
  // @Tensor
  void* impl_;
};

#define TRACEMINER_OPERATOR(op)                     \
  Tensor operator op(const Tensor&, const Tensor&); \
  Tensor operator op(const Tensor&, const Scalar&); \
  Tensor operator op(const Scalar&, const Tensor&);
TRACEMINER_OPERATOR(+)
TRACEMINER_OPERATOR(-)
TRACEMINER_OPERATOR(*)
TRACEMINER_OPERATOR(/)
TRACEMINER_OPERATOR(<)
TRACEMINER_OPERATOR(>)

optional<Device> device_of(const Tensor&);
constexpr bool should_include_kernel_dtype(const char*, ScalarType) { return true; }

namespace cuda {
using namespace c10::cuda;
cudaDeviceProp* getCurrentDeviceProperties();
cublasHandle_t getCurrentCUDABlasHandle();  // @if getCurrentCUDABlasHandle
}  // namespace cuda

// @at

}  // namespace at

namespace detail {
c10::ScalarType scalar_type(c10::ScalarType);
c10::ScalarType scalar_type(const at::DeprecatedTypeProperties&);
}  // namespace detail

namespace torch {

namespace headeronly {
using c10::ScalarType;
using c10::toString;
namespace impl { using c10::impl::ScalarTypeToCPPTypeT; }
}  // namespace headeronly

// @torch namespace

}  // namespace torch
