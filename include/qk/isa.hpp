/// @file
/// Reading and capping the instruction set that qk uses.
#pragma once

#include <atomic>
#include <cstdlib>
#include <cstring>

#include "qk/core/status.hpp"
#include "qk/cpu/detect.hpp"
#include "qk/cpu/isa_list.hpp"

namespace qk {

namespace detail {
inline namespace QK_RELEASE {
// Negative until first use. Outside QK_BUILD, so that all files of a program share it.
inline std::atomic<int> chosen_isa{-1};

// "not one of portable, avx2, ..."
struct IsaNames {
  char text[24 * isa_count];
};
inline constexpr IsaNames unknown_isa_reason = [] {
  IsaNames reason{};
  char* end = reason.text;
  for (const IsaRow& row : isa_table) {
    const char* text = &row == isa_table ? "not one of " : ", ";
    while (*text != '\0') *end++ = *text++;
    for (text = row.name; *text != '\0';) *end++ = *text++;
  }
  return reason;
}();
}  // namespace QK_RELEASE
}  // namespace detail

inline namespace QK_BUILD {

/// The enumerator's own name, such as "avx2", or "unknown".
/// @snippet basics.cpp parse_isa
inline const char* isa_name(Isa isa) {
  return detail::is_known(isa) ? detail::row_of(isa).name : "unknown";
}

/// The instruction set of this name. The error for any other name lists them all.
/// @snippet basics.cpp parse_isa
inline Result<Isa> parse_isa(const char* name) {
  for (const Isa isa : all_isas) {
    if (name != nullptr && std::strcmp(name, isa_name(isa)) == 0) return isa;
  }
  return detail::invalid("name", detail::unknown_isa_reason.text);
}

/// Whether qk has kernels for `isa` and this CPU runs them, whatever the cap. To answer for `amx`
/// on a CPU that has it, this asks the operating system for permission, as choosing it would.
/// @snippet basics.cpp set_max_isa
inline bool isa_available(Isa isa) {
  return detail::is_known(isa) && (detail::detected_isas() & detail::bit_of(isa)) != 0 &&
         (!detail::row_of(isa).has_tiles || detail::may_use_tiles());
}

}  // namespace QK_BUILD

namespace detail {
inline namespace QK_BUILD {

inline Isa best_isa_within(Isa cap) {
  return best_isa(capped_isas(detected_isas(), cap), may_use_tiles);
}

inline Isa initial_isa() {
  const Result<Isa> cap = parse_isa(std::getenv("QK_MAX_ISA"));
  return cap.ok() ? best_isa_within(*cap) : best_isa(detected_isas(), may_use_tiles);
}

}  // namespace QK_BUILD
}  // namespace detail

inline namespace QK_BUILD {

/// The best available instruction set within the cap, which starts as the environment variable
/// `QK_MAX_ISA` if that holds one of the names.
/// @snippet basics.cpp set_max_isa
inline Isa active_isa() {
  int isa = detail::chosen_isa.load(std::memory_order_relaxed);
  if (isa < 0) {
    const int initial = static_cast<int>(detail::initial_isa());
    if (detail::chosen_isa.compare_exchange_strong(isa, initial, std::memory_order_relaxed,
                                                   std::memory_order_relaxed)) {
      isa = initial;
    }
  }
  return static_cast<Isa>(isa);
}

/// Replaces the cap for the whole process. Weights that are already packed keep their kernels. Set
/// a cap below `amx` before any other call, and qk never asks for AMX.
/// @snippet basics.cpp set_max_isa
inline Status set_max_isa(Isa cap) {
  if (!detail::is_known(cap)) {
    return detail::invalid("cap", "unknown instruction set %", cap);
  }
  detail::chosen_isa.store(static_cast<int>(detail::best_isa_within(cap)),
                           std::memory_order_relaxed);
  return {};
}

}  // namespace QK_BUILD
}  // namespace qk
