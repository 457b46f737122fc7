"""Faults of logic that tests can plant. Those of barriers and atomics need no entry: each line that has one is a fault.

The emulator is built with a copy of each header named here, in which `right` has become a choice between the two
expressions. So all faults share one build, and the product has no code for them.
"""

from dataclasses import dataclass


@dataclass
class Fault:
    header: str  # under src/
    before: str  # the text that leads up to the expression, enough to make the two unique
    right: str
    wrong: str

    def plant(self, name, source):
        choice = f'(emulator::is_planted("{name}") ? ({self.wrong}) : ({self.right}))'
        if source.count(self.before + self.right) != 1:
            return source  # only this fault's test fails
        return source.replace(self.before + self.right, self.before + choice)


FAULTS = {
    "keeps a box that was just suppressed": Fault(
        "ops/nms/op.h", "Team::acquire();\n      if (", "tree_.is_undecided(position)", "true"
    ),
    "leaves the marks unwritten": Fault("search/job.h", "if (", "i % 32 == 0", "false"),
}
