#include "kernels/iir/chunks.hpp"

#include <algorithm>
#include <numeric>

namespace framepipe {
namespace {

using Numbers = std::vector<double>;

/// Filters the chunk in place, and returns the state after it.
Numbers run(const Sections& sections, Numbers state, Numbers& chunk) {
  for (std::size_t j = 0; j < sections.size(); ++j) {
    SectionState<double> own{state[2 * j], state[2 * j + 1]};
    for (double& value : chunk) value = advance(sections[j], own, value);
    state[2 * j] = own.level;
    state[2 * j + 1] = own.slope;
  }
  return state;
}

/// As ChunkForm describes it, but from any states.
Numbers summary_of(const Sections& sections, const ChunkForm& form, const Numbers& forward, const Numbers& backward,
                   Numbers chunk) {
  Numbers summary = run(sections, forward, chunk);
  if (form.zero_phase) {
    std::reverse(chunk.begin(), chunk.end());
    const Numbers state = run(sections, backward, chunk);
    std::reverse(chunk.begin(), chunk.end());
    summary.insert(summary.end(), state.begin(), state.end());
  }
  for (const Numbers& readout : form.readouts) {
    summary.push_back(std::inner_product(chunk.begin(), chunk.end(), readout.begin(), 0.0));
  }
  return summary;
}

Numbers unit(std::size_t size, std::size_t place) {
  Numbers numbers(size);
  numbers[place] = 1;
  return numbers;
}

Numbers squared(const Numbers& matrix, std::size_t size) {
  Numbers product(matrix.size());
  for (std::size_t row = 0; row < size; ++row) {
    for (std::size_t k = 0; k < size; ++k) {
      for (std::size_t column = 0; column < size; ++column) {
        product[row * size + column] += matrix[row * size + k] * matrix[k * size + column];
      }
    }
  }
  return product;
}

}  // namespace

ChunkTables chunk_tables(const Sections& sections, const ChunkForm& form) {
  const auto size = static_cast<std::size_t>(state_size(std::ssize(sections)));
  const auto points = static_cast<std::size_t>(form.points);
  const std::size_t states = (form.zero_phase ? 2 : 1) * size;
  const std::size_t values = states + form.readouts.size();
  const Numbers rest(size);
  ChunkTables tables{Numbers(static_cast<std::size_t>(round_up(static_cast<Index>(values), summary_batch)) * points),
                     Numbers(size * size), Numbers(form.readouts.size() * 2 * size)};
  for (std::size_t point = 0; point < points; ++point) {
    const Numbers summary = summary_of(sections, form, rest, rest, unit(points, point));
    for (std::size_t value = 0; value < values; ++value) {
      tables.weights[(value / summary_batch * points + point) * summary_batch + value % summary_batch] = summary[value];
    }
  }

  Numbers across(size * size);
  for (std::size_t column = 0; column < 2 * sections.size(); ++column) {
    const Numbers forward = summary_of(sections, form, unit(size, column), rest, Numbers(points));
    const Numbers backward = summary_of(sections, form, rest, unit(size, column), Numbers(points));
    std::copy_n(forward.data(), size, across.data() + column * size);
    std::copy_n(forward.data() + size, states - size, tables.matrices.data() + column * size);
    for (std::size_t readout = 0; readout < form.readouts.size(); ++readout) {
      tables.state_readouts[2 * readout * size + column] = forward[states + readout];
      tables.state_readouts[(2 * readout + 1) * size + column] = backward[states + readout];
    }
  }
  for (int level = 0; level < scan_levels; ++level) {
    for (std::size_t i = 0; i < across.size(); ++i)
      tables.matrices.push_back(across[i] - (i % (size + 1) == 0 ? 1 : 0));
    for (int chunks = 1; chunks < scan_group; chunks *= 2) across = squared(across, size);
  }
  return tables;
}

}  // namespace framepipe
