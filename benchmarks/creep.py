"""The worst slip of six riders on a turntable, at 1.5 m and 1 rad/s (scenes/loaded_turntables.py).

Unless a row says otherwise, the deck is a box, a run lasts 60 s, and the riders need 45% of their friction.
"""

from concurrent.futures import ProcessPoolExecutor

from scenes.loaded_turntables import RIDERS, slip

OTHERS = {
    "At 20% of their friction, 60 s": {"share": 0.2},
    "At 90% of their friction, 60 s": {"share": 0.9},
    "At 110% of their friction, 10 s": {"share": 1.1, "seconds": 10},
    "At 60 Hz, 20 s": {"hertz": 60, "seconds": 20},
    "With four substeps, 60 s": {"substeps": 4},
    "At 60 Hz with four substeps, 20 s": {"hertz": 60, "substeps": 4, "seconds": 20},
}

if __name__ == "__main__":
    rows = {f"{deck.capitalize()} deck": {"deck_kind": deck} for deck in ("box", "cylinder")} | OTHERS
    with ProcessPoolExecutor() as pool:
        jobs = {
            name: [pool.submit(slip, rider_kind=kind, **row) for kind in RIDERS] for name, row in rows.items()
        }
        print(
            f"| Slip (mm) | {' | '.join(kind.capitalize() for kind in RIDERS)} |\n|---|{'--:|' * len(RIDERS)}"
        )
        for name, cells in jobs.items():
            print(f"| {name} | {' | '.join(f'{1000 * cell.result():,.2f}' for cell in cells)} |", flush=True)
