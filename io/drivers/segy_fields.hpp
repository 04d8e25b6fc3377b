// Where SEG-Y keeps what, counted from 0.
#pragma once

#include <array>
#include <utility>

#include "base/type.hpp"

namespace framepipe::segy {

inline constexpr Index text_bytes = 3200;
inline constexpr Index head_bytes = 3600;  ///< The text and the binary header.
inline constexpr Index trace_head_bytes = 240;

// From the start of the file. Revision 2 added those from `long_count` on, but for `revision` and the next two.
inline constexpr Index traces_per_ensemble = 3212;
inline constexpr Index step = 3216;
inline constexpr Index count = 3220;
inline constexpr Index type = 3224;
inline constexpr Index long_count = 3268;
inline constexpr Index exact_step = 3272;
inline constexpr Index byte_order = 3296;
inline constexpr Index revision = 3500;
inline constexpr Index fixed_length = 3502;
inline constexpr Index more_texts = 3504;
inline constexpr Index more_trace_heads = 3506;
inline constexpr Index traces = 3512;
inline constexpr Index first_trace = 3520;
inline constexpr Index trailers = 3528;

// From the start of a trace.
inline constexpr Index trace_in_line = 0;
inline constexpr Index trace_in_file = 4;
inline constexpr Index ensemble = 8;
inline constexpr Index trace_in_ensemble = 12;
inline constexpr Index trace_kind = 28;
inline constexpr Index delay = 108;
inline constexpr Index trace_count = 114;
inline constexpr Index trace_step = 116;
inline constexpr Index date = 156;  ///< Year, day, hour, minute, second, and the kind of clock.
inline constexpr Index time_scalar = 214;

inline constexpr int ibm_float = 1;
inline constexpr std::array<std::pair<int, Scalar>, 10> types{{{2, Scalar::i32},
                                                               {3, Scalar::i16},
                                                               {5, Scalar::f32},
                                                               {6, Scalar::f64},
                                                               {8, Scalar::i8},
                                                               {9, Scalar::i64},
                                                               {10, Scalar::u32},
                                                               {11, Scalar::u16},
                                                               {12, Scalar::u64},
                                                               {16, Scalar::u8}}};

}  // namespace framepipe::segy
