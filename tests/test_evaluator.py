import json
import subprocess
import sys

import pytest
import torch
import torch.distributed as dist
from torch.utils.data import DistributedSampler

from rotated_ops.metrics import Evaluator, evaluate


def data_set(images=7):
    """Scores tie across images, so that the order of the images shows in the result."""
    generator = torch.Generator().manual_seed(0)
    boxes = torch.rand(images, 6, 5, generator=generator) * torch.tensor([200, 200, 9, 9, 3]) + 20
    noisy = boxes + torch.randn(images, 6, 5, generator=generator) * torch.tensor([4, 4, 2, 2, 0.1])
    classes = torch.arange(6) % 2
    detections = [{"boxes": own, "labels": classes, "scores": torch.arange(6) / 6} for own in noisy]
    return [{"boxes": own, "labels": classes} for own in boxes], detections


def test_batches_and_reset():
    (labels, detections), evaluator = data_set(), Evaluator("coco", max_detections=2)
    for _ in range(2):
        evaluator.reset()
        evaluator.add_batch(labels[:4], detections[:4])
        evaluator.add_batch(labels[4:], detections[4:], torch.arange(4, 7))
        expected = evaluate(labels, detections, "coco", max_detections=2).to_dict()
        assert evaluator.result().to_dict() == evaluator.gather(7).result().to_dict() == expected


@pytest.mark.parametrize("name", [3, torch.tensor(3), torch.tensor([3]), torch.tensor(3).numpy(), None])
def test_an_image_counts_once(name):
    evaluator = Evaluator("iou")
    evaluator.add([], [], torch.tensor(3))
    with pytest.raises(ValueError, match="the image 3 has been added already"):
        evaluator.add_batch([[], {"boxes": [], "image_id": torch.tensor([3])}], [[], []], ["other", name])
    assert list(evaluator.result().images) == [3]


def test_a_batch_has_equally_many_of_everything():
    with pytest.raises(ValueError, match="detections: expected one entry for each of 2"):
        Evaluator("iou").add_batch([[], []], [[]])


def one_process(rank, store):
    dist.init_process_group("gloo", f"file://{store}", rank=rank, world_size=2)
    labels, detections = data_set()
    named, unnamed, counting = (Evaluator("coco") for _ in range(3))
    for step, index in enumerate(DistributedSampler(labels, shuffle=False)):
        named.add(labels[index], detections[index], torch.tensor(index))
        unnamed.add(labels[index], detections[index])
        counting.add(labels[index], detections[index], step)
    for evaluator, size, message in (
        (unnamed, None, "give every image a name"),
        (unnamed, 4, "dataset_size: expected 8"),
        (counting, None, "different labels as the image 0"),
    ):
        with pytest.raises(ValueError, match=message):
            evaluator.gather(size)
    assert len(named.result().images) == 4
    print(json.dumps([named.gather().result().to_dict(), unnamed.gather(len(labels)).result().to_dict()]))
    dist.destroy_process_group()


@pytest.mark.skipif(not dist.is_available(), reason="this torch has no torch.distributed")
def test_two_processes_count_the_padding_once(tmp_path):
    commands = [[sys.executable, __file__, str(rank), str(tmp_path / "store")] for rank in range(2)]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for command in commands]
    try:
        outputs = [process.communicate(timeout=120)[0] for process in processes]
    finally:
        for process in processes:
            process.kill()
    for output in outputs:
        assert json.loads(output.splitlines()[-1]) == [evaluate(*data_set(), "coco").to_dict()] * 2


if __name__ == "__main__":
    one_process(int(sys.argv[1]), sys.argv[2])
