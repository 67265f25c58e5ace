"""Random splice paths through pairs of windows, and their rendering as signals."""

from typing import NamedTuple

import torch
from torch import Tensor

from ..dsp.windows import make_fade_in
from .splice_candidates import SpliceCandidates

# Sort keys of the candidate lags. An inadmissible backward lag has its cost as its key.
_BACKWARD_KEY, _FORWARD_KEY, _MAX_COST_KEY, _UNUSED_KEY = -300, -200, 99, 100


class SplicePaths(NamedTuple):
    """Paths through source windows. An offset is a time index into the concatenated windows.

    Attributes
    ----------
    start_offsets : Tensor of shape (n_paths,)
    splice_points : Tensor of shape (4, n_splice_points)
        Path index, time in the output, outgoing offset and incoming offset.
    valid_lengths : Tensor of shape (n_paths,)
        Time of the first splice at an inadmissible lag, or the length of the path.
    """

    start_offsets: Tensor
    splice_points: Tensor
    valid_lengths: Tensor


def sample_splice_paths(
    candidates: SpliceCandidates,
    pair_indices: Tensor,
    path_lengths: Tensor,
    window_length: int,
    crossfade_length: int,
    generator: torch.Generator,
) -> SplicePaths:
    """Sample one path for each of `pair_indices`. All lengths are in time points."""
    lags, incoming_windows, n_backward, n_admissible = _sort_candidates(candidates)
    fade, max_position = crossfade_length, window_length - crossfade_length
    window_draw, start_draw = torch.rand(2, len(pair_indices), generator=generator)
    window = 2 * pair_indices + (window_draw < 0.5)
    window = window.where(n_backward[window] > 0, window ^ 1)
    position = (start_draw * max(1, window_length - 2 * fade)).long()
    start_offsets = window * window_length + position

    path, time, steps = torch.arange(len(pair_indices)), torch.zeros_like(pair_indices), []
    while len(path):
        lag_draw, fallback_draw, length_draw = torch.rand(3, len(path), generator=generator)
        choice = (lag_draw * n_admissible[window]).long()
        # A forward lag must leave two crossfades of the incoming window. Otherwise take a
        # backward lag: an admissible one if there is any, else the best inadmissible one.
        has_room = position - lags[window, choice] <= max_position - 2 * fade
        fallback = (fallback_draw * n_backward[window]).long()
        fallback = fallback.where(n_backward[window] > 0, n_admissible[window])
        choice = choice.where(has_room, fallback)
        lag, is_admissible = lags[window, choice], choice < n_admissible[window]

        # A segment is a whole number of blocks of the crossfade length, for blockwise copying.
        min_blocks = ((lag - position + fade - 1) // fade).clamp_(min=1)
        max_blocks = (max_position - position + (lag - fade) * (lag < 0)) // fade
        dropped_blocks = (length_draw * is_admissible * (max_blocks - min_blocks + 1)).long()
        end = position + fade * (max_blocks - dropped_blocks)
        time = time + end - position
        incoming = incoming_windows[window, choice]
        step = torch.stack([path, time, window, end, incoming, end - lag, is_admissible])
        steps.append(step[:, time < path_lengths[path]])
        path, time, _, _, window, position, _ = steps[-1]

    path, time, outgoing, end, incoming, position, is_admissible = torch.cat(steps, 1)
    is_forced = is_admissible == 0
    valid_lengths = path_lengths.scatter_reduce(0, path[is_forced], time[is_forced], "amin")
    offsets = [outgoing * window_length + end, incoming * window_length + position]
    return SplicePaths(start_offsets, torch.stack([path, time, *offsets]), valid_lengths)


def _sort_candidates(candidates: SpliceCandidates) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Return each window's lags, their incoming windows, and two counts of admissible lags.

    The order is: admissible backward lags, admissible forward lags, then inadmissible backward
    lags by cost. The counts are of the first group, and of the first two. A match is symmetric,
    so each backward lag gives a forward lag in the opposite direction.
    """
    costs = candidates.costs.clamp(-_MAX_COST_KEY, _MAX_COST_KEY)
    backward_keys = costs.where(~candidates.is_admissible, _BACKWARD_KEY)
    forward_keys = torch.where(candidates.is_admissible.transpose(1, 2), _FORWARD_KEY, _UNUSED_KEY)
    keys = torch.cat([backward_keys, forward_keys], -1).flatten(0, 1).flatten(1)
    keys, order = keys.sort(dim=1, stable=True)
    lags = torch.cat([candidates.lags, -candidates.lags.transpose(1, 2)], -1)
    lags = lags.flatten(0, 1).flatten(1)
    pair_indices = torch.arange(len(order))[:, None] // 2
    incoming_windows = 2 * pair_indices + order // (lags.shape[1] // 2)
    n_backward, n_admissible = (keys <= _BACKWARD_KEY).sum(1), (keys <= _FORWARD_KEY).sum(1)
    return lags.gather(1, order), incoming_windows, n_backward, n_admissible


def render_splice_paths(
    concatenated_windows: Tensor, paths: SplicePaths, output_length: int, crossfade_length: int
) -> Tensor:
    """Copy the segments of each path, with a crossfade at each splice point.

    `concatenated_windows` is (n_channels, n_windows * n_timepoints). The result is
    (n_paths, n_channels, output_length).
    """
    path, time, outgoing, incoming = paths.splice_points
    splice_block, n_blocks = time // crossfade_length, -(-output_length // crossfade_length)
    strides = torch.full((len(paths.start_offsets), n_blocks), crossfade_length)
    strides[:, 0] = paths.start_offsets
    strides[path, splice_block] = incoming - outgoing + crossfade_length
    blocks = concatenated_windows.unfold(1, crossfade_length, 1)
    offsets = strides.cumsum_(1).clamp_(max=blocks.shape[1] - 1).flatten()
    output = blocks.new_empty(len(blocks), *strides.shape, crossfade_length)
    for channel_blocks, channel_output in zip(blocks, output, strict=True):
        torch.index_select(channel_blocks, 0, offsets, out=channel_output.flatten(0, 1))
    output[:, path, splice_block] = _apply_crossfade(blocks[:, outgoing], blocks[:, incoming])
    return output.flatten(2).swapaxes(0, 1)[..., :output_length]


def _apply_crossfade(outgoing: Tensor, incoming: Tensor) -> Tensor:
    """Crossfade along the last axis, at constant power for any correlation from 0 to 1."""
    weight = make_fade_in(outgoing.shape[-1])
    energy = (outgoing.square() + incoming.square()).sum(-1, keepdim=True) + 1e-12
    correlation = (2 * (outgoing * incoming).sum(-1, keepdim=True) / energy).clamp(min=0)
    relative_power = 1 - 2 * (1 - correlation) * weight * (1 - weight)
    return outgoing.lerp(incoming, weight) * relative_power.rsqrt()
