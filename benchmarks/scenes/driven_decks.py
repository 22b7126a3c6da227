"""Every kind of mover whose forecast is exact, each as a function that sets it on a deck."""

import bulletmovers as bm
from bulletmovers import CFrame
from scenes import loaded_routes, motions

STOPS = [CFrame.angles(0, 0, 1) + (1, 0, 0), (1, 1, 0.5), CFrame.angles(0.2, 0, -1)]
BEND = bm.Curve([(0, 0, 0), (1, 0, 0), (2, 1, 0.3)])


def lift_with_calls(deck):
    lift = bm.MovingPlatform(deck, STOPS, mode="call", dwell=0.3, max_acceleration=4)
    for index in (1, 0, 2):
        lift.go_to(index)
    return lift


def platform(**options):
    return lambda deck: bm.MovingPlatform(
        deck, STOPS, speed=2, turn_speed=3, **{"max_acceleration": 5, **options}
    )


def paused(make):
    def drive(deck):
        controller = make(deck)
        deck.world.run(0.4)
        controller.pause()
        return controller

    return drive


def follower(curve, mode):
    return lambda deck: bm.CurveFollower(deck, curve, speed=3, max_acceleration=4, mode=mode)


def played(deck, loop=True):
    return bm.Playback(deck, bm.plan_motion(BEND, speed=2, max_acceleration=3), loop=loop)


DRIVES = {
    "loop": platform(dwell=0.21),
    "ping-pong": platform(mode="ping_pong"),
    "once": platform(mode="once"),
    "classic": platform(max_acceleration=None, dwell=0.1),
    "calls": lift_with_calls,
    "paused platform": paused(platform()),
    "spinner": lambda deck: bm.Spinner(deck, (0.3, 0, 2), space="world", about=(1, 0, 0)),
    "function": lambda deck: motions.play(deck, motions.six_dof),
    "trajectory": lambda deck: bm.Playback(deck, bm.Trajectory([0, 1, 1.7], BEND.points), loop=True),
    "plan": played,
    "plan, once": lambda deck: played(deck, False),
    "paused playback": paused(played),
    "follower": follower(BEND, "once"),
    "laps": follower(loaded_routes.circle(1), "loop"),
    "there and back": follower(BEND, "ping_pong"),
    "paused follower": paused(follower(BEND, "once")),
}
