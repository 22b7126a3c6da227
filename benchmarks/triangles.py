"""How often a rider slips on a mesh or a heightfield, which depends on where among the triangles it stands.

Each row has boxes, drums, hulls and stacks at 30 places each, in the scenes of scenes/loaded_turntables.py.

Cells are 1 m unless a row says otherwise, and bumps are 2 cm high. Slip is measured at the underside, because
a stack that rocks on a ridge moves its top without slipping. The deck that does not turn gets the same
sideways load from a tilted gravity, which shows whether the motion is the cause.
"""

from concurrent.futures import ProcessPoolExecutor

import numpy as np
from scenes.loaded_turntables import DECKS, RIDERS, foot_slips

ROWS = {deck.capitalize(): {"deck_kind": deck} for deck in list(DECKS)[2:]} | {
    "Bumpy heightfield, not turning": {"deck_kind": "bumpy heightfield", "still": True},
    "Bumpy heightfield, cells of 0.2 m": {"deck_kind": "bumpy heightfield", "cell": 0.2},
    "Bumpy heightfield, cells of 3 m": {"deck_kind": "bumpy heightfield", "cell": 3.0},
}

if __name__ == "__main__":
    print("| Deck | Median (mm) | Over 1.5 mm | Over 3 mm | Worst (mm) |\n|---|--:|--:|--:|--:|")
    with ProcessPoolExecutor() as pool:
        for name, row in ROWS.items():
            jobs = [
                pool.submit(foot_slips, rider_kind=kind, first=first, **row)
                for kind in RIDERS
                for first in (0.2, 0.4, 0.6, 0.8, 1.0)
            ]
            slips = 1000 * np.concatenate([job.result() for job in jobs])
            cells = (
                f"{np.median(slips):.2f} | {(slips > 1.5).sum()} | {(slips > 3).sum()} | {slips.max():.1f}"
            )
            print(f"| {name} | {cells} |", flush=True)
