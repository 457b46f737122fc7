"""Cuts the labels of a large image into tiles, and merges the tiles' detections."""

from .merge_tiles import MergedTiles, merge_tiles
from .split_tiles import TileObjects, split_tiles
from .tile_windows import tile_windows

__all__ = ["MergedTiles", "TileObjects", "merge_tiles", "split_tiles", "tile_windows"]
