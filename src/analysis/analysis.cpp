#include "analysis/analysis.h"

#include "base/threads.h"

namespace hotstep {

Analysis::Analysis(const Trace& analysed, const AnalysisOptions& options)
    : trace(analysed),
      locator(trace),
      submissions(trace),
      waits(find_waits(trace, submissions)),
      launches(measure_launches(trace, submissions)),
      meter(trace, submissions, waits, launches),
      landmarks(find_landmarks(trace, locator)),
      loop(find_loop(trace, locator, submissions, landmarks, options.step_marker)),
      phases(find_phases(trace, landmarks, loop, meter, options.phases)),
      start_up(find_start_up(trace, landmarks, loop, meter)) {
  run_together(options.threads,
               {
                   [&] { gaps = explain_gaps(trace, locator, phases); },
                   [&] { idle_code = find_idle_code(trace, locator, landmarks, loop, meter, start_up); },
                   [&] { python = total_python(trace, locator); },
                   [&] { memory = measure_memory(trace, locator, loop); },
                   [&] { operators = total_operators(trace); },
                   [&] { steps = measure_steps(trace, loop, meter); },
                   [&] { syncs = find_syncs(trace, locator, waits, loop, options.audit); },
                   [&] {
                     device = measure_device(trace);
                     copies = group_copies(trace, locator, loop, phases, device);
                   },
                   [&] { efficiency = measure_efficiency(trace, locator, submissions, options.peaks); },
                   [&] { labels = build_label_tree(trace, locator); },
                   [&] { kernels = total_kernels(trace, locator); },
               });
}

}  // namespace hotstep
