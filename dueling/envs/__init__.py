"""Our own tasks. Importing this registers the banana collectors with Gymnasium."""

import gymnasium

gymnasium.register("Banana-v0", "dueling.envs.banana:Banana", reward_threshold=13)
gymnasium.register("BananaPixels-v0", "dueling.envs.banana:BananaPixels", reward_threshold=10)
