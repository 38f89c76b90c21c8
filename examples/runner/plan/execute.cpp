#include "plan/plan.hpp"

namespace runner {

void execute(const Plan& plan, const qk::ParallelFor& parallel,
             const std::function<void(Index)>& after_step) {
  const qk::Context context{parallel, plan.workspace};
  for (Index i = 0; i < count(plan.steps); ++i) {
    const Step& step = plan.steps[i];
    try {
      for (const Action& action : step.actions) action(context);
    } catch (const Error& error) {
      fail("node '", step.name, "' (", step.op, "): ", error.message);
    }
    if (after_step) after_step(i);
  }
}

}  // namespace runner
