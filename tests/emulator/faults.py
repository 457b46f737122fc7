"""Changes to the kernels that a test can switch on. Each barrier and atomic is a fault too, and needs no entry here.

The emulator is built from a copy of each source named here, in which `right` has become a choice between the two
expressions. So all changes share one build, and the product has no code for them.
"""

from dataclasses import dataclass


@dataclass
class Fault:
    source: str  # under src/
    before: str  # the text that leads up to the expression, enough to make the two unique
    right: str
    wrong: str

    def applies_to(self, text):
        return text.count(self.before + self.right) == 1

    def plant(self, name, text):
        """A source that has changed is left alone, so that only the tests of this fault fail."""
        choice = f'(emulator::is_planted("{name}") ? ({self.wrong}) : ({self.right}))'
        return text.replace(self.before + self.right, self.before + choice) if self.applies_to(text) else text


FAULTS = {
    "keeps a box that was just suppressed": Fault(
        "ops/nms/greedy.h", "Team::acquire();\n      if (", "tree_.is_undecided(position)", "true"
    ),
    "forgets a parked box": Fault("ops/nms/cuda_search.cuh", "return ", "waiter == kNobody", "true"),
    "leaves the marks unwritten": Fault("search/job.h", "if (", "i % 32 == 0", "false"),
    "leaves shared bounds unwritten": Fault("ops/nms/cuda_matrix.cuh", "if (", "thread < kBetterBoxes", "false"),
}

# No faults: they send small inputs down the paths of large ones, which would take too long here.
AS_IF_LARGE = [
    Fault("ops/nms/cuda.cu", "if (!leaders && ", "fits_matrix(images, span)", "false"),
    Fault("ops/nms/cuda_ranks.cuh", "if (", "by_counting", "false"),
    Fault("ops/box_iou/cuda.cu", "const int tile = ", "blocks(kMostShared) >= 2048", "true"),
]
