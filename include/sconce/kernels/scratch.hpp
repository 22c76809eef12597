#pragma once

#include <c10/core/CPUAllocator.h>

#include <cstddef>
#include <sconce/kernels/arguments.hpp>

namespace sconce::kernels {

/// Room for `count` values, until this thread's next call. Every kernel gets the same memory, so
/// it stays in the core's cache.
template <class Value>
Value* thread_scratch(Index count) {
  thread_local c10::DataPtr memory;
  thread_local Index room = 0;
  if (count > room) {
    memory =
        c10::GetDefaultCPUAllocator()->allocate(static_cast<std::size_t>(count) * sizeof(Value));
    room = count;
  }
  return static_cast<Value*>(memory.get());
}

}  // namespace sconce::kernels
