#include "pipeline/batch/junction.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "base/run.hpp"
#include "base/text.hpp"

namespace framepipe {
namespace {

const Piece& first_piece(const Errand& errand) { return errand.stretch.stretch().pieces.front(); }

/// Every member comes to its stretches in this order. One that does not only shares less.
bool is_earlier(const Errand& a, const Errand& b) {
  const Part& first = a.from.series.part(first_piece(a).part);
  const Part& second = b.from.series.part(first_piece(b).part);
  if (first.path == second.path) return first_piece(a).in_file.begin < first_piece(b).in_file.begin;
  const double later = a.from.series.timed && b.from.series.timed ? second.moment(0) - first.moment(0) : 0;
  return later != 0 ? later > 0 : natural_less(first.path, second.path);
}

/// Of the array that the first steps of an errand make. Outputs may differ in their breaks and in their past.
Digest digest_of_trunk(const Errand& errand, std::size_t steps) {
  const Stretch& stretch = errand.stretch.stretch();
  Fingerprint digest;
  const auto add = [&](const Signal& signal) {
    digest.add(to_string(signal.shape())).add(name_of(signal.type)).add_real(signal.axes.sample.start);
    digest.add_real(signal.axes.sample.step.value_or(0));
  };
  for (const Piece* piece : {&stretch.pieces.front(), &stretch.pieces.back()}) {
    digest.add(errand.from.series.part(piece->part).path).add(piece->in_file.begin).add(piece->samples.begin);
  }
  digest.add(std::ssize(stretch.pieces)).add(errand.line.first_sample).add(errand.stretch.shortfall().empty());
  add(errand.work->job.source.signal());
  for (std::size_t i = 0; i < steps; ++i) add(errand.line.recipe.chain.steps()[i].output);
  return digest.value();
}

}  // namespace

void Junction::side_by_side(std::size_t members, FunctionRef<void(std::size_t)> work) {
  members_ = members;
  if (members == 1) return work(0);
  std::exception_ptr failure;
  const auto take_part = [&](std::size_t member) {
    const std::scoped_lock lock(turn_);
    try {
      work(member);
    } catch (...) {
      if (!failure) failure = std::current_exception();
    }
    --members_;
    changed_.notify_all();
  };
  {
    std::vector<std::jthread> others;
    for (std::size_t member = 1; member < members; ++member)
      others.push_back(start_thread([&, member] { take_part(member); }));
    take_part(0);
  }
  if (failure) std::rethrow_exception(failure);
}

void Junction::run(std::size_t errands, FunctionRef<std::unique_ptr<Errand>(std::size_t)> make) {
  if (members_ == 1) {
    for (std::size_t i = 0; i < errands; ++i) make(i)->run();
    return;
  }
  std::vector<std::unique_ptr<Errand>> owned;
  std::vector<Errand*> all;
  for (std::size_t i = 0; i < errands; ++i) all.push_back(owned.emplace_back(make(i)).get());
  meet(all);
  for (Errand* errand : all) errand->run();
}

void Junction::run(Errand& errand) {
  meet({&errand});
  errand.run();
}

void Junction::meet(std::vector<Errand*> errands) {
  if (members_ == 1 || errands.empty()) return;
  Party own{std::move(errands)};
  waiting_.push_back(&own);
  while (!own.served) waiting_.size() == members_ ? serve_earliest() : changed_.wait(turn_);
  if (own.stop) std::rethrow_exception(own.stop);
}

void Junction::serve_earliest() {
  const auto earlier = [](const Party* a, const Party* b) { return is_earlier(*a->errands[0], *b->errands[0]); };
  const Party* earliest = *std::ranges::min_element(waiting_, earlier);
  const auto served =
      std::partition(waiting_.begin(), waiting_.end(), [&](const Party* party) { return earlier(earliest, party); });
  std::vector<Party*> parties(served, waiting_.end());
  waiting_.erase(served, waiting_.end());
  // Threads arrive in any order, but the plan must not depend on that.
  std::ranges::sort(parties, {}, [](const Party* party) { return party->errands[0]->from.output; });
  std::exception_ptr stop;
  try {
    share_readings(parties);
  } catch (...) {
    stop = std::current_exception();
  }
  for (Party* party : parties) {
    party->served = true;
    party->stop = stop;
  }
  changed_.notify_all();
}

void Junction::share_readings(const std::vector<Party*>& parties) {
  std::size_t steps = shared_stages_;
  for (const Party* party : parties) steps = std::min(steps, party->errands[0]->line.recipe.chain.steps().size());
  struct Reading {
    std::vector<Errand*> errands;
    std::set<const Party*> parties;
  };
  std::map<Digest, Reading> readings;
  for (const Party* party : parties) {
    for (Errand* errand : party->errands) {
      Reading& reading = readings[digest_of_trunk(*errand, steps)];
      reading.errands.push_back(errand);
      reading.parties.insert(party);
    }
  }
  for (const auto& [digest, reading] : readings) {
    if (reading.parties.size() > 1) executor_.execute_together(reading.errands, steps);
  }
}

}  // namespace framepipe
