// Normal forms for the two kinds of expression in a cell, whatever order they were written in: the
// affine input of a gate, and the polynomial that blends gates with the state.
#pragma once

#include <optional>
#include <vector>

#include "compiler/cells/piece.h"
#include "compiler/rewrite.h"
#include "kernels/params/recurrent.h"

namespace runnel::kernels {

inline bool operator==(const Activation& a, const Activation& b) {
  return a.kind == b.kind && a.alpha == b.alpha && a.beta == b.beta;
}
inline bool operator==(const CellEquations& a, const CellEquations& b) {
  return a.cell == b.cell && a.gate == b.gate && a.candidate == b.candidate &&
         a.output == b.output && a.clip == b.clip && a.input_forget == b.input_forget &&
         a.cell_bits == b.cell_bits && a.cell_clip == b.cell_clip && a.saturates == b.saturates &&
         a.update_takes_candidate == b.update_takes_candidate;
}

}  // namespace runnel::kernels

namespace runnel::cells {

/// scale times a block of a constant that holds one row of `row_length` weights for each output.
struct Block {
  Value weights;
  int64_t row_length = 0;
  int64_t first_row = 0;
  int64_t first_column = 0;
  int64_t columns = 0;
  double scale = 1;

  bool operator==(const Block&) const = default;
  Value matrix(int64_t rows) const;
};

struct Term {
  Piece input;
  Block block;
};

/// bias + the sum of each input times its block + the sum of `others`.
struct Affine {
  std::vector<float> bias;
  std::vector<Term> terms;
  std::vector<Piece> others;
};
std::optional<Affine> affine_form(const Piece& piece);

struct Gate {
  kernels::Activation activation;
  Affine input;
};
/// For an atom of a polynomial. A clamp to [0, c] counts as c times a hard sigmoid.
std::optional<Gate> gate_form(const Piece& atom);
/// Whether the atom counts as less or more than its piece holds, as such a clamp does.
bool is_rescaled(const Piece& atom);

/// mask ? taken : old, for each row. Keras writes it as taken * mask + old * !mask.
struct Hold {
  /// Bool, with one element for each row.
  Value mask;
  Value taken;
  Value old;
};
std::optional<Hold> hold_form(Value value);

struct Monomial {
  double coefficient = 1;
  std::vector<Piece> atoms;
};
using Polynomial = std::vector<Monomial>;
/// Multiplies out the nodes that nothing else reads, so that gates and states stay atoms. Empty if
/// the result is larger than any cell's.
Polynomial polynomial_form(const Piece& piece, const UseCounts& uses);

/// Up to the rounding of a constant such as 1 / 6.
bool is_about(double value, double expected);

}  // namespace runnel::cells
