"""Gathers linked detections into objects. A tile sees an object once, so no group has two detections of one tile."""

import torch
from torch import Tensor


def group_views(links: Tensor, evidence: Tensor, tile: Tensor) -> tuple[Tensor, Tensor]:
    """Takes links of shape (2, L). Returns the detections that end up in a group, and each one's group, from 0."""
    members, links = links.unique(return_inverse=True)
    root, tile = _connect(links, len(members)), tile[members]
    # Most groups are sound as they are, and only the others are built again link by link.
    tiles = int(tile.max()) + 1 if len(tile) else 1
    keys, counts = (root * tiles + tile).unique(return_counts=True)
    clashes = torch.zeros_like(root, dtype=torch.bool)
    clashes[keys[counts > 1] // tiles] = True
    rebuilt = clashes[root]
    doubtful = rebuilt[links[0]]
    ordered = links[:, doubtful][:, evidence[doubtful].argsort(descending=True, stable=True)]
    rows, number = rebuilt.nonzero()[:, 0], rebuilt.cumsum(0) - 1
    root[rows] = rows[rows.new_tensor(_connect_in_turn(number[ordered].tolist(), tile[rows].tolist()))]

    is_group = torch.bincount(root, minlength=len(root)) > 1
    grouped = is_group[root]
    return members[grouped], (is_group.cumsum(0) - 1)[root[grouped]]


def _connect(links: Tensor, count: int) -> Tensor:
    """For each of `count` nodes, the least node that it is connected to."""
    root, (a, b) = torch.arange(count, device=links.device), links
    while len(a):
        root.scatter_reduce_(0, a.maximum(b), a.minimum(b), "amin")
        while not torch.equal(root, higher := root[root]):
            root = higher
        a, b = root[a], root[b]
        a, b = a[a != b], b[a != b]
    return root


def _connect_in_turn(links: list[list[int]], tile: list[int]) -> list[int]:
    """Follows the links in order, but none between two groups that share a tile. Returns a node of each one's group."""
    root = list(range(len(tile)))
    node_in_tile = [{own: node} for node, own in enumerate(tile)]  # for the group of each root
    for first, second in zip(*links, strict=True):
        larger, smaller = node_in_tile[root[first]], node_in_tile[root[second]]
        if tile[second] in larger or tile[first] in smaller:  # most refusals, at less cost than the full test
            continue
        if len(larger) < len(smaller):
            larger, smaller, first = smaller, larger, second
        if larger.keys().isdisjoint(smaller.keys()):
            larger.update(smaller)
            for node in smaller.values():
                root[node] = root[first]
    return root
