"""The differential run on a sample, and the benchmark's own logic."""

import numpy as np
import pytest
import references

from benchmarks import accuracy, hard_pairs, records, rows, scenes

needs_long_double = pytest.mark.skipif(np.finfo(np.longdouble).eps > 1e-18, reason="long double is only float64 here")


@needs_long_double
@pytest.mark.parametrize("extreme", [False, True])
def test_the_precise_reference_agrees_with_fractions(extreme):
    a, b = hard_pairs.hard_pairs(350, 1000, 0, extreme)
    exact = [references.algorithm_1(*pair) for pair in zip(a.tolist(), b.tolist(), strict=True)]
    # The fractions start from a sine and a cosine in float64.
    np.testing.assert_allclose(hard_pairs.precise_iou(a, b), exact, rtol=0, atol=5e-13)
    assert np.histogram(exact, 4, (0, 1))[0].min() > 5


@needs_long_double
@pytest.mark.parametrize("name", accuracy.CLASSES)
def test_hard_pairs_are_within_tolerance(backend, name):
    row, within = accuracy.compare(name, backend.size(20_000, 2000), [], backend.device)
    assert within, row


def test_targets_follow_the_size_and_the_peers():
    def verdicts(boxes, **peers):
        unset = dict.fromkeys(["min_speedup", "max_seconds", "max_megabytes", "near_limit", "baseline"])
        times = {name: seconds and {"seconds": seconds} for name, seconds in peers.items()}
        return records.targets({**unset, "boxes": boxes, "seconds": 20e-6, "peers": times})

    assert verdicts(1000, mmcv=1.0, powerboxes=39e-6) == {"2×": False}
    assert verdicts(1000, mmcv=1.0, powerboxes=None) == {}
    assert verdicts(10, torchvision=6e-6, powerboxes=1e-6) == {"+15 µs": True}
    assert verdicts(10, mmcv=4e-6) == {"+15 µs": False}
    assert verdicts(1000, cv2=None) == {}


def test_a_quick_row_goes_round_several_inputs():
    seen = set()

    def make_rows(device):
        first = scenes.scattered(3)[0, 0].item()
        yield rows.Row("skipped", rows.Contender(pytest.fail))
        yield rows.Row("timed", rows.Contender(lambda: seen.add(first)))

    assert [record["name"] for record in records.record_table(make_rows, "timed", [], "cpu")] == ["timed"]
    assert len(seen) == records.VARIANTS
