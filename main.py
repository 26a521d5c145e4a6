"""Train a Dueling DQN, or replay a trained one. Edit the variables and run `python main.py`.

Every variable is also a flag: `n_games` is `--n-games`. `python main.py --help` lists more
settings, and each of those can be a variable here too. None takes the preset's value,
and the comments give those of `default` on Atari.
"""

from pathlib import Path
from typing import Any

from dueling.cli import find_agent, launch
from dueling.settings import Settings

env = "PongNoFrameskip-v4"  # or "Boxing", "ALE/Pong-v5", "Banana", "CartPole-v1", ...
agent = "ddqn"  # or "dqn", or a subclass of your own: "my_file:MyAgent"
preset = "default"  # or "fast", "tiny", "original", "paper", "paper-prioritized", "banana-report"
seed = 1

load_checkpoint = False  # True: replay a trained model instead of training
eval_games = 10  # how many games it replays
checkpoint_dir = None  # the run's folder; None picks one under runs/
plot_path = None  # None: scores.png in the run's folder

# Training ends at the first limit reached. With none set, Pong ends at 500 games or a mean of 19.
n_games = None
max_steps = None
target_score = None  # the mean of the last 30 games (off Atari, 100)

learning_rate = None  # 4e-4
gamma = None  # 0.97
epsilon = None  # 1.0
min_epsilon = None  # 0.002
dec_epsilon = None  # 1e-4 for each step
batch_size = None  # 64
memory_size = None  # 50_000
replace_count = None  # 20 updates between replacements of the target network
n_step = None  # 5
n_envs = None  # 8 games in parallel
dueling = None  # True; False gives a single stream
prioritized = None  # False

device = "auto"  # or "cpu", "cuda", "mps"
precision = "auto"  # or "float32", "bfloat16"
threads = None  # one for each core, or 1 for a small network


# PyTorch takes seconds to load, so the functions import it: --help and typos answer at once.
def agent_class(settings: Settings) -> Any:
    from DuelingDDQNAgent import DuelingDDQNAgent
    from DuelingDQNAgent import DuelingDQNAgent

    return find_agent(settings.agent, {"dqn": DuelingDQNAgent, "ddqn": DuelingDDQNAgent})


def train(settings: Settings) -> Path:
    from dueling.process import prepare_process
    from dueling.run import Run
    from utils import make_env

    prepare_process(settings)
    env = make_env(settings.env, settings.n_envs, seed=settings.seed, threads=settings.threads)
    agent = agent_class(settings)(
        env.single_observation_space, env.single_action_space, **settings.agent_arguments
    )

    with Run(settings, env, agent, make_env, script=__file__) as run:  # resumes, if it can
        while not run.is_over:
            env.send(agent.choose_action(env.states))
            agent.learn()  # while the emulator plays that step
            step = env.recv()
            agent.store(step)
            run.record(step)  # scores, checkpoints, the best model and the plot
    return run.folder


def replay(settings: Settings) -> list[float]:
    from dueling.replay import replay_model
    from utils import make_env

    network_class = agent_class(settings).network_class
    shipped = Path(__file__).parent / "results"
    return replay_model(settings, network_class, make_env, shipped).scores


if __name__ == "__main__":
    launch(globals(), train, replay)
