"""Writes a file, folder or zip of labels."""

import os
from collections.abc import Iterable, Mapping, Sequence
from itertools import repeat
from pathlib import Path

import numpy as np

from .._core.checks import check_option, whole_number
from .catalog import Catalog, Images
from .class_names import choose_class_names, find_class_names, neighbouring_categories
from .files import PathLike, is_zip
from .formats import WRITABLE_FORMATS, Format, format_named
from .formats.base import (
    CLASS_FILE,
    DEFAULT_CLASS,
    DONT_CARE,
    LABEL_SUFFIXES,
    Entry,
    Page,
    Writing,
    hyphenated,
    one_line,
)
from .garbage import no_garbage_collection
from .labels import Labels
from .notes import Notes
from .output import store
from .reading import Progress, related_sources
from .shapes import clockwise, in_other_frame, is_rectangle, is_upright, within_image
from .source import ImageRecord, LabelSet, Source


def write_labels(
    path: PathLike,
    labels: Mapping[str, Labels],
    format: str,
    *,
    results: bool | None = None,
    images: Images | None = None,
    class_names: Sequence[str] | None = None,
    like: LabelSet | None = None,
    decimals: int | None = None,
    scores: bool | None = None,
    overwrite: bool = False,
    protect: Iterable[PathLike] = (),
    progress: Progress = iter,
) -> None:
    """Writes labels or results, in the way that the format's own tools expect them.

    Nothing is written unless all of it can be. Whatever the format cannot hold is reported by a :class:`LabelWarning`.
    In a folder that holds files already, the others stay.

    Args:
        path: A folder, a ``.zip``, or the one file that the labels need.
        labels: A dict from each image's name to its objects, such as :func:`read_labels` returns.
        format: One of :data:`WRITABLE_FORMATS`.
        results: Whether to write a detector's results rather than labels. By default, objects are results if they
            have scores or were read from result files.
        images: Where the images are, as in :func:`read_labels`. By default they are looked for near the files that
            the objects were read from, and then near ``path``.
        class_names: All classes of the data set. ``"yolo-obb"`` and ``"coco"`` number them in this order, and
            ``"dota"`` results get a file for each. By default the numbering is that of the data set at ``path``, or
            else that of the source. If neither has one, only DOTA's own classes can be written without this argument.
        like: Labels from :func:`read_labels`, whose numbering of classes and ids of images are to be kept. It is
            needed only for objects that do not come from :func:`read_labels` themselves.
        decimals: Round pixel coordinates to this many digits. The default is 0 for the ICDAR formats, whose script
            takes only whole pixels, and no rounding for the others.
        scores: Whether results keep their scores. By default they do, except in the ICDAR formats, whose script
            refuses scores unless it is told to expect them.
        overwrite: Replace files that exist, rather than raise ``FileExistsError``.
        protect: Files and folders that must stay as they are, even with ``overwrite``: see :func:`check_targets`.
        progress: A function that wraps the loop over images to show progress, such as ``tqdm``.
    """
    check_option("format", format, WRITABLE_FORMATS)
    layout, path, notes = format_named(format), Path(path), Notes()
    if not isinstance(labels, Mapping) or not all(isinstance(own, Labels) for own in labels.values()):
        raise TypeError("labels: expected a mapping from image names to Labels")
    if len({own.scores is None for own in labels.values() if len(own)}) > 1:
        raise ValueError("labels: some images have scores and some have none")
    sources = list(dict.fromkeys(own.source for own in labels.values() if own.source is not None))
    if isinstance(labels, LabelSet):
        sources = list(dict.fromkeys([labels.source, *sources]))
    if results is None:
        results = any(own.scores is not None for own in labels.values()) or any(own.results for own in sources)
    images, related = related_sources(images, like)
    one_file = path.suffix.lower() in LABEL_SUFFIXES and not path.is_dir()
    if one_file and path.suffix.lower() not in layout.suffixes:
        raise ValueError(f"{path}: {format} needs a folder, a zip, or a file that ends in {layout.suffixes[0]}")
    folder = path.parent if one_file else path

    fields = set(layout.result_fields if results else layout.label_fields)
    if not (layout.scores_by_default if scores is None else scores):
        fields.discard("scores")
    decimals = None if decimals is None else whole_number("decimals", decimals, 0)
    used = {str(kind) or DEFAULT_CLASS for own in labels.values() for kind in set(own.classes.tolist())}
    known = (names for own in (*related, *sources) for names in (own.classes, own.class_names or ()))
    classes = used.union(map(str, class_names or ()), *known)
    writing = Writing(format, results, fields, folder, notes, decimals, scores is None, used, classes)
    if layout.numbers_classes:
        _number_classes(writing, layout, class_names, related, sources)
    with no_garbage_collection(), Catalog(images, [*related, *sources], path) as catalog:
        pages = (_page(str(name), own, layout, writing, catalog) for name, own in progress(labels.items()))
        try:
            texts = layout.write(pages, writing)
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None
    if len({name.lower() for name in texts}) < len(texts):
        raise ValueError(f"{path}: two names differ only in case, which many file systems cannot keep apart")
    if one_file:
        texts = {name: text for name, text in texts.items() if text} or texts
        if len(texts) != 1:
            raise ValueError(f"{path}: these labels need {len(texts)} files; give a folder or a zip")
        texts = {path.name: texts.popitem()[1]}
    if layout.normalised:
        if CLASS_FILE in texts:
            raise ValueError(f"{path}: {CLASS_FILE} is for the names of classes, and cannot be for an image")
        if writing.class_names:
            texts[CLASS_FILE] = "".join(f"{one_line(name)}\n" for name in writing.class_names)
    if overwrite and not one_file and path.is_dir():
        stale = [name for name in os.listdir(path) if name.lower().endswith(layout.suffixes) and name not in texts]
        notes.add(f"earlier files stay in {path}, and will be read along with these", len(stale), "file")
    store(folder, {name: text.encode() for name, text in texts.items()}, protect, overwrite)
    notes.warn()


def _number_classes(
    writing: Writing, layout: Format, given: Sequence[str] | None, related: list[Source], sources: list[Source]
) -> None:
    used, folder, of_target = writing.used_classes, writing.folder, None
    numbered = [own for own in related if own.class_names][:1] or [own for own in sources if own.class_names]
    ids = numbered[0].class_ids if numbered else {}
    if layout.normalised:
        of_target = find_class_names(folder)
    elif ids and numbered[0] in related and writing.results:
        given = list(ids)  # results must use the ids of their labels
    elif given is None and not is_zip(folder) and (beside := neighbouring_categories(folder, used)):
        ids, of_target = beside, (list(beside), str(folder))
    writing.class_names = names = choose_class_names(
        used, given, of_target, [own.class_names or [] for own in numbered]
    )
    places = {hyphenated(name): place for place, name in enumerate(names or ())}
    writing.indices = {kind: places[key] if (key := hyphenated(kind)) in places else int(kind) for kind in used}
    writing.class_ids = ids if list(ids) == names else {}


def _page(name: str, own: Labels, layout: Format, writing: Writing, catalog: Catalog) -> Page:
    notes = writing.notes
    if not np.isfinite(own.quads).all() or (own.scores is not None and not np.isfinite(own.scores).all()):
        raise ValueError(f"image {name!r}: expected finite coordinates and scores")
    if own.source is not None and own.source.fits_stored_pixels != layout.fits_stored_pixels:
        own = in_other_frame(own, name, catalog, layout.fits_stored_pixels, notes)
    image = layout.describe_image(name, catalog, writing) or ImageRecord()
    if not len(own):
        return Page(name, [], image)
    size = catalog.needed_size(name, writing.format) if layout.normalised else None
    if size and not writing.results:
        own = within_image(own, size, notes)

    shapes = own.boxes.copy() if layout.shape == "box" else own.quads.copy()
    decimals = 0 if writing.decimals is None and layout.whole_pixels else writing.decimals
    if decimals is not None:
        pixels = shapes[:, :4] if layout.shape == "box" else shapes
        pixels[:] = pixels.round(decimals)
        if writing.decimals is None:
            rounded = (abs(shapes - own.quads) > 0.01).any(axis=(1, 2)).sum()
            notes.add("coordinates were rounded for ICDAR's script; `decimals=` keeps more digits", rounded)
    if layout.clockwise:
        shapes = clockwise(shapes)
    if size:
        shapes /= size[::-1]
    _note_losses(own, layout, writing)
    scores = own.scores.tolist() if own.scores is not None and "scores" in writing.fields else repeat(None)
    classes = [str(kind) or DEFAULT_CLASS for kind in own.classes.tolist()]
    rows = shapes.reshape(len(own), 5 if layout.shape == "box" else 8).tolist()
    return Page(name, list(map(Entry, rows, classes, map(str, own.texts), scores, own.ignore.tolist())), image)


def _note_losses(own: Labels, layout: Format, writing: Writing) -> None:
    add, format, fields = writing.notes.add, writing.format, writing.fields
    what = f"{format} {'results' if writing.results else 'labels'}"
    if "classes" not in fields:
        add(f"{what} hold no classes", np.sum(own.classes != ""), left_out="classes")
    worded = (own.texts != "") & (own.texts != DONT_CARE)
    # After a result's corners, a text can only follow a score.
    if "texts" not in fields or (
        writing.results and layout.prefixes[1] and (own.scores is None or "scores" not in fields)
    ):
        add(f"{what} hold no texts{' without scores' * ('texts' in fields)}", worded.sum(), left_out="texts")
    elif layout.ignore_replaces_text and "ignore" in fields:
        add(
            f"{what} have {DONT_CARE} in place of an ignored object's text",
            np.sum(worded & own.ignore),
            left_out="texts",
        )
    if "ignore" not in fields:
        add(f"{what} hold no ignore flags, so those objects now count", own.ignore.sum(), left_out="ignore")
    if own.scores is not None and "scores" not in fields and writing.scores_unasked:
        cause = "ICDAR's script refuses scores unless it expects them, so only `scores=True` writes them"
        add(cause if writing.results else f"{what} hold no scores", len(own), left_out="scores")
    if layout.shape == "bounds":
        turned = np.sum(~is_upright(own.quads))
        add(f"{format} holds no rotation, so shapes became their upright bounds", turned, left_out="rotation")
    elif layout.shape == "box":
        add(f"{format} holds only rectangles, so shapes became their smallest boxes", np.sum(~is_rectangle(own.quads)))
