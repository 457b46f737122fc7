import re
import struct
import zlib

import numpy as np
import pytest
import torch
from PIL import Image, ImageOps

from rotated_ops import io


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize("orientation", [1, 3, 6, 7])
def test_exif_is_applied_and_the_size_agrees(tmp_path, suffix, orientation):
    path, exif = tmp_path / f"a.{suffix}", Image.Exif()
    exif[0x0112] = orientation
    Image.effect_noise((6, 4), 50).convert("RGB").save(path, exif=exif)
    with Image.open(path) as image:
        shown = np.array(ImageOps.exif_transpose(image))
    assert np.array_equal(io.read_image(path).permute(1, 2, 0), shown)
    assert io.image_size(path) == ((6, 4) if orientation > 4 else (4, 6))
    assert io.image_size(path, "msra-td500") == io.read_image(path, "msra-td500").shape[1:]
    assert suffix == "tif" or io.image_size(path, "msra-td500") == (4, 6)
    with io.open_image(path) as image:
        assert image.crop((0, 0, 2, 2)).getexif().get(0x0112, 1) == 1


@pytest.mark.parametrize(
    ("mode", "color", "suffix", "expected"),
    [
        ("L", 7, "png", [7] * 3),
        ("I;16", 257 * 100, "png", [100] * 3),
        ("I;16B", 257 * 100, "tif", [100] * 3),
        ("I;16", 1606, "tif", [200] * 3),
        ("I", 200, "tif", [200] * 3),
        ("F", 0.2, "tif", [51] * 3),
        ("F", 1.1, "tif", [255] * 3),
        ("F", 200, "tif", [200] * 3),
        ("F", float("nan"), "tif", [0] * 3),
        ("1", 1, "png", [255] * 3),
        ("RGBA", (0, 0, 255, 51), "png", [204, 204, 255]),
        ("CMYK", (255, 0, 0, 0), "tif", [0, 255, 255]),
    ],
)
def test_every_kind_of_image_reads_as_rgb(tmp_path, mode, color, suffix, expected):
    Image.new(mode, (3, 2), color).save(tmp_path / f"a.{suffix}")
    image = io.read_image(tmp_path / f"a.{suffix}")
    assert (image.dtype, image.shape, image[:, 0, 0].tolist()) == (torch.uint8, (3, 2, 3), expected)


@pytest.mark.parametrize(("dtype", "white"), [("uint16", 2047), ("float32", 255), ("float64", 1)])
@pytest.mark.parametrize(("bands", "planes"), [(3, "contig"), (4, "separate"), (8, "contig")])
def test_a_satellites_bands(tmp_path, dtype, white, bands, planes):
    tifffile = pytest.importorskip("tifffile")
    pixels = np.broadcast_to(np.multiply([0.2, 0.4, 0.8, 1, 1, 1, 1, 1][:bands], white), (5, 7, bands)).astype(dtype)
    options = {"photometric": "rgb" if bands < 8 else "minisblack", "planarconfig": planes}
    tifffile.imwrite(tmp_path / "a.tif", pixels if planes == "contig" else pixels.transpose(2, 0, 1), **options)
    image = io.read_image(tmp_path / "a.tif")
    assert (io.image_size(tmp_path / "a.tif"), image.shape, image[:, 0, 0].tolist()) == (
        (5, 7),
        (3, 5, 7),
        [51, 102, 204],
    )


def test_a_scene_over_pillows_limit_opens_and_leaves_that_limit_in_force(tmp_path, monkeypatch):
    for suffix in ("png", "tif"):
        Image.new("RGB", (30, 20)).save(tmp_path / f"a.{suffix}")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    assert [io.read_image(path).shape for path in tmp_path.iterdir()] == [(3, 20, 30)] * 2
    assert Image.MAX_IMAGE_PIXELS == 10


def test_an_image_over_our_limit_gives_its_size_but_is_not_decoded(tmp_path):
    Image.new("L", (1, 1)).save(path := tmp_path / "a.png")
    data = path.read_bytes()
    header = data[12:16] + struct.pack(">II", 70_000, 65_000) + data[24:29]
    path.write_bytes(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])
    assert io.image_size(path) == (65_000, 70_000)
    with pytest.raises(ValueError, match="over the limit of 4,294,967,296"):
        io.read_image(path)


@pytest.mark.parametrize("suffix", ["jpg", "tif"])
@pytest.mark.parametrize("kept", [0, 30, 700])
def test_a_corrupt_image_is_named(tmp_path, suffix, kept):
    path = tmp_path / f"a.{suffix}"
    Image.effect_noise((64, 64), 50).save(path)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(ValueError, match=re.escape(str(path))):
        io.read_image(path)
