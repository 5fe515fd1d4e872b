// Splits each op over threads, and sends it to the solver that suits its problem.
#include "ops.h"

#include <algorithm>
#include <cstdlib>

#include "check9.h"
#include "generic.h"
#include "parallel.h"
#include "sudoku9.h"

namespace rmdc {
namespace {

// Calls work(solver, board, first cell of that board) for every board. A thread takes `piece`
// boards at a time, which should be enough work to pay for starting it.
template <typename Work>
void ForEachBoard(const Batch& batch, int64_t piece, Work work) {
  const int64_t workers = std::min<int64_t>(batch.threads, (batch.size + piece - 1) / piece);
  const int64_t table = int64_t{batch.group_count} * batch.members;
  std::atomic<int64_t> next{0};
  ParallelFor(workers, 1, workers, [&](int64_t, int64_t) {
    GenericSolver solver(batch.cells, batch.values, batch.hidden_cells);
    auto set_rules = [&](const int32_t* rows) {
      batch.links ? solver.SetLinks(rows, batch.group_count)
                  : solver.SetGroups(rows, batch.group_count, batch.members);
    };
    if (!batch.own_groups) set_rules(batch.groups);
    for (int64_t begin; (begin = next.fetch_add(piece)) < batch.size;) {
      for (int64_t i = begin; i < std::min(begin + piece, batch.size); ++i) {
        if (batch.own_groups) set_rules(batch.groups + i * table);
        work(solver, i, i * batch.cells);
      }
    }
  });
}

const Sudoku9& TunedSolver() { return UsesAvx2() ? kSudoku9Avx2 : kSudoku9Portable; }

// Runs `drain` on as many threads as have `piece` boards each.
template <typename Job>
void Drain(void (*drain)(const Job&, Queue&), const Batch& batch, const Job& job, int64_t piece) {
  const int64_t workers = std::clamp<int64_t>(batch.size / piece, 1, batch.threads);
  alignas(64) Queue queue{0, batch.size};
  ParallelFor(workers, 1, workers, [&](int64_t, int64_t) { drain(job, queue); });
}

}  // namespace

bool UsesAvx2() {
#ifdef __x86_64__
  const char* portable = std::getenv("RMDC_PORTABLE");
  if (portable && *portable && *portable != '0') return false;
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2") &&
         __builtin_cpu_supports("fma");
#else
  return false;
#endif
}

void Check(const Batch& batch, const uint8_t* boards, const uint8_t* clues, bool* verdicts) {
  if (batch.sudoku9) {
    return ParallelFor(batch.size, 4096, batch.threads, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i)
        verdicts[i] = CheckSudoku9(boards + 81 * i, clues + 81 * i);
    });
  }
  ForEachBoard(batch, 1024, [&](GenericSolver& solver, int64_t i, int64_t at) {
    verdicts[i] = solver.Check(boards + at, clues + at);
  });
}

void LegalSets(const Batch& batch, const uint8_t* boards, uint32_t* candidates) {
  ForEachBoard(batch, 256, [&](GenericSolver& solver, int64_t, int64_t at) {
    solver.LegalSets(boards + at, candidates + at);
  });
}

void Propagate(const Batch& batch, const uint8_t* boards, const uint32_t* allowed,
               bool hidden_singles, uint32_t* candidates, bool* contradictions) {
  ForEachBoard(batch, 32, [&](GenericSolver& solver, int64_t i, int64_t at) {
    contradictions[i] = !solver.Propagate(boards + at, allowed ? allowed + at : nullptr,
                                          hidden_singles, candidates + at);
  });
}

void Solve(const Batch& batch, const SolveJob& job) {
  if (batch.sudoku9) return Drain(TunedSolver().solve, batch, job, 64);
  ForEachBoard(batch, 1, [&](GenericSolver& solver, int64_t i, int64_t at) {
    const auto outcome = solver.Solve(job.boards + at, job.allowed ? job.allowed + at : nullptr,
                                      job.limit, job.budget, job.solutions + at, job.reference_rule);
    job.counts[i] = outcome.count;
    job.guesses[i] = outcome.guesses;
  });
}

void Fill(const Batch& batch, const FillJob& job) {
  if (batch.sudoku9) return Drain(TunedSolver().fill, batch, job, 16);
  ForEachBoard(batch, 1, [&](GenericSolver& solver, int64_t i, int64_t at) {
    solver.Fill(job.seeds + 2 * i, job.budget, job.attempts, job.boards + at);
  });
}

void Minimise(const Batch& batch, const MinimiseJob& job) {
  if (batch.sudoku9) return Drain(TunedSolver().minimise, batch, job, 8);
  ForEachBoard(batch, 1, [&](GenericSolver& solver, int64_t, int64_t at) {
    std::copy_n(job.boards + at, batch.cells, job.puzzles + at);
    solver.Minimise(job.puzzles + at, job.orders + at, job.budget);
  });
}

}  // namespace rmdc
