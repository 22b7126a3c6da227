"""The random routes of scenes/loaded_routes.py on the engine, and what planning and forecasts cost."""

import argparse
import timeit
from concurrent.futures import ProcessPoolExecutor

from scenes import bodies, loaded_routes
from scenes.driven_decks import DRIVES

import bulletmovers as bm


def judge(seed: int) -> tuple[float, float, float]:
    """The slips of a plan and of the same 20% faster, and the seconds that planning took."""
    haul = loaded_routes.draw(seed)
    motion = loaded_routes.plan(haul)
    seconds = timeit.timeit(lambda: loaded_routes.plan(haul), number=1)
    return loaded_routes.slip(motion, haul.loads), loaded_routes.slip(motion, haul.loads, faster=1.2), seconds


def forecast_cost(name: str, ahead: float) -> float:
    """Of a first forecast, in seconds for each second ahead."""
    with bm.World() as world:
        deck = bodies.deck(world)
        DRIVES[name](deck)
        world.step(7)
        return timeit.timeit(lambda: deck.forecast(ahead), number=1) / ahead


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hauls", type=int, default=400)
    for name in DRIVES:
        costs = [1000 * min(forecast_cost(name, ahead) for _ in range(5)) for ahead in (1, 10, 60)]
        print(f"forecast, {name}: {', '.join(f'{cost:.3f}' for cost in costs)} ms/s, at 1, 10 and 60 s")
    with ProcessPoolExecutor() as pool:
        slips, faster, seconds = zip(*pool.map(judge, range(parser.parse_args().hauls)), strict=True)
    print(f"greatest slip: {1000 * max(slips):.2f} mm; least when 20% faster: {1000 * min(faster):.1f} mm")
    print(f"slowest planning: {max(seconds):.2f} s")
