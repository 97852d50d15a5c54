// Model files are untrusted. These bounds lie well above real use, and keep the time and memory
// that a hostile file can take finite. docs/limits.md lists them.
#pragma once

#include <cstdint>

namespace runnel::limits {

/// Of a model's own file, which is the most that protobuf and FlatBuffers allow.
constexpr int64_t file_bytes = INT32_MAX;
/// Nodes in a file, counting nested graphs and each call of a function.
constexpr int64_t source_nodes = 1'000'000;
/// Graphs within graphs, and functions that call functions.
constexpr int nesting = 32;
/// Bytes of weights, counting external data.
constexpr int64_t weight_bytes = int64_t{8} << 30;
/// Bytes of the file that calls of functions read again, and of the names that they copy.
constexpr int64_t inlined_bytes = int64_t{512} << 20;
/// Operators expanded, and primitives built, for one plan: every unrolled iteration counts.
constexpr int64_t expanded_nodes = 2'000'000;
/// The same with the nodes that passes add: about 2 GB of memory.
constexpr int64_t graph_nodes = 2 * expanded_nodes;
constexpr int64_t trip_count = 10'000'000;
/// Elements of a table that the compiler works out itself: a range, a window, resampling weights.
constexpr int64_t table_size = int64_t{1} << 26;
/// Bytes of the constants that are computed for one plan, and how many more each byte of weights
/// earns, for its conversion and packing.
constexpr int64_t folded_bytes = int64_t{2} << 30;
constexpr int64_t folded_bytes_per_weight_byte = 16;
/// The same for the arithmetic that computes them.
constexpr int64_t folded_operations = int64_t{1} << 30;
constexpr int64_t folded_operations_per_weight_byte = 64;
/// Bytes of a plan's inputs, outputs, state and scratch.
constexpr int64_t working_bytes = int64_t{4} << 30;

}  // namespace runnel::limits
