"""The protocols by name, and the options that each takes."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from .._core.checks import check_option, real_number, whole_number
from . import coco, one_to_one, split_and_merge
from .objects import Objects
from .results import Credit, Result

ProtocolName = Literal["icdar2015", "icdar2013", "deteval", "msra-td500", "iou", "dota", "coco"]


class _Protocol(NamedTuple):
    match: Callable[..., Credit]
    format: str | None  # that its files usually have
    option: str | None = "iou_threshold"  # the one that `match` takes
    needs_scores: bool = False


_PROTOCOLS = {
    "icdar2015": _Protocol(one_to_one.icdar2015, "icdar2015"),
    "icdar2013": _Protocol(split_and_merge.icdar2013, "icdar2013", None),
    "deteval": _Protocol(split_and_merge.deteval, "icdar2013", None),
    "msra-td500": _Protocol(one_to_one.msra_td500, "msra-td500"),
    "iou": _Protocol(one_to_one.plain_iou, None),
    "dota": _Protocol(one_to_one.dota, "dota", needs_scores=True),
    "coco": _Protocol(coco.coco, "coco", "max_detections", needs_scores=True),
}


class Rules:
    """A protocol with its options, checked."""

    def __init__(
        self, protocol: ProtocolName, iou_threshold: float | None, max_detections: int | None, count_difficult: bool
    ) -> None:
        check_option("protocol", protocol, _PROTOCOLS)
        self.name, self.protocol, self.count_difficult = protocol, _PROTOCOLS[protocol], count_difficult
        for option, value in (("iou_threshold", iou_threshold), ("max_detections", max_detections)):
            if value is not None and option != self.protocol.option:
                raise ValueError(f"the protocol {protocol!r} takes no `{option}=`")
        self.iou_threshold = 0.5 if iou_threshold is None else real_number("iou_threshold", iou_threshold)
        if not 0 <= self.iou_threshold < 1:
            raise ValueError(f"iou_threshold: expected a number in [0, 1), got {iou_threshold}")
        self.max_detections = 100 if max_detections is None else whole_number("max_detections", max_detections, 1)

    def score(self, names: list[Any], truth: Objects, found: Objects) -> Result:
        if self.protocol.needs_scores and found.scores is None:
            raise ValueError(f'the protocol "{self.name}" needs scores')
        if self.count_difficult:
            truth.ignore[:] = False
        options = [getattr(self, self.protocol.option)] if self.protocol.option else []
        return Result(self.name, names, truth, found, self.protocol.match(truth, found, *options), self.iou_threshold)
