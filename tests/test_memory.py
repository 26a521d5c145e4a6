import re
import tracemalloc

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from dueling import hardware
from dueling.errors import UsageError
from dueling.interfaces import Step
from dueling.priorities import SumTree
from ExperienceReplayMemory import ExperienceReplayMemory, PrioritizedMemory


def one_step(state, reward=0.0, terminated=False, truncated=False, life_lost=False):
    vectors = np.float32([[state]]), np.float32([[state + 1]])
    flags = (np.array([flag]) for flag in (terminated, truncated, life_lost))
    return Step(vectors[0], np.array([0]), np.array([reward]), vectors[1], *flags, np.zeros(1))


@pytest.mark.parametrize(
    ("ending", "returns", "discounts", "next_states"),
    [
        (None, [3, 6, 12, 16, 16], [0.125, 0.125, 0.125, 0.25, 0.5], [3, 4, 5, 5, 5]),
        ("terminated", [3, 4, 4, 16, 16], [0, 0, 0, 0.25, 0.5], None),
        ("life_lost", [3, 4, 4, 16, 16], [0, 0, 0, 0.25, 0.5], None),
        ("truncated", [3, 4, 4, 16, 16], [0.125, 0.25, 0.5, 0.25, 0.5], [3, 3, 3, 105, 105]),
    ],
)
def test_three_step_returns_worked_by_hand(ending, returns, discounts, next_states):
    memory = ExperienceReplayMemory(20, (1,), np.float32, n_step=3, gamma=0.5)
    for time, reward in enumerate([1, 2, 4, 8, 16]):
        in_new_game = time > 2 and ending in ("terminated", "truncated")
        flags = {ending: True} if ending and time == 2 else {}
        memory.store(one_step(time + 100 * in_new_game, reward, **flags))
    batch = memory.gather(np.flatnonzero(memory.complete))
    assert batch.returns.tolist() == returns
    assert batch.discounts.tolist() == discounts
    assert next_states is None or batch.next_states.flatten().tolist() == next_states


@settings(max_examples=300)
@given(
    n_envs=st.integers(1, 3),
    stack=st.sampled_from([1, 2, 4]),
    n_step=st.integers(1, 6),
    size=st.integers(1, 40),
    length=st.integers(1, 70),
    ending_rate=st.sampled_from([0, 0.05, 0.2, 0.7]),
    seed=st.integers(0, 2**32),
)
def test_memory_agrees_with_a_naive_list(n_envs, stack, n_step, size, length, ending_rate, seed):
    rng = np.random.default_rng(seed)
    memory = ExperienceReplayMemory(
        size, (stack, 1, 1), np.float32, n_envs=n_envs, n_step=n_step, gamma=0.9
    )
    frames = iter(range(1, 10**6))  # every frame is unique, and 0 is padding
    stacks = [[0] * (stack - 1) + [next(frames)] for _ in range(n_envs)]
    lists = [[] for _ in range(n_envs)]  # whole stacks, never overwritten
    for _ in range(length):
        following = [[*old[1:], next(frames)] for old in stacks]
        terminated, truncated, life_lost = rng.random((3, n_envs)) < ending_rate
        step = Step(
            np.float32(stacks)[..., None, None],
            rng.integers(18, size=n_envs),
            rng.normal(size=n_envs),
            np.float32(following)[..., None, None],
            *(terminated, truncated, life_lost, np.zeros(n_envs)),
        )
        memory.store(step)
        for game in range(n_envs):
            lists[game].append(Step(*(field[game] for field in step)))
            ended = terminated[game] or truncated[game]
            stacks[game] = [0] * (stack - 1) + [next(frames)] if ended else following[game]

    places = {
        step.states[-1].item(): (game, time)
        for game, steps in enumerate(lists)
        for time, step in enumerate(steps)
    }
    held = set()
    for state, action, total, discount, next_state in zip(
        *memory.gather(np.flatnonzero(memory.complete))[:5], strict=True
    ):
        game, time = places[state[-1].item()]
        held.add((game, time))
        expected_total, expected_discount = 0.0, 1.0
        for last in lists[game][time : time + n_step]:
            expected_total += expected_discount * last.rewards
            expected_discount *= 0 if last.terminated or last.life_lost else 0.9
            if last.terminated or last.life_lost or last.truncated:
                break
        assert np.array_equal(state, lists[game][time].states)
        assert action == lists[game][time].actions
        assert total.item() == pytest.approx(expected_total, abs=1e-5)
        assert discount.item() == pytest.approx(expected_discount)
        assert expected_discount == 0 or np.array_equal(next_state, last.next_states)

    # Nothing is dropped early: only a truncated game's last frame takes a transition's place.
    for game, steps in enumerate(lists):
        room = max(-(-size // n_envs), 2)
        for time in reversed(range(length)):
            room -= 1 + (steps[time].truncated and not steps[time].terminated)
            assert ((game, time) in held) == (room >= 0)
    assert memory.complete[memory.draw(50)].all()


def test_sampling_is_uniform_over_what_is_held():
    memory = ExperienceReplayMemory(10, (1,), np.float32)
    for time in range(27):
        memory.store(one_step(time))
    states, counts = memory.sample(20_000).states.unique(return_counts=True)
    assert states.tolist() == list(range(17, 27))
    assert (counts - 2_000).abs().max() < 170  # four standard deviations


def test_sampling_follows_the_priorities_of_what_is_held():
    memory = PrioritizedMemory(4, (1,), np.float32, alpha=0.5, beta=1)
    for time in range(13):
        memory.store(one_step(time))
    slots = np.flatnonzero(memory.complete)
    slots = slots[memory.gather(slots).states.flatten().argsort()]
    memory.note_errors(slots, torch.tensor([0, -0.03, 0.08, 15.99]))  # 0.1, 0.2, 0.3 and 4
    memory.store(one_step(13))  # takes the first one's place, with the highest priority so far
    batch = memory.sample(85_000)
    states, counts = batch.states.unique(return_counts=True)
    assert states.tolist() == [10, 11, 12, 13]
    assert counts.tolist() == pytest.approx([2_000, 3_000, 40_000, 40_000], rel=0.03)
    # With beta at 1, the weights give each transition an equal say again.
    says = [batch.weights[batch.states[:, 0] == state].sum().item() for state in states]
    assert says == pytest.approx([85_000 / 4] * 4, rel=0.03)


def test_errors_of_zero_or_nan_leave_finite_weights():
    memory = PrioritizedMemory(3, (1,), np.float32, alpha=1, beta=1)
    for time in range(3):
        memory.store(one_step(time))
    memory.note_errors(np.arange(3), torch.tensor([0, torch.nan, torch.inf]))
    assert memory.sample(30).weights.tolist() == pytest.approx([1] * 30)


@given(size=st.integers(1, 3_000), seed=st.integers(0, 2**32))
def test_a_sum_tree_draws_in_proportion_and_never_a_zero(size, seed):
    rng, tree = np.random.default_rng(seed), SumTree(size)
    tree.set(np.arange(size), 1e6)
    tree.set(np.arange(size), 0)
    indices = np.unique(rng.integers(size, size=6))
    values = rng.uniform(0.001, 1, len(indices))
    tree.set(indices, values)
    counts = np.bincount(tree.draw(10_000, rng), minlength=size)
    assert counts[indices].sum() == 10_000
    assert counts[indices] / 10_000 == pytest.approx(values / values.sum(), abs=0.025)


def test_an_empty_memory_refuses_to_sample():
    with pytest.raises(ValueError, match="empty"):
        ExperienceReplayMemory(10, (1,)).sample(1)


def test_an_atari_transition_takes_at_most_7200_bytes():
    memory = ExperienceReplayMemory(10_000, (4, 84, 84), n_envs=8)
    arrays = [v for v in vars(memory).values() if isinstance(v, np.ndarray | torch.Tensor)]
    assert 84 * 84 < sum(array.nbytes for array in arrays) / 10_000 <= 7_200
    columns = memory.get_state()["slots"].values()
    assert sum(column[0].nbytes for column in columns) + 12 == 84 * 84 + hardware.BOOKKEEPING_BYTES


def test_an_endless_game_takes_no_more_memory():
    memory = ExperienceReplayMemory(50, (1,), np.float32)
    tracemalloc.start()
    sizes = []
    for time in range(3_000):
        memory.store(one_step(time))
        if time in (500, 2_999):
            sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[1] - sizes[0] < 5_000
    assert len(memory) == 50


def test_too_large_a_memory_is_refused_with_a_size_that_fits_the_container(tmp_path, monkeypatch):
    limit = hardware.psutil.Process().memory_info().rss + hardware.HEADROOM_BYTES + 2 * 10**8
    (tmp_path / "memory.max").write_text(f"{limit}\n")
    monkeypatch.setattr(hardware, "CGROUP", tmp_path)
    with pytest.raises(UsageError, match=r"memory_size needs 0\.7 GB") as refusal:
        ExperienceReplayMemory(100_000, (4, 84, 84))
    fits = int(re.search(r"(\d+) would fit", str(refusal.value))[1])
    assert 20_000 < fits < 28_300
    ExperienceReplayMemory(fits, (4, 84, 84))
