// Autograd asks, in C++, for the accelerator and its stream. This must load before torch does.
#include <ATen/detail/CUDAHooksInterface.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
using namespace c10;
struct Guard : impl::DeviceGuardImplInterface {
  Device d{kCUDA, 0};
  Stream s{Stream::DEFAULT, d};
  DeviceType type() const override { return kCUDA; }
  Device exchangeDevice(Device) const override { return d; }
  Device getDevice() const override { return d; }
  void setDevice(Device) const override {}
  void uncheckedSetDevice(Device) const noexcept override {}
  Stream getStream(Device) const override { return s; }
  Stream exchangeStream(Stream) const override { return s; }
  DeviceIndex deviceCount() const noexcept override { return 1; }
  void record(void**, const Stream&, DeviceIndex, EventFlag) const override {}
  void block(void*, const Stream&) const override {}
} guard;
impl::DeviceGuardImplRegistrar a(kCUDA, &guard);
namespace at {
struct CUDAHooks : CUDAHooksInterface {
  CUDAHooks(CUDAHooksArgs) {}
  void init() const override {}
  bool isBuilt() const override { return true; }
  bool hasPrimaryContext(DeviceIndex) const override { return false; }
};
REGISTER_CUDA_HOOKS(CUDAHooks);
namespace accelerator { std::optional<DeviceType> getAccelerator(bool) { return kCUDA; } }
}
