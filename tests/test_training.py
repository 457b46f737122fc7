"""Training, and the train, detect and demo commands."""

import dataclasses
import os
import re
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import torch
from PIL import Image
from torchvision.transforms.v2.functional import resize, to_pil_image

from rotated_ops import io, metrics, models
from rotated_ops.cli import main
from rotated_ops.models import checkpoints
from rotated_ops.models.checkpoints import Checkpoint
from rotated_ops.models.run import Run
from rotated_ops.models.synthetic import SMALL_DETECTOR, small_recipe

SMALL = ["--backbone", "test_resnet", "--pyramid", "--no-pretrained", "--batch-size", "2", "--device", "cpu"] + [
    f"--set={setting}" for setting in ("channels=16", "head_width=32", "image_size=128", "crop_size=64")
]


@pytest.fixture(autouse=True)
def _one_thread(set_threads, monkeypatch):
    """Nets this small gain nothing from more, and a child process then computes the same numbers."""
    set_threads(1)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")


@pytest.fixture(scope="module")
def examples():
    return models.render_examples(150)


@pytest.fixture(scope="module")
def unseen():
    return models.render_examples(20, seed=1)


@pytest.fixture(scope="module")
def trained(examples, tmp_path_factory):
    """Gives a detector's checkpoint, which it trains on first use."""
    folder = tmp_path_factory.mktemp("trained")

    def checkpoint(name):
        if not (folder / name).exists():
            models.train(models.DETECTORS[name], examples, folder / name, SMALL_DETECTOR, small_recipe(160))
        return folder / name

    return checkpoint


def write_set(folder, examples, format="icdar2015", labels=None):
    folder.mkdir(parents=True)
    for example in examples:
        to_pil_image(example.read()).save(folder / f"{example.name}.png")
    io.write_labels(labels or folder, {each.name: each.labels for each in examples}, format, images=folder)
    return folder


@pytest.fixture
def command(examples, tmp_path):
    folder = write_set(tmp_path / "photos", examples[:4])
    return ["train", folder, "--format", "icdar2015", *SMALL, "-o", tmp_path / "run.safetensors"]


def cli(*arguments):
    main([str(argument) for argument in arguments])


def assert_same_weights(first, second):
    torch.testing.assert_close(Checkpoint.read(first).weights, Checkpoint.read(second).weights, atol=0, rtol=0)


@pytest.mark.parametrize("name", models.DETECTORS)
def test_each_detector_learns(name, trained, unseen):
    model = models.load(trained(name))
    assert models.evaluate(model, unseen).f_measure >= 0.8
    proposals = model.propose([example.read() for example in unseen])
    found = [io.Labels.from_boxes(own["boxes"], scores=own["scores"]) for own in proposals]
    assert metrics.proposal_recall([example.labels for example in unseen], found)[50]["0.5"] >= 0.8
    if name == "as-rpn":
        cells = sum((192 // stride) ** 2 for stride in model.backbone.strides)
        assert np.mean([len(proposed["anchors"]) for proposed in proposals]) < cells / 2


@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
@pytest.mark.parametrize("name", models.DETECTORS)
def test_mixed_precision_moves_float32_weights(name, precision, examples, tmp_path, device):
    recipe = dataclasses.replace(small_recipe(8), crop_size=64, batch_size=2)
    torch.manual_seed(recipe.seed)
    before = models.DETECTORS[name](pretrained=False, **SMALL_DETECTOR).head.layers[0].weight
    options = {"precision": precision, "device": device}
    model = models.train(models.DETECTORS[name], examples, tmp_path / "run", SMALL_DETECTOR, recipe, **options)
    after = model.head.layers[0].weight.cpu()
    assert after.dtype == torch.float32
    assert 0 < (after - before).abs().max() < 8 * recipe.learning_rate
    assert bool(Checkpoint.read(tmp_path / "run").run["scale"]) == (precision == "float16")


def test_images_with_no_text_train(examples, tmp_path):
    blank = [dataclasses.replace(example, labels=io.Labels()) for example in examples[:4]]
    model = models.train(models.RRPN, blank, tmp_path / "run", SMALL_DETECTOR, small_recipe(10))
    assert models.detect(models.load(tmp_path / "run", score_threshold=0.3), blank[0].read()).boxes.shape == (0, 5)
    assert not model.training


def test_a_killed_run_resumes_to_the_same_weights(command, tmp_path):
    command, path = [*command, "--steps", "24", "--save-every", "1"], command[-1]
    with subprocess.Popen([sys.executable, "-m", "rotated_ops.cli", *command], stderr=subprocess.DEVNULL) as process:
        while not (path.exists() and Checkpoint.read(path).run["step"]) and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    models.load(path)
    assert 0 < Checkpoint.read(path).run["step"] < 24
    cli(*command, "--save-every", "24")
    cli(*command, "--save-every", "24", "-o", tmp_path / "unbroken", "--cache", "--hold-out", "5")
    assert_same_weights(path, tmp_path / "unbroken")


def test_ctrl_c_saves_the_run_between_steps(command, tmp_path, monkeypatch):
    command, path, descend = [*command, "--steps", "5"], command[-1], Run.descend
    cli(*command, "-o", tmp_path / "unbroken")

    def press_in_third_step(run, loss):
        if run.step == 2:
            signal.raise_signal(signal.SIGINT)
        descend(run, loss)

    monkeypatch.setattr(Run, "descend", press_in_third_step)
    with pytest.raises(SystemExit, match="130"):
        cli(*command)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    with pytest.raises(ValueError, match=r"^unfinished: .* holds step 3 of 5"):
        models.load(path, unfinished=False)
    cli(*command)
    assert_same_weights(path, tmp_path / "unbroken")
    models.load(path, unfinished=False)


def test_a_run_that_took_no_step_leaves_no_file(command, monkeypatch):
    def press_twice(*_):
        signal.raise_signal(signal.SIGINT)
        signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(Run, "descend", press_twice)
    with pytest.raises(SystemExit, match="130"):
        cli(*command)
    assert os.listdir(command[-1].parent) == ["photos"]


def test_raising_steps_extends_a_finished_run(command, monkeypatch):
    rates, descend = [], Run.descend
    monkeypatch.setattr(
        Run, "descend", lambda run, loss: (rates.append(run.schedule.get_last_lr()), descend(run, loss))
    )
    cli(*command, "--steps", "5")
    before = Checkpoint.read(command[-1]).weights["head.layers.0.weight"].clone()
    cli(*command, "--steps", "10")
    after = models.load(command[-1], unfinished=False)
    assert [own[0] for own in rates] == pytest.approx([1e-3, 0.9045e-3, 0.6545e-3, 0.3455e-3, 0.0955e-3] * 2, rel=1e-3)
    assert 0 < (after.head.layers[0].weight - before).abs().max() < 5e-3
    with pytest.raises(SystemExit, match="steps: expected more than the 10"):
        cli(*command, "--steps", "7")


def test_a_pretrained_backbone_warms_up_to_a_fifth_of_the_rate():
    run = Run(models.ASRPN(pretrained=False, **SMALL_DETECTOR), models.Recipe(), {}, None, False)
    assert sorted(set(run.schedule.get_last_lr())) == pytest.approx([0.2e-3 / 150, 1e-3 / 150])


def test_the_command_defaults_to_the_measured_recipe(command, monkeypatch):
    calls = []
    monkeypatch.setattr(models, "train", lambda *arguments, **_: calls.append(arguments))
    cli(*command[:4], *command[-2:])
    ((detector, _, _, options, recipe),) = calls
    config = detector.configure(**options)
    assert (detector, config.backbone, config.scales, config.image_size) == (models.ASRPN, "resnet18", (4, 6), 640)
    assert (config.score_threshold, config.nms_threshold) == (0.8, 0.4)
    assert (recipe.steps, recipe.batch_size, recipe.crop_size, recipe.scale_jitter) == (5000, 4, 448, (0.5, 1.4))


def test_a_checkpoint_remembers_its_label_format(examples, tmp_path):
    folder = write_set(tmp_path / "photos", examples[:2], "msra-td500")
    cli("train", folder, "--format", "msra-td500", *SMALL, "--cache", "--steps", "1", "-o", tmp_path / "new/run")
    models.save(models.load(tmp_path / "new/run"), tmp_path / "copy")
    assert models.load(tmp_path / "copy").format == "msra-td500"


def test_stopping_in_the_middle_of_a_write_keeps_the_last_checkpoint(command, monkeypatch):
    save_file = checkpoints.save_file

    def save_half_after_step_one(tensors, temporary, metadata):
        save_file(tensors, temporary, metadata)
        if command[-1].exists() and Checkpoint.read(command[-1]).run["step"] == 1:
            temporary.write_bytes(temporary.read_bytes()[:1000])
            raise KeyboardInterrupt

    monkeypatch.setattr(checkpoints, "save_file", save_half_after_step_one)
    with pytest.raises(SystemExit):
        cli(*command, "--steps", "3", "--save-every", "1")
    assert Checkpoint.read(command[-1]).run["step"] == 1


def test_two_processes_share_each_batch(command, tmp_path):
    command = [*command, "--steps", "3", "--batch-size", "3"]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    subprocess.run([*torchrun, "--nproc-per-node=2", "-m", "rotated_ops.cli", *command], check=True)
    assert Checkpoint.read(tmp_path / "run.safetensors").run["step"] == 3
    assert isinstance(models.load(tmp_path / "run.safetensors"), models.ASRPN)


def test_another_runs_checkpoint_is_never_replaced(command, tmp_path):
    path = command[-1]
    cli(*command, "--steps", "1")
    before = path.read_bytes()
    cli(*command, "--steps", "1")
    for change, named in [
        (["--steps", "1", "--set", "context=1.2"], "context"),
        (["--steps", "1", "--hold-out", "2"], "data"),
    ]:
        with pytest.raises(
            SystemExit, match=rf"--output: .*run.safetensors belongs to another run \(they differ in {named}\)"
        ):
            cli(*command, *change)
    assert path.read_bytes() == before
    path.write_text("notes")
    with pytest.raises(SystemExit, match=r"run.safetensors: cannot be read"):
        cli(*command, "--steps", "1")
    assert path.read_text() == "notes"


def test_a_diverged_run_keeps_its_last_good_checkpoint(command):
    with pytest.raises(SystemExit, match="--set learning_rate: training diverged"):
        cli(*command, "--steps", "9", "--save-every", "1", "--set", "learning_rate=1e30")
    assert all(weight.isfinite().all() for weight in Checkpoint.read(command[-1]).weights.values())


def test_training_sets_of_every_format_mix(examples, tmp_path, capsys):
    labels = [tmp_path / f"{format}.zip" for format in io.WRITABLE_FORMATS]
    folders = [
        write_set(tmp_path / f, examples[:2], f, own) for f, own in zip(io.WRITABLE_FORMATS, labels, strict=True)
    ]
    sets = [*folders, "--format", *io.WRITABLE_FORMATS, "--labels", *labels]
    cli("train", *sets, *SMALL, "--steps", "3", "--hold-out", "2", "--workers", "1", "-o", tmp_path / "run")
    assert Checkpoint.read(tmp_path / "run").run["step"] == 3
    assert "step 3, held out: <iou: precision" in capsys.readouterr().out


@pytest.mark.parametrize("options", [[], ["--cache"], ["--workers", "1"]])
def test_train_names_a_corrupt_image(command, options):
    (command[1] / "0-2.png").write_bytes(b"not a picture")
    with pytest.raises(SystemExit, match=r"0-2\.png"):
        cli(*command, "--steps", "2", *options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--set", "colour=1"], "colour"),
        (["--steps", "0"], "--steps: expected"),
        (["--format", "dota", "dota"], "--format: expected"),
        (["--hold-out", "1"], "--hold-out: expected at least 2"),
        (["--set", "crop_size=8"], "--set crop_size: expected"),
        (["--set", 'context="wide"'], "--set context: expected"),
        (["--workers", "-1"], "--workers: expected"),
        (["--save-every", "0"], "--save-every: expected"),
        (["--backbone", "vgg17"], "--backbone: expected"),
    ],
)
def test_train_refuses_bad_options(command, options, message):
    with pytest.raises(SystemExit, match=message):
        cli(*command, *options)
    assert not command[-1].exists()


def test_a_yolo_export_with_background_images_trains(examples, tmp_path):
    images = write_set(tmp_path / "set/images", examples[:3], "yolo-obb", tmp_path / "set/labels")
    (tmp_path / "set/labels/0-1.txt").unlink()
    counts = [len(example.labels) for example in models.read_examples(images, "yolo-obb")]
    assert counts == [len(examples[0].labels), 0, len(examples[2].labels)]
    cli("train", images, "--format", "yolo-obb", *SMALL, "--steps", "1", "-o", tmp_path / "run")
    assert models.load(tmp_path / "run", unfinished=False).format == "yolo-obb"


def test_checkpoints_follow_the_umask(command):
    before = os.umask(0o027)
    try:
        cli(*command, "--steps", "1")
    finally:
        os.umask(before)
    assert command[-1].stat().st_mode & 0o777 == 0o640


def test_train_names_a_label_with_no_image(command):
    (command[1] / "0-2.png").unlink()
    with pytest.raises(SystemExit, match=r"no image .* 0-2"):
        cli(*command)


def test_detections_are_in_the_pixels_of_the_image(trained, unseen):
    enlarged = [
        models.Example.in_memory(each.name, resize(each.read(), [576, 576]), io.Labels(each.labels.quads * 3))
        for each in unseen
    ]
    assert models.evaluate(models.load(trained("rrpn")), enlarged).f_measure >= 0.8


def test_demo(tmp_path, capsys):
    cli("demo", "--steps", "160", "-o", tmp_path / "demo.png")
    assert float(re.search(r"F ([\d.]+)", capsys.readouterr().out)[1]) >= 0.8
    assert Image.open(tmp_path / "demo.png").width > 4 * 192
    with pytest.raises(SystemExit, match="exists"):
        cli("demo", "-o", tmp_path / "demo.png")
