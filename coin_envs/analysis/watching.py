"""Play one episode step by step, as frames to draw."""

from collections.abc import Iterator, Sequence

from coin_envs.core.picks import unpack_actions, unpack_picks
from coin_envs.core.rules import Rules
from coin_envs.policies.play.seats import play
from coin_envs.policies.protocol import Policy
from coin_envs.render.frames import Frame, first_frame


def live_frames(
    red: Policy, blue: Policy, rules: Rules, seed: int, names: Sequence[str]
) -> Iterator[Frame]:
    """Yield the frames of `rollout`'s first episode. Each step is played on demand."""
    for t, (tracked, _) in enumerate(play((red, blue), rules, seed, range(1))):
        if t == 0:
            frame = first_frame(rules, tracked.board(), names)
        else:
            step = tracked.last_step.item()
            frame = frame.after(tracked.board(), unpack_actions(step), unpack_picks(step))
        yield frame
