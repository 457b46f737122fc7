from samples import BOX_LOSSES

import rotated_ops as ops

from .inputs import Call, aligned_pairs

CALLS = {
    **{name: Call(getattr(ops.losses, name), aligned_pairs, True) for name in BOX_LOSSES},
    "encode": Call(ops.BoxCoder(along_anchor=True).encode, aligned_pairs, True),
    "decode": Call(ops.BoxCoder().decode, aligned_pairs, True),
}
