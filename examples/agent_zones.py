"""A velocity callback makes a slow zone, a boost pad and a stretch of reversed controls."""

import numpy as np

import bulletmovers as bm


def zones(agent: bm.MovementAgent, velocity: np.ndarray, input: np.ndarray, dt: float) -> np.ndarray:
    x = agent.position[0]
    if 5 < x < 10:  # mud
        input = input * 0.25
    elif 15 < x < 20:  # a boost pad
        velocity = velocity + np.array([300, 0]) * dt
    elif x > 25:  # left is right
        input = input * (1, -1)
    return velocity + input * 400 * dt


with bm.World() as world:
    world.load_urdf("plane.urdf")
    agent = bm.MovementAgent(world, (0, 0, 0), custom_velocity_callback=zones)
    agent.input = (0.3, 0.03)
    for name, x, expected in [
        ("open", 4, (4, 0.4)),
        ("mud", 9, (1, 0.1)),
        ("boost", 19, (14, 0.4)),
        ("reversed", 29, (4, -0.4)),
    ]:
        world.run_until(lambda x=x: agent.position[0] > x, timeout=20)
        print(f"{name:>8}: {agent.velocity[:2].round(1)} m/s")
        assert np.allclose(agent.velocity[:2], expected, atol=0.05)
