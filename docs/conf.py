import re
from typing import Any

project = "rotated-ops"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
autodoc_preserve_defaults = True
autodoc_member_order = "bysource"
python_maximum_signature_line_length = 90
python_display_short_literal_types = True
toc_object_entries_show_parents = "hide"
myst_heading_anchors = 3
html_show_copyright = False

# autodoc spells type aliases out. These put back the short names that the API page explains.
_NUMPY = r"(?:~?numpy\.ndarray\[tuple\[~?[\w.]+, \.\.\.\], ~?numpy\.dtype\[[~\w.]+\]\]|~?[\w.]*NDArray\[[~\w.]+\])"
_SHORT_NAMES = {
    rf"~?[\w.]*_TensorLike\[[~\w.]+\] \| {_NUMPY} \| ~?collections\.abc\.Sequence\[~?typing\.Any\]": "ArrayLike",
    _NUMPY: "ndarray",
}


def _shorten(*event: Any) -> tuple[str | None, ...]:
    *_, signature, result = event
    for pattern, name in _SHORT_NAMES.items():
        signature, result = (text and re.sub(pattern, name, text) for text in (signature, result))
    return signature, result


def setup(app: Any) -> None:
    app.connect("autodoc-process-signature", _shorten)
