"""The supervised losses. Scores are `(..., rows, outputs)`: logits, or values."""

import torch.nn.functional as F
from torch import Tensor


def row_losses(scores: Tensor, outcomes: Tensor, objective: str) -> Tensor:
    """`(..., rows)`. The objective is binary, multiclass, l2 or l1."""
    outcomes = outcomes.expand_as(scores)
    if objective == "multiclass":
        losses = -outcomes * scores.log_softmax(-1)
    elif objective == "binary":
        losses = F.binary_cross_entropy_with_logits(scores, outcomes, reduction="none")
    elif objective == "l1":
        losses = F.l1_loss(scores, outcomes, reduction="none")
    else:
        losses = F.mse_loss(scores, outcomes, reduction="none") / 2
    return losses.sum(-1)


def link(scores: Tensor, objective: str) -> Tensor:
    """From scores to probabilities or values."""
    if objective == "multiclass":
        return scores.softmax(-1)
    return scores.sigmoid() if objective == "binary" else scores
